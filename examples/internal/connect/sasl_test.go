package connect

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
)

func TestEachMechanismLogsInWithTheFilesPassword(t *testing.T) {
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		cluster := newCluster(t, kfake.EnableSASL(), kfake.Superuser(mechanism, "ops", `pä"ss${file:x}`))
		start := usesSASL + "sasl.mechanism=" + mechanism + "\n" + jaasStart
		require.NoError(t, ping(t, cluster, start+`username=ops password="pä\\"ss${file:x}";`, ""), mechanism)
		require.Error(t, ping(t, cluster, start+`username=ops password=wrong;`, ""), mechanism)
	}
}

func TestTheEnvironmentWinsOnlyWithAFlag(t *testing.T) {
	t.Setenv(EnvUser, "env-user")
	t.Setenv(EnvPassword, "env-secret")
	const both = jaasStart + "username=file-user password=file-secret;"
	for _, c := range []struct {
		file, args string
		want       credentials
	}{
		{both, "", credentials{user: "file-user", secret: "file-secret"}},
		{jaasStart + "username=file-user;", "", credentials{user: "file-user", secret: "env-secret"}},
		{"", "", credentials{user: "env-user", secret: "env-secret"}},
		{both, "-sasl-user flag-user", credentials{user: "flag-user", secret: "env-secret"}},
		{both, "-sasl scram-sha-256", credentials{user: "env-user", secret: "env-secret"}},
	} {
		s, _, err := configure(t, usesSASL+c.file, c.args)
		require.NoError(t, err)
		assert.Equal(t, c.want, s.sent, "%s %s", c.file, c.args)
	}

	clearEnvironment(t)
	s, _, err := configure(t, usesSASL+both, "-sasl scram-sha-256 -sasl-user flag-user")
	require.NoError(t, err)
	assert.Equal(t, credentials{user: "flag-user", secret: "file-secret"}, s.sent)
}

func TestADelegationTokenIsSentAsOne(t *testing.T) {
	_, opts, err := configure(t, usesSASL+"sasl.mechanism=SCRAM-SHA-256\n"+jaasStart+`username=id password=hmac tokenauth="TRUE";`, "-brokers 127.0.0.1:1")
	require.NoError(t, err)
	client, err := kgo.NewClient(opts...)
	require.NoError(t, err)
	defer client.Close()
	mechanisms, _ := client.OptValue(kgo.SASL).([]sasl.Mechanism)
	require.Len(t, mechanisms, 1)
	_, firstMessage, err := mechanisms[0].Authenticate(t.Context(), "")
	require.NoError(t, err)
	assert.Regexp(t, "n=id,.*,tokenauth=true$", string(firstMessage))
}

func TestRedactHidesWhatWasSent(t *testing.T) {
	s, _, err := configure(t, usesSASL+jaasStart+`username="ops,1" password='ops,1"x';`, "")
	require.NoError(t, err)
	for text, want := range map[string]string{
		`topic ops,1 has ops,1"x and "ops,1\"x"`:             `topic ops,1 has [redacted] and "[redacted]"`,
		`SASL_AUTHENTICATION_FAILED: n=ops=2C1 with ops,1"x`: `SASL_AUTHENTICATION_FAILED: n=[redacted] with [redacted]`,
	} {
		assert.Equal(t, want, s.Redact(text))
	}
}

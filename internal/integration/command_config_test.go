package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKafkasToolAndOursTakeTheSameFile(t *testing.T) {
	c := newCluster(t)
	c.skipUnlessScripted()
	topic := c.newTopic(1)
	seeds := strings.TrimSpace(runScript(t, "sasl-seeds"))
	folder := t.TempDir()
	output, err := exec.CommandContext(t.Context(), "go", "build", "-o", folder, "../../examples/inspect", "../../examples/perf").CombinedOutput()
	require.NoError(t, err, "%s", output)

	const (
		plainLogin = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n" +
			"sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required "
		typedOnWindows = "! Production\r\nsecurity.protocol : sasl_plaintext  \r\nsasl.mechanism SCRAM-SHA-256\t\r\n" +
			"ssl.truststore.location=C:\\\\unused.jks\r\n" +
			"sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule Required \\\r\n" +
			"\tpassword = 'kmon\\\\055secre\\u0074' /* a dash, in octal */ \\\r\n\tusername=kmon ;"
	)
	for name, file := range map[string]struct {
		settings string
		works    bool
	}{
		"PLAIN":                  {plainLogin + `username="kmon" password="kmon-secret";`, true},
		"SCRAM typed on Windows": {typedOnWindows, true},
		"a wrong password":       {plainLogin + `username="kmon" password="kmon-secret-2";`, false},
		"no semicolon":           {plainLogin + `username="kmon" password="kmon-secret"`, false},
		"no mechanism":           {strings.Replace(plainLogin, "sasl.mechanism", "#", 1) + `username="kmon" password="kmon-secret";`, false},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "client.properties")
			servers := "bootstrap.servers=SASL_PLAINTEXT://" + seeds + "\n"
			require.NoError(t, os.WriteFile(path, []byte(servers+file.settings), 0o600))

			for _, command := range [][]string{
				{kafkaScript, "tool", topicsTool, "--bootstrap-server", seeds, "--list", "--command-config", path},
				{filepath.Join(folder, "inspect"), "-group", "none", "-command-config", path},
				{filepath.Join(folder, "perf"), "-topic", topic, "-records", "10", "-command-config", path},
			} {
				output, err := exec.CommandContext(t.Context(), command[0], command[1:]...).CombinedOutput()
				assert.Equal(t, file.works, err == nil, "%s\n%s", command, output)
				assert.Equal(t, file.works, strings.Contains(string(output), topic), "%s\n%s", command, output)
				assert.NotContains(t, string(output), saslPassword)
			}
		})
	}
}

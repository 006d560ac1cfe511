package connect

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	secret    = "hunter2"
	stores    = "../keystore/testdata/"
	usesSASL  = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n"
	usesTLS   = "security.protocol=SSL\n"
	jaasStart = "sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required "
	kerberos  = "sasl.mechanism=GSSAPI\nsasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true;\n"
	jks       = "ssl.truststore.location=" + stores + "keytool-trust.jks\n"
)

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// configure parses flags as a tool does whose default is the broker "default:1".
func configure(t *testing.T, file, args string) (*Settings, []kgo.Opt, error) {
	s := &Settings{Brokers: "default:1"}
	flags := flag.NewFlagSet("tool", flag.ContinueOnError)
	s.AddFlags(flags, "default:1")
	require.NoError(t, flags.Parse(append(strings.Fields(args), "-command-config", writeFile(t, file))))
	opts, err := s.Options("tool")
	return s, opts, err
}

// ping connects to a fake cluster with a file that is valid.
func ping(t *testing.T, cluster *kfake.Cluster, file, args string) error {
	_, opts, err := configure(t, "bootstrap.servers="+cluster.ListenAddrs()[0]+"\n"+file, args)
	require.NoError(t, err)
	client, err := kgo.NewClient(append(opts, kgo.RequestRetries(0))...)
	require.NoError(t, err)
	defer client.Close()
	return client.Ping(t.Context())
}

func newCluster(t *testing.T, opts ...kfake.Opt) *kfake.Cluster {
	cluster, err := kfake.NewCluster(append(opts, kfake.NumBrokers(1))...)
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

func clearEnvironment(t *testing.T) {
	for _, variable := range []string{EnvUser, EnvPassword, EnvToken} {
		t.Setenv(variable, "")
	}
}

func TestTheFlagWinsOverTheFileAndTheFileOverTheDefault(t *testing.T) {
	for _, c := range []struct{ file, args, want string }{
		{"bootstrap.servers=file:1", "-brokers flag:1", "flag:1"},
		{"bootstrap.servers=malformed", "-brokers default:1", "default:1"},
		{"bootstrap.servers=file:1, file:2", "", "file:1,file:2"},
		{"", "", "default:1"},
	} {
		s, _, err := configure(t, c.file, c.args)
		require.NoError(t, err)
		assert.Equal(t, c.want, s.Brokers)
	}
}

func TestWhatIsNotUsedIsNoError(t *testing.T) {
	cluster := newCluster(t)
	require.NoError(t, ping(t, cluster, kerberos+jks+"config.providers=file\nclient.id=${file:/a:b}\nclient.rack=\xe9", ""))
	require.NoError(t, ping(t, cluster, "security.protocol=SASL_SSL\n"+kerberos+jks, "-tls=false -sasl="))

	t.Setenv(EnvPassword, secret)
	for args, file := range map[string]string{
		"-sasl plain -sasl-user ops":      usesSASL + kerberos,
		"-sasl-user ops":                  usesSASL + "config.providers=env\n" + jaasStart + `username="a" password="${env:P}";`,
		"-tls-ca " + stores + "ca.pem":    usesTLS + jks,
		"-tls -sasl plain -sasl-user ops": "security.protocol=other",
		"-tls-cert " + stores + "client.pem -tls-key " + stores + "client.key.pem": usesTLS + "ssl.keystore.type=PKCS11\nssl.keystore.location=NONE",
	} {
		_, _, err := configure(t, file, args)
		assert.NoError(t, err, args)
	}
}

func TestWhatIsNeededAndUnusableNamesItsSettingAndNoSecret(t *testing.T) {
	clearEnvironment(t)
	const keyStore = usesTLS + "ssl.keystore.location=" + stores + "keytool-key.p12\n"
	for _, c := range []struct{ file, want string }{
		{"security.protocol=" + secret, "security.protocol is not PLAINTEXT"},
		{"security.protocol=", "security.protocol is not PLAINTEXT"},
		{"bootstrap.servers=a:1,\\\nssl.key.password=" + secret, "entry 2 of bootstrap.servers"},
		{"security.protocol=SASL_PLAINTEXT", "sasl.mechanism is not set, which means GSSAPI.*set it to PLAIN"},
		{usesSASL + kerberos, "sasl.mechanism is GSSAPI, and Kerberos.*set it to PLAIN"},
		{usesSASL + "sasl.mechanism=" + secret, "sasl.mechanism is not a supported one"},
		{usesSASL + "sasl.mechanism=OAUTHBEARER", "sasl.mechanism OAUTHBEARER needs " + EnvToken},
		{usesSASL, "a username in sasl.jaas.config"},
		{usesSASL + jaasStart + "username=" + secret + ";", "a password in sasl.jaas.config"},
		{usesSASL + jaasStart + "\npassword=" + secret + ";", "sasl.jaas.config lacks.*with a backslash"},
		{usesSASL + "sasl.jaas.config=" + secret + " required;", "sasl.jaas.config names a login module.*PlainLoginModule"},
		{usesSASL + "sasl.client.callback.handler.class=" + secret, "sasl.client.callback.handler.class names a Java class"},
		{usesSASL + jaasStart + "username=a password=\xe9" + secret + ";", "sasl.jaas.config is not valid UTF-8"},
		{usesSASL + "config.providers=env, file\n" + jaasStart + `username=a password="${file:/a:b}";`, "sasl.jaas.config has a placeholder"},
		{usesSASL + "config.providers=file\nsasl.jaas.config=${file:/a:b}", "sasl.jaas.config has a placeholder"},
		{usesTLS + jks, "ssl.truststore.location: JKS.*keytool -importkeystore"},
		{usesTLS + "ssl.truststore.location=" + secret, "ssl.truststore.location: cannot read the file: no such file"},
		{usesTLS + "ssl.truststore.location=" + stores + "keytool-trust.p12", "ssl.truststore.password: .*missing or wrong"},
		{usesTLS + "ssl.truststore.certificates=" + secret, "ssl.truststore.certificates: it is neither"},
		{usesTLS + jks + "ssl.truststore.certificates=" + secret, "both ssl.truststore.location and ssl.truststore.certificates"},
		{usesTLS + "ssl.engine.factory.class=" + secret, "ssl.engine.factory.class names a Java class"},
		{usesTLS + "ssl.endpoint.identification.algorithm=" + secret, "ssl.endpoint.identification.algorithm is neither"},
		{usesTLS + "ssl.keystore.key=" + secret, "ssl.keystore.certificate.chain go together"},
		{keyStore + "ssl.keystore.type=" + secret, "ssl.keystore.type is not supported; export"},
		{keyStore + "ssl.keystore.password=" + secret, "ssl.keystore.password: .*missing or wrong"},
		{keyStore + "config.providers=env\nssl.keystore.password=${env:P}", "ssl.keystore.password has a placeholder"},
	} {
		_, _, err := configure(t, c.file, "")
		require.Error(t, err, c.file)
		assert.Regexp(t, "^-command-config: .*"+c.want, err.Error())
		assert.NotContains(t, err.Error(), secret)
	}
}

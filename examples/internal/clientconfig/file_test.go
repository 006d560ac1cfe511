package clientconfig

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const clean = `# Production
bootstrap.servers=a:9093,\
  b:9093
security.protocol=SASL_SSL
ssl.endpoint.identification.algorithm=
sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \
  username="ops" \
  password="pä€😀${HOME}#!";
ssl.truststore.location=C:\\users\\new\\trust.p12
`

func mustParse(t *testing.T, text string) File {
	t.Helper()
	file, err := parse([]byte(text))
	require.NoError(t, err)
	return file
}

func TestAFileAsPeopleSaveItReadsLikeACleanOne(t *testing.T) {
	want := map[string]string{
		"bootstrap.servers": "a:9093,b:9093", "security.protocol": "SASL_SSL", "ssl.endpoint.identification.algorithm": "",
		"sasl.jaas.config":        `org.apache.kafka.common.security.plain.PlainLoginModule required username="ops" password="pä€😀${HOME}#!";`,
		"ssl.truststore.location": `C:\users\new\trust.p12`,
	}
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	inUTF16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(replace("\n", "\r\n"))
		require.NoError(t, err)
		return encoded
	}
	for name, text := range map[string]string{
		"clean":                     clean,
		"a byte order mark":         "\uFEFF" + strings.TrimPrefix(clean, "# Production\n"),
		"CRLF":                      replace("\n", "\r\n"),
		"CR":                        replace("\n", "\r"),
		"UTF-16LE":                  inUTF16(unicode.LittleEndian),
		"UTF-16BE":                  inUTF16(unicode.BigEndian),
		"trailing spaces":           replace("\n", " \t\n"),
		"indented":                  replace("\n", "\n\u00a0\t"),
		"colons":                    replace("servers=", "servers: ", "protocol=", "protocol : ", "location=", "location:"),
		"no separator":              replace("protocol=", "protocol "),
		"no last line break":        strings.TrimSpace(clean),
		"a backslash at the end":    strings.TrimSpace(clean) + `\`,
		"a ruler":                   "=======\n" + clean,
		"a backslash in a comment":  replace("Production", `C:\users\`),
		"an earlier value":          "security.protocol=SSL\n" + clean,
		"Unicode escapes":           replace("ä€😀", `\u00e4\u20AC\uD83D\uDE00`),
		"a Windows path as typed":   replace(`\\`, `\`),
		"as Java's Properties does": replace("algorithm=", `algorithm=\ `, "C:", `C\:`, `="`, `\="`, "#!", `\#\!`),
	} {
		assert.Equal(t, want, mustParse(t, text).values, name)
	}
}

func TestAFileThatCannotBeReadIsExplainedWithoutQuotingIt(t *testing.T) {
	_, err := parse([]byte("a=b\r\n\r\nssl.key.password=hunter\\u2\r\n"))
	require.EqualError(t, err, `the setting on line 3 is malformed; \u needs four hex digits, and a backslash is written as \\`)

	_, err = parse([]byte("a\x00=\x00"))
	require.ErrorContains(t, err, "saved as UTF-8")

	_, err = Read(t.TempDir() + "/hunter2")
	require.EqualError(t, err, "cannot read the file: no such file or directory")
}

func TestBrokers(t *testing.T) {
	brokers, err := mustParse(t, "bootstrap.servers=SASL_SSL://a.example:9093 , PLAINTEXT://10.0.0.1:1,[::1]:2,").Brokers()
	require.NoError(t, err)
	assert.Equal(t, []string{"a.example:9093", "10.0.0.1:1", "[::1]:2"}, brokers)

	for _, second := range []string{"hunter2", "ops:hunter2@b:1", "b:70000", `"b:1"`} {
		_, err := mustParse(t, "bootstrap.servers=a:1,"+second).Brokers()
		assert.EqualError(t, err, "entry 2 of bootstrap.servers is not host:port, with no quotes or comment")
	}
}

func TestProtocol(t *testing.T) {
	for text, want := range map[string]Protocol{
		"sasl.mechanism=PLAIN":             {},
		"security.protocol=plaintext":      {},
		"security.protocol=Ssl":            {TLS: true},
		"security.protocol=SASL_PLAINTEXT": {SASL: true},
		"security.protocol=sasl_ssl":       {TLS: true, SASL: true},
	} {
		got, err := mustParse(t, text).Protocol()
		require.NoError(t, err)
		assert.Equal(t, want, got, text)
	}
}

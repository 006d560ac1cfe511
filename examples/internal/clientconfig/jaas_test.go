package clientconfig

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestJAASIsReadAsKafkaReadsIt(t *testing.T) {
	for options, want := range map[string]string{
		`username="ops" password="a b;c=d/e";`:                  "a b;c=d/e",
		`password = 'it"s' username = 'ops' ;`:                  `it"s`,
		`username=ops password=1a+b$c-d@e\f;`:                   `1a+b$c-d@e\f`,
		`username="ops"password="a\"b\\c\td\101\q";`:            "a\"b\\c\tdAq",
		"username=ops // old\n /* password=a; */ password=b;//": "b",
		`username=ops password=a password=b debug=true;`:        "b",
		`username=ops password=" ";`:                            " ",
		`username=ops password=";";`:                            ";",
		`username=“ops” password=‘a b’;`:                        "a b",
	} {
		got, err := parseJAAS("a.Module REQUIRED " + options)
		require.NoError(t, err, options)
		assert.Equal(t, "a.Module", got.module)
		assert.Equal(t, "ops", got.options["username"], options)
		assert.Equal(t, want, got.options["password"], options)
	}
}

func TestMalformedJAASIsExplainedWithoutQuotingIt(t *testing.T) {
	for config, want := range map[string]string{
		`a.Module required password="hunter2"`:                   "closing semicolon",
		`a.Module required password=hunter2/3;`:                  "quote each value",
		`a.Module required password="hunter2;`:                   "not closed",
		`a.Module required password="a"hunter2"b";`:              `not name="value"`,
		`a.Module required password hunter2 b;`:                  `not name="value"`,
		`a.Module password="hunter2";`:                           "a login module and a flag",
		`hunter2;`:                                               "a login module and a flag",
		`KafkaClient { a.Module required password=hunter2; };`:   "a login module and a flag",
		`a.Module required password=hunter2; b.Module optional;`: "only one login module",
	} {
		_, err := parseJAAS(config)
		require.ErrorContains(t, err, want, config)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

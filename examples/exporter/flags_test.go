package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestABadFlagIsExplainedInOneLine(t *testing.T) {
	t.Setenv(envBrokers, "")
	for args, want := range map[string]string{
		"":                             "no brokers",
		"--kafka.server=kafka:9092":    "flag provided but not defined: -kafka.server",
		"kafka:9092":                   `unexpected argument "kafka:9092"`,
		"-listen=9308":                 `-listen "9308" is not host:port or :port`,
		"-listen=":                     `-listen "" is not host:port or :port`,
		"-listen=:99999":               "is not host:port or :port",
		"-interval=1ms":                "-interval 1ms is not between 100ms and 1h",
		"-interval=2h":                 "is not between",
		"-cluster-name=":               "-cluster-name: the name is empty",
		"-group-filter=(":              "-group-filter: error parsing regexp",
		"-group-exclude=":              "-group-exclude: the regexp is empty",
		"-topic-filter=*":              "-topic-filter: error parsing regexp",
		"-topic-exclude=":              "-topic-exclude: the regexp is empty",
		"-canary=a/b":                  "-canary: a topic's name is",
		"-canary-create":               "-canary-create needs -canary",
		"-max-time-lag=300":            "-max-time-lag: it must end in a duration",
		"-max-time-lag=5m=billing":     "it must end in a duration",
		"-max-time-lag=billing=0":      "0s is less than 1s",
		"-max-time-lag==5m":            "the group's name is empty",
		"-max-time-lag=/(/=5m":         "error parsing regexp",
		"-max-time-lag=//=5m":          "the regexp is empty",
		"-max-time-lag=etl-.*=5m":      "a regexp between slashes",
		"-max-time-lag=a=1m,b=5m":      "it takes one group's name",
		"-brokers=127.0.0.1:1 -sasl=x": "-sasl",
	} {
		var stderr strings.Builder
		_, err := parseFlags(strings.Fields(args), &stderr)
		require.Error(t, err, args)
		assert.Contains(t, stderr.String(), want, args)
		assert.Regexp(t, `^exporter: .*\n-h lists the flags.\n$`, stderr.String(), args)
	}
}

func TestByDefaultItListensOnLoopbackAndWritesNothing(t *testing.T) {
	t.Setenv(envBrokers, "127.0.0.1:1")
	cfg, err := parseFlags(nil, io.Discard)
	require.NoError(t, err)
	assert.Equal(t, "localhost:9308", cfg.listen)
	assert.Empty(t, cfg.canaryTopic)
}

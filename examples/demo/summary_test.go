package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
)

func TestSummaryTellsStuckFromUnknown(t *testing.T) {
	member := attribute.NewSet(clientKey.String("consumer-1"))
	summary := summarize("title", metricPoints{heartbeatAlive: {{attrs: member, value: 0}}}, []topic{{"orders", "orders", 1}})

	assert.Regexp(t, `producer +- +-\n`, summary)
	assert.Regexp(t, `consumer-1 +STUCK +- +0 +-\n`, summary)
}

func TestSummaryPassesOnNoEscape(t *testing.T) {
	failure := attribute.NewSet(errorKey.String("\x1b[2J\u009bboom\r"))
	summary := summarize("title", metricPoints{requestErrors: {{attrs: failure, value: 2}}}, nil)

	assert.Contains(t, summary, "2 \ufffd[2J\ufffdboom\ufffd\n")
}

func TestTerminalIsClearedOnceThenOverwritten(t *testing.T) {
	var out strings.Builder
	terminal := &screen{out: &out, inPlace: true}
	require.NoError(t, terminal.draw("first\n"))
	require.NoError(t, terminal.draw("2nd\n"))

	assert.Equal(t, "\x1b[H\x1b[2Jfirst\x1b[K\n\x1b[J\n"+"\x1b[H2nd\x1b[K\n\x1b[J\n", out.String())
}

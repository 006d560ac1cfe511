//go:build synctests

package main

import (
	"bytes"
	"log"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/kmon/kmontest"
)

func TestEachFaultIsNamedAndClearsInTheDefaultDuration(t *testing.T) {
	// Not parallel: it takes over the default logger.
	var logged bytes.Buffer
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)

	cases := map[string]struct{ row, explanation string }{
		defaultFault:      {`produce_stalled +critical +NOT_ENOUGH_REPLICAS`, `producer: .*-orders", partition 0, broker \d`},
		"silent-broker":   {`produce_stalled +critical +no_response`, `producer: .*broker 1\)`},
		"dead-broker":     {`broker_unreachable +warning +dial_failed`, `: .*broker \d\)\. The cause is dial_failed`},
		"quota":           {`throttled +warning +quota`, `producer: .*broker 1\)`},
		"invalid-records": {`produce_rejected +warning +INVALID_RECORD`, `producer: .*-orders"`},
		"denied-commits":  {`commit_failing +critical +GROUP_AUTHORIZATION_FAILED`, `consumer-\d: `},
		"blocked-promise": {`promise_blocked +critical +promise`, `producer: .* Location: .*\(workload\.go:\d+\)`},
		poisonFault: {
			`record_stuck +warning +running`,
			`consumer-\d: A record .*-orders", partition \d+, offset \d+\).* Location: \w+\.\(\*orderStore\)\.saveOrder \(orders\.go:\d+\)`,
		},
	}
	require.Len(t, cases, len(faults()))

	for _, f := range faults() {
		t.Run(f.name, func(t *testing.T) {
			kmontest.Virtual(t, func(t *testing.T) {
				require.Contains(t, cases, f.name)
				args := []string{"-fault", f.name}
				if f.name == defaultFault {
					args = nil
				}
				got := runWith(t.Context(), args...)
				require.Equal(t, exitOK, got.exitCode, got.stderr)
				assert.Empty(t, got.stderr)

				before, after, staged := strings.Cut(got.stdout, f.description)
				require.True(t, staged, got.stdout)
				during, last, finished := strings.Cut(after, "(finished)")
				require.True(t, finished, got.stdout)
				want := cases[f.name]
				assert.NotRegexp(t, `warning|critical`, before)
				assert.Regexp(t, want.row+` +\d+s +not yet\n`, during)
				assert.Regexp(t, want.explanation, strings.ReplaceAll(during, "\n  ", " "))
				assert.Regexp(t, want.row+` +\d+s +\d+s\n`, last)
				assert.NotRegexp(t, `(warning|critical) .*not yet`, last)
				t.Log(regexp.MustCompile(`(?s)FINDING.*\n\n`).FindString(last))
			})
		})
	}
	assert.Empty(t, logged.String(), "a log line would garble the summary")
}

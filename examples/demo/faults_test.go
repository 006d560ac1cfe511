package main

import (
	"bytes"
	"log"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachFaultIsNamedAndClearsInTheDefaultDuration(t *testing.T) {
	// Not parallel: it takes over the default logger, and dead-broker gives up a port.
	var logged bytes.Buffer
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)

	cases := map[string]struct{ row, explanation string }{
		defaultFault:      {`produce_stalled +critical +NOT_ENOUGH_REPLICAS`, `producer: .*-orders", partition 0, broker \d`},
		"silent-broker":   {`produce_stalled +critical +no_response`, `producer: .*broker 1\)`},
		"dead-broker":     {`broker_unreachable +warning +dial_failed`, `: .*broker \d\): dial_failed`},
		"quota":           {`throttled +warning +quota`, `producer: .*broker 1\)`},
		"invalid-records": {`produce_rejected +warning +INVALID_RECORD`, `producer: .*-orders"`},
		"denied-commits":  {`commit_failing +critical +GROUP_AUTHORIZATION_FAILED`, `consumer-\d: `},
		"blocked-promise": {`promise_blocked +critical +promise`, `producer: `},
	}
	require.Len(t, cases, len(faults()))

	// All at once, whatever -parallel says: the runs mostly wait.
	var runs sync.WaitGroup
	for _, f := range faults() {
		runs.Go(func() {
			t.Run(f.name, func(t *testing.T) {
				require.Contains(t, cases, f.name)
				args := []string{"-fault", f.name}
				if f.name == defaultFault {
					args = nil
				}
				got := runWith(t.Context(), args...)
				require.Equal(t, exitOK, got.exitCode, got.stderr)
				assert.Empty(t, got.stderr)

				before, after, staged := strings.Cut(got.stdout, f.news)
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
	runs.Wait()
	assert.Empty(t, logged.String(), "a log line would garble the summary")
}

func TestBrokersMeanNoFault(t *testing.T) {
	var stderr strings.Builder
	cfg, err := parseFlags([]string{"-brokers", "127.0.0.1:1"}, &stderr)
	require.NoError(t, err)
	assert.Nil(t, cfg.fault)
}

func TestRunThatEndsDuringAFaultStillFinishes(t *testing.T) {
	t.Parallel()
	got := runWith(t.Context(), "-fault", "blocked-promise", "-duration", (faultStart + faultGrace).String())
	require.Equal(t, exitOK, got.exitCode, got.stderr)
	assert.Contains(t, got.stdout, "a produce callback hung")
	assert.NotContains(t, got.stdout, "the fault ended")
	assert.Contains(t, got.stdout, "Removed the demo's topics and group.")
}

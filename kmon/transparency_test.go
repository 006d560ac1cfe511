//go:build synctests

package kmon_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/attribute"

	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/kmontest"
)

type transparencyOutcome struct {
	*transcript
	commits [2]int64
}

func runTransparency(t *testing.T, mode transparencyMode, transport transparencyTransport, watched bool) (o transparencyOutcome) {
	kmontest.Virtual(t, func(t *testing.T) {
		r := newTransparencyRun(t, transport, watched)
		o = transparencyOutcome{r.transcript, r.runScript(mode)}
		if watched {
			r.requireExactCounts()
		}
	})
	return o
}

// transcriptDifference returns the lines that only bare has, marked -, and those
// that only watched has, marked +. A line counts as often as it appears.
func transcriptDifference(bare, watched []string) (difference []string) {
	watched = slices.Clone(watched)
	for _, line := range bare {
		if i := slices.Index(watched, line); i >= 0 {
			watched = slices.Delete(watched, i, i+1)
		} else {
			difference = append(difference, "- "+line)
		}
	}
	for _, line := range watched {
		difference = append(difference, "+ "+line)
	}
	return difference
}

func TestObservingChangesNothing(t *testing.T) {
	for _, transport := range transparencyTransports() {
		for _, mode := range transparencyModes() {
			// The other modes differ in their callbacks, which no transport affects.
			if transport.name != "plaintext" && mode.name != transparencyAutocommit().name && !mode.transactional {
				continue
			}
			t.Run(transport.name+"/"+mode.name, func(t *testing.T) {
				bare := runTransparency(t, mode, transport, false)
				require.NotEmpty(t, bare.lines(mode.evidence), "the mode took effect")
				require.NotEmpty(t, bare.lines(transport.evidence), "the link took effect")
				require.NotEmpty(t, bare.lines("request Produce", transparencySecret))
				require.Equal(t, mode.commits, bare.commits)

				watched := runTransparency(t, mode, transport, true)
				assert.Equal(t, bare.commits, watched.commits)
				if difference := transcriptDifference(bare.lines(), watched.lines()); difference != nil {
					t.Errorf("kmon changed what the clients do:\n%s", strings.Join(difference, "\n"))
				}
				if transport.reauthenticates {
					const step = "first works and idles: "
					assert.Greater(t, len(watched.lines(step+"request SASLHandshake")), len(watched.lines(step, " connected ")),
						"more handshakes than new connections: some renewed a session")
				}
			})
		}
	}
}

func TestTheComparisonCatchesAnIntrusiveMonitor(t *testing.T) {
	observe := func(context.Context, *kgo.Client, map[string][]int32) {}
	for name, c := range map[string]struct {
		mode      transparencyMode
		intrusion kgo.Opt
		want      string
	}{
		"a revoke callback loses the commit on leaving": {transparencyAutocommit(), kgo.OnPartitionsRevoked(observe), "- first leaves: request OffsetCommit"},
		"a balancer changes the join":                   {transparencyAutocommit(), kgo.Balancers(kgo.RangeBalancer()), "+ first joins: request JoinGroup"},
		"a callback displaces the user's":               {transparencyBlocking(), kgo.OnPartitionsRevoked(observe), "- rebalance allowed: callback first revoked"},
		"more of a request that is sent anyway": {
			transparencyAutocommit(), kgo.MetadataMaxAge(10 * time.Second), "+ first works and idles: request Metadata",
		},
	} {
		t.Run(name, func(t *testing.T) {
			bare := runTransparency(t, c.mode, transparencyTransport{}, false)
			intruded := runTransparency(t, c.mode.with(c.intrusion), transparencyTransport{}, false)
			assert.Contains(t, strings.Join(transcriptDifference(bare.lines(), intruded.lines()), "\n"), c.want)
		})
	}
}

// With DialTLSConfig, kmon takes over franz-go's own dialer, which needs real
// sockets and so real time. How often a client polls the broker then depends on
// the clock, so this compares which lines appear, and not how often.
func TestObservingChangesNothingUnderDialTLSConfig(t *testing.T) {
	server, client := workload.TLS()
	transport := transparencyTransport{
		cluster: []kmontest.Option{kmontest.WithTLS(server, client)},
		client:  []kgo.Opt{kgo.Dialer(nil), kgo.DialTLSConfig(client), kgo.DisableClientMetrics()},
	}
	withFixture := func(watched bool) []string {
		r := newTransparencyRun(t, transport, watched)
		r.produce(r.newClient("producer"), "orders")
		consumer := r.newClient("consumer", kgo.ConsumeTopics("orders"))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.Len(t, r.poll("consumer", func(context.Context) kgo.Fetches { return consumer.PollFetches(ctx) }), transparencyBatch)
		require.Eventually(t, func() bool {
			r.endStep("all")
			return len(r.lines("request Fetch", `"FetchOffset":4`)) > 0
		}, time.Minute, time.Millisecond)

		if watched {
			r.kit.WaitMetric("messaging.client.consumed.messages", transparencyBatch, attribute.String("kmon.client.name", "consumer"))
			r.requireObservedWithoutSecrets()
			r.requireExactCounts()
		}
		require.NotEmpty(t, r.lines("connected tls=true"))
		return slices.Compact(slices.Sorted(slices.Values(r.lines())))
	}
	assert.Empty(t, transcriptDifference(withFixture(false), withFixture(true)))
}

package canary

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/kmon/internal/timing"
	"example.com/kmon/kmon/internal/finding"
)

func TestCanaryFailing(t *testing.T) {
	now := time.Unix(1e9, 0)
	const grace = timing.DefaultGrace
	streak := func(cause string, span time.Duration) timing.Streak {
		return timing.Streak{Cause: cause, First: now.Add(-span), Last: now, Count: 2}
	}
	failing := func(s stage, failures timing.Streak) (all [stages]probeFailures) {
		all[s] = probeFailures{Streak: failures, broker: 1}
		return all
	}
	leader := func(leads ...*partition) []*broker { return []*broker{{id: 1, leads: leads}} }
	anomalous := func(index int32, found anomalies, age time.Duration) *partition {
		return &partition{index: index, recentAnomalies: anomalyRun{anomalies: found, first: now.Add(-age), last: now.Add(-age)}}
	}

	for name, c := range map[string]struct {
		results probeResults
		want    []string
	}{
		"nothing fails": {results: probeResults{brokers: leader(&partition{})}},
		"failures span less than the grace period": {results: probeResults{lookups: streak("dial_failed", grace-1)}},
		"one long failure": {
			results: probeResults{lookups: timing.Streak{Cause: "no_response", First: now.Add(-time.Hour), Last: now, Count: 1}},
		},
		"two quick failures, long ago": {
			results: probeResults{lookups: timing.Streak{Cause: "no_response", First: now.Add(-time.Hour), Last: now.Add(-time.Hour), Count: 2}},
		},
		"the topic is missing": {
			results: probeResults{lookups: streak("UNKNOWN_TOPIC_OR_PARTITION", grace)},
			want:    []string{`critical canary_failing cause="UNKNOWN_TOPIC_OR_PARTITION"`},
		},
		"only connecting fails": {
			results: probeResults{brokers: []*broker{{id: 1, failing: failing(connect, streak("tls_failed", grace))}}},
			want:    []string{`warning canary_failing cause="tls_failed" broker=1`},
		},
		"the earliest stage gives the cause, and later ones the severity and partitions": {
			results: probeResults{brokers: []*broker{{
				id:      1,
				failing: failing(noOp, streak("no_response", grace)),
				leads: []*partition{
					{index: 4, failing: failing(endToEnd, streak("not_fetched", grace))},
					{index: 7, failing: failing(fullAck, streak("NOT_ENOUGH_REPLICAS", grace))},
				},
			}}},
			want: []string{`critical canary_failing cause="no_response" partitions=[4 7] broker=1`},
		},
		"a repeated record is reported at once": {
			results: probeResults{brokers: leader(anomalous(4, anomalies{repeated: 1}, 0))},
			want:    []string{`warning canary_failing cause="records_repeated" partitions=[4] broker=1`},
		},
		"a loss outranks the broker's other anomalies": {
			results: probeResults{brokers: leader(anomalous(4, anomalies{outOfOrder: 1}, 0), anomalous(7, anomalies{lost: 1}, 0))},
			want:    []string{`critical canary_failing cause="records_lost" partitions=[4 7] broker=1`},
		},
		"an old anomaly": {results: probeResults{brokers: leader(anomalous(4, anomalies{lost: 1}, anomalyTTL))}},
	} {
		c.results.at = now
		engine := finding.NewEngine(canaryFindings, finding.Thresholds{Grace: grace})
		var got []string
		for _, f := range engine.Evaluate(now, finding.Subject[probeResults]{Input: c.results, At: now}).Findings {
			assert.NotEmpty(t, f.Message, name)
			f.Message = ""
			got = append(got, f.String())
		}
		assert.Equal(t, c.want, got, name)
	}
}

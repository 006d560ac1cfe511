package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/kmon/hooks"
	"example.com/kmon/kmon/internal/finding"
)

// evaluateHeld returns the findings once what describe says has held for the grace period.
func evaluateHeld(describe func(now time.Time) hooks.Facts) (summary []string) {
	evaluator := NewClientEvaluator(defaults)
	var result Result
	for _, at := range []time.Time{ago(grace), now} {
		facts := describe(at)
		facts.At = at
		result = evaluator.Evaluate([]hooks.Facts{facts}, nil, at)
	}
	finding.Sort(result.Findings)
	for _, f := range result.Findings {
		line := f.Severity.String() + " " + string(f.Code)
		if f.SymptomOf != "" {
			line += " of " + string(f.SymptomOf)
		}
		summary = append(summary, line)
	}
	return summary
}

func TestStormThresholds(t *testing.T) {
	storm := []string{"warning rebalance_storm"}
	for name, c := range map[string]struct {
		episodes       int
		every, lasting time.Duration
		want           []string
	}{
		"ten in each window":         {30, 30 * time.Second, time.Second, nil},
		"twelve in each window":      {36, 25 * time.Second, time.Second, storm},
		"many, for only two windows": {100, 5 * time.Second, time.Second, nil},
		"half of the time":           {5, time.Minute, 30 * time.Second, nil},
		"over half of the time":      {5, time.Minute, 31 * time.Second, storm},
		"one long, mostly before":    {1, time.Hour, time.Hour - 4*time.Minute, nil},
	} {
		assert.Equal(t, c.want, evaluateHeld(func(now time.Time) hooks.Facts {
			m := &hooks.Member{}
			for i := c.episodes; i > 0; i-- {
				start := now.Add(time.Millisecond - time.Duration(i)*c.every)
				m.Rebalances = append(m.Rebalances, hooks.Rebalance{Start: start, End: start.Add(c.lasting)})
			}
			return hooks.Facts{Member: m}
		}), name)
	}
}

func TestASlowJoinIsAWarningPastTheSession(t *testing.T) {
	for waited, want := range map[time.Duration][]string{
		29 * time.Second: nil,
		75 * time.Second: {"info rebalance_slow"},
		76 * time.Second: {"warning rebalance_slow"},
	} {
		assert.Equal(t, want, evaluateHeld(func(now time.Time) hooks.Facts {
			return hooks.Facts{Member: &hooks.Member{WaitingSince: now.Add(-waited), SessionTimeout: 45 * time.Second}}
		}))
	}
}

func TestOnlyARealCauseExplainsASymptom(t *testing.T) {
	assert.Equal(t, []string{
		"warning broker_unreachable",
		"critical produce_stalled of broker_unreachable",
		"warning produce_buffer_full of produce_stalled",
		"critical produce_stalled", // another broker
		"critical produce_stalled", // an error of its own
	}, evaluateHeld(func(now time.Time) hooks.Facts {
		since, down, up := now.Add(-time.Minute), new(int32(0)), new(int32(1))
		return hooks.Facts{
			Brokers: hooks.Brokers{Unreachable: []hooks.Failure{{Cause: "dial_failed", Since: since, Broker: down}}},
			Sender: hooks.Sender{FullSince: since, Stalled: []hooks.Failure{
				{Cause: "dial_failed", Since: since, Topic: "a", Broker: down},
				{Cause: "no_response", Since: since, Topic: "a", Broker: up},
				{Cause: "NOT_ENOUGH_REPLICAS", Since: since, Topic: "b", Broker: down},
			}},
		}
	}))
}

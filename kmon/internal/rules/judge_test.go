package rules_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/kmon/hooks"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/rules"
)

func defaults() rules.Settings {
	return rules.Settings{Grace: 30 * time.Second, Stuck: 5 * time.Minute}
}

// judgeHeld returns the findings once what describe says has held for grace.
func judgeHeld(describe func(now time.Time) hooks.Facts) (summary []string) {
	judge := rules.NewJudge(defaults())
	var verdict rules.Verdict
	for _, now := range []time.Time{time.Unix(1e9, 0), time.Unix(1e9+30, 0)} {
		facts := describe(now)
		facts.At = now
		verdict = judge.Judge([]hooks.Facts{facts}, nil, now)
	}
	rules.Sort(verdict.Findings)
	for _, f := range verdict.Findings {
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
		assert.Equal(t, c.want, judgeHeld(func(now time.Time) hooks.Facts {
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
		assert.Equal(t, want, judgeHeld(func(now time.Time) hooks.Facts {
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
	}, judgeHeld(func(now time.Time) hooks.Facts {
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

func TestSortEndsForSymptomsOfEachOther(t *testing.T) {
	findings := []health.Finding{{Code: "b", SymptomOf: "a"}, {Code: "a", SymptomOf: "b"}, {Code: "c"}}
	rules.Sort(findings)
	assert.Equal(t, []health.Finding{{Code: "a", SymptomOf: "b"}, {Code: "b", SymptomOf: "a"}, {Code: "c"}}, findings)
}

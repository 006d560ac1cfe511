package rules_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/kmon/hooks"
	"example.com/kmon/kmon/internal/rules"
)

// deadAfter returns how long after a member blocks the probe fails, beside a
// producer that starts with so many records. Each second it takes in what
// arrives returns, and has up to 25 acknowledged.
func deadAfter(buffered int64, arrives func(second int64) int64) time.Duration {
	judge, start := rules.NewJudge(defaults()), time.Unix(1e9, 0)
	sender := hooks.Sender{BufferedRecords: buffered}
	for second := range int64(7200) {
		now := start.Add(time.Duration(second) * time.Second)
		clients := []hooks.Facts{
			{Name: "member", At: now, Member: &hooks.Member{BlockedSince: start, HungSince: start}},
			{Name: "producer", At: now, Sender: sender},
		}
		if judge.Judge(clients, nil, now).Dead != "" {
			return now.Sub(start)
		}
		acknowledged := min(sender.BufferedRecords, 25)
		sender.SettledRecords += acknowledged
		sender.BufferedRecords += arrives(second) - acknowledged
	}
	return 0
}

func TestWhichBuffersHoldTheProbeOff(t *testing.T) {
	steady := func(n int64) func(int64) int64 { return func(int64) int64 { return n } }
	bursts := func(n, every, count int64) func(int64) int64 {
		return func(second int64) int64 {
			if second%every == 0 && second/every < count {
				return n
			}
			return 0
		}
	}
	for name, c := range map[string]struct {
		buffered int64
		arrives  func(int64) int64
		holdsFor time.Duration
	}{
		"an empty one":                        {0, steady(0), 0},
		"steady traffic":                      {20, steady(20), 0},
		"short bursts":                        {0, bursts(500, 60, 1000), 0},
		"one that grows":                      {0, steady(50), 0},
		"a backlog":                           {15_000, steady(0), 10 * time.Minute},
		"a backlog, with half as much coming": {15_600, steady(12), 20 * time.Minute},
		"a backlog that stays, until its first records are gone": {15_000, steady(25), 10 * time.Minute},
		"a backlog, with nearly as much coming":                  {900, steady(24), 875 * time.Second},
		"thirty short ones, back to back":                        {0, bursts(500, 20, 30), 10 * time.Minute},
		"a backlog that the step wrote":                          {0, bursts(15_000, 1, 1), 10 * time.Minute},
		"eight in a row":                                         {0, bursts(2000, 80, 8), 640 * time.Second},
		"one in every other minute, while it drains":             {0, bursts(1500, 120, 1000), 5 * time.Minute},
	} {
		// The last second of each backlog falls between two looks.
		assert.InDelta(t, (c.holdsFor + defaults().Stuck).Seconds(), deadAfter(c.buffered, c.arrives).Seconds(), 10, name)
	}
}

func TestTheProbeGoesByTheTimeOfTheFacts(t *testing.T) {
	start := time.Unix(1e9, 0)
	facts := hooks.Facts{At: start.Add(time.Minute), Sender: hooks.Sender{BlockedSince: start}}
	verdict := rules.NewJudge(defaults()).Judge([]hooks.Facts{facts}, nil, start.Add(time.Hour))
	assert.Len(t, verdict.Findings, 1)
	assert.Empty(t, verdict.Dead, "the process was suspended between gathering and judging")
}

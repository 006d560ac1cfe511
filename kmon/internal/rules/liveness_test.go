package rules

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/bridge/detail"
	"example.com/kmon/kmon/internal/finding"
)

// probeFailsAfter returns how long after a member blocks the probe fails, beside a
// producer that starts with so many records. Each second it takes in what
// arrives returns, and has up to 25 acknowledged.
func probeFailsAfter(buffered int64, arrives func(second int64) int64) time.Duration {
	evaluator, start := NewClientEvaluator(defaults), time.Unix(1e9, 0)
	producer := hooks.Facts{Name: "producer", Sender: hooks.Sender{BufferedRecords: buffered}}
	sender := &producer.Sender
	for second := range int64(7200) {
		now := start.Add(time.Duration(second) * time.Second)
		producer.At = now
		clients := []hooks.Facts{
			{Name: "member", At: now, Member: &hooks.Member{BlockedSince: start, HungSince: start}},
			producer,
		}
		if evaluator.Evaluate(clients, nil, now).LivenessFailure != "" {
			return now.Sub(start)
		}
		acknowledged := min(sender.BufferedRecords, 25)
		detail.Of(&producer).SettledRecords += acknowledged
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
		// The last second of each backlog falls between two samples.
		assert.InDelta(t, (c.holdsFor + stuck).Seconds(), probeFailsAfter(c.buffered, c.arrives).Seconds(), 10, name)
	}
}

func TestTheProbeGoesByTheTimeOfTheFacts(t *testing.T) {
	start := time.Unix(1e9, 0)
	facts := hooks.Facts{At: start.Add(time.Minute), Sender: hooks.Sender{BlockedSince: start}}
	result := NewClientEvaluator(defaults).Evaluate([]hooks.Facts{facts}, nil, start.Add(time.Hour))
	assert.Len(t, result.Findings, 1)
	assert.Empty(t, result.LivenessFailure, "the process was suspended between gathering and evaluating")
}

func TestWhichFaultsInKafkaExcuseAHang(t *testing.T) {
	promise := hooks.Facts{Sender: hooks.Sender{BlockedSince: ago(stuck)}}
	stopped := hooks.Facts{Member: &hooks.Member{SilentSince: ago(stuck), HungSince: ago(stuck)}}
	blocked := hooks.Facts{Member: &hooks.Member{BlockedSince: ago(stuck), HungSince: ago(stuck)}}
	notPolling := hooks.Facts{Consumer: &hooks.Consumer{OverdueSince: ago(stuck)}}
	failures := []hooks.Failure{failure("no_response")}
	fenced := hooks.Facts{Sender: hooks.Sender{Transaction: &failures[0]}}
	detail.Of(&fenced).TransactionFinal = true
	withPollLimit := defaults
	withPollLimit.MaxPollInterval = stuck

	all := []string{"promise_blocked", "member_stopped", "rebalance_blocked", "poll_stalled"}
	for name, c := range map[string]struct {
		thresholds  finding.Thresholds
		otherClient hooks.Facts
		wantFailing []string
	}{
		"no fault":            {withPollLimit, hooks.Facts{}, all},
		"no MaxPollInterval":  {defaults, hooks.Facts{}, all[:3]},
		"throttled":           {withPollLimit, hooks.Facts{Brokers: hooks.Brokers{Throttled: failures}}, all},
		"broker_unreachable":  {withPollLimit, hooks.Facts{Brokers: hooks.Brokers{Unreachable: failures}}, nil},
		"produce_stalled":     {withPollLimit, hooks.Facts{Sender: hooks.Sender{Stalled: failures}}, nil},
		"transaction_stalled": {withPollLimit, hooks.Facts{Sender: hooks.Sender{Transaction: &failures[0]}}, all[:1]},
		"a fatal error":       {withPollLimit, fenced, all},
		"commit_failing":      {withPollLimit, hooks.Facts{Member: &hooks.Member{CommitFailure: &failures[0]}}, all[:1]},
	} {
		var failing []string
		for _, hung := range []hooks.Facts{promise, stopped, blocked, notPolling} {
			hung.Name = "hung"
			hung.At = now
			c.otherClient.At = now
			reason := NewClientEvaluator(c.thresholds).Evaluate([]hooks.Facts{hung, c.otherClient}, nil, now).LivenessFailure
			if code, found := strings.CutSuffix(reason, ` in client "hung" for 5m0s`); found {
				failing = append(failing, code)
			} else {
				assert.Empty(t, reason, name)
			}
		}
		assert.Equal(t, c.wantFailing, failing, name)
	}
}

package rules

import (
	"testing"
	"time"

	"example.com/kmon/hooks"
	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

func TestFetchFailing(t *testing.T) {
	runClientCases(t, health.FetchFailing, map[string]clientCase{
		"not a consumer": {},
		"fetches fail":   {consumer: &hooks.Consumer{Failing: []hooks.Failure{failure("no_response")}}, want: "critical no_response"},
	})
}

func TestPollStalled(t *testing.T) {
	unfetched := &lag.Consumer{Partitions: []lag.Partition{{Status: lag.Stalled, Cause: "not_fetched", Since: ago(stuck)}}}
	runClientCases(t, health.PollStalled, map[string]clientCase{
		"briefly overdue":                                       {consumer: &hooks.Consumer{OverdueSince: ago(stuck - time.Second)}},
		"overdue for the stuck threshold":                       {consumer: &hooks.Consumer{OverdueSince: ago(stuck)}, want: "warning not_polling"},
		"records wait at the broker, although it fetches ahead": {lag: unfetched},
		"records wait at the broker, and it fetches only in a poll": {
			consumer: &hooks.Consumer{FetchesOnPoll: true},
			lag:      unfetched,
			want:     "warning not_polling",
		},
		"the same, but it has polled since": {consumer: &hooks.Consumer{FetchesOnPoll: true, PolledAt: ago(time.Minute)}, lag: unfetched},
	})
}

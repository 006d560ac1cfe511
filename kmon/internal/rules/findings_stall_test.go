package rules

import (
	"testing"
	"time"

	"example.com/kmon/hooks"
	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

func stalled(cause string) lag.Partition {
	return lag.Partition{Status: lag.Stalled, Cause: cause, Since: ago(stuck), Lag: new(int64(10)), TimeLag: seconds(stuck), Offset: new(int64(60))}
}

func TestPartitionStalled(t *testing.T) {
	unknownSince := func(since time.Time, cause string) *lag.Consumer {
		return orders(lag.Partition{Status: lag.Unknown, Cause: cause, Since: since})
	}
	hungFor := func(d time.Duration) *lag.Consumer {
		return orders(lag.Partition{
			Status: lag.Stalled, Cause: "not_committing", Since: ago(d), Lag: new(int64(0)), Offset: new(int64(60)), Stages: &lag.Stages{Application: 40},
		})
	}
	notPolling := &hooks.Consumer{OverdueSince: ago(stuck - grace)}
	runClientCases(t, health.PartitionStalled, map[string]clientCase{
		"waiting in the buffer":   {lag: orders(stalled("buffered"))},
		"behind a transaction":    {lag: orders(stalled("blocked_by_transaction"))},
		"paused":                  {lag: orders(stalled("paused")), want: "info paused"},
		"for a cause that is new": {lag: orders(stalled("other")), want: "warning other"},
		"not only paused": {
			lag:  orders(stalled("paused"), stalled("no_records")),
			want: "warning no_records",
			message: `Records are waiting and the client asks for them, but the broker sends none (topic "orders", partition 1, offset 60). ` +
				"The cause is no_records. The lag is 10, and the oldest record has waited for 5m0s. " +
				"The Report has other causes for 1 more of the topic's partitions.",
		},
		"a worker hangs": {
			lag:  hungFor(stuck),
			want: "warning not_committing",
			message: `The application has polled records, but has stopped marking or committing them (topic "orders", partition 0, offset 60). ` +
				"The cause is not_committing. The lag is 0. The application has 40 unfinished offsets.",
		},
		"the application does not poll":      {consumer: notPolling, lag: orders(stalled("not_fetched"))},
		"the handler hangs in the poll loop": {consumer: notPolling, lag: hungFor(stuck)},
		"a worker hung before polls stopped": {consumer: notPolling, lag: hungFor(2 * stuck), want: "warning not_committing"},
		"unknown, but not for long":          {lag: unknownSince(time.Time{}, "not_fetched")},
		"kmon cannot tell yet":               {lag: unknownSince(ago(stuck), "not_committing"), want: "info not_committing"},
		"fetches fail on and off":            {lag: unknownSince(ago(stuck), "fetch_failing"), want: "warning fetch_failing"},
	})
}

func TestBlockedByTransaction(t *testing.T) {
	blocked := stalled("blocked_by_transaction")
	blocked.End = new(int64(60))
	blocked.Stages = &lag.Stages{Held: 4000}
	runClientCases(t, health.BlockedByTransaction, map[string]clientCase{
		"briefly held": {lag: orders(lag.Partition{Status: lag.OK, Stages: &lag.Stages{Held: 4000}})},
		"held for long": {
			lag:  orders(blocked, blocked),
			want: "warning blocked_by_transaction",
			message: "An upstream transaction is still open, and holds back 8000 offsets from this read_committed consumer " +
				`(topic "orders", 2 partitions, of which partition 0 at offset 60).`,
		},
	})
}

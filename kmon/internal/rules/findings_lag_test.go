package rules

import (
	"testing"
	"time"

	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

// orders returns a consumer of one topic, whose partitions it numbers from 0.
func orders(partitions ...lag.Partition) *lag.Consumer {
	for i := range partitions {
		partitions[i].Topic = "orders"
		partitions[i].Partition = int32(i)
	}
	return &lag.Consumer{Partitions: partitions}
}

func seconds(d time.Duration) *lag.Seconds { return new(lag.Seconds(d.Seconds())) }

func TestRetentionNear(t *testing.T) {
	atRisk := func(timeLag, overtakenIn time.Duration, catchUpIn *lag.Seconds) *lag.Consumer {
		return orders(lag.Partition{TimeLag: seconds(timeLag), OvertakenIn: seconds(overtakenIn), CatchUpIn: catchUpIn})
	}
	runClientCases(t, health.RetentionNear, map[string]clientCase{
		"over an hour away":   {lag: atRisk(time.Hour, time.Hour+time.Second, nil), heldFor: grace},
		"it catches up first": {lag: atRisk(time.Hour, time.Hour, seconds(time.Minute)), heldFor: grace},
		"hardly behind":       {lag: atRisk(grace, time.Hour, nil), heldFor: grace},
		"within an hour":      {lag: atRisk(time.Hour, time.Hour, nil), heldFor: grace, want: "warning retention"},
	})
}

func TestRecordsSkipped(t *testing.T) {
	runClientCases(t, health.RecordsSkipped, map[string]clientCase{
		"none": {lag: orders(lag.Partition{})},
		"some, just now": {
			lag:     orders(lag.Partition{}, lag.Partition{Skipped: 70, SkippedSince: now}),
			want:    "critical retention",
			message: `Retention deleted 70 offsets before the consumer had read them (topic "orders", partition 1).`,
		},
	})
}

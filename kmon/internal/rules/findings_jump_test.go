package rules

import (
	"testing"

	"example.com/kmon/hooks"
	"example.com/kmon/kmon/health"
)

func jumped(jumps ...hooks.Jump) *hooks.Consumer {
	for i := range jumps {
		jumps[i].Topic = "orders"
		jumps[i].At = now
	}
	return &hooks.Consumer{Jumps: jumps}
}

func TestLogTruncated(t *testing.T) {
	lost := hooks.Failure{Cause: "OUT_OF_ORDER_SEQUENCE_NUMBER", Since: now, Topic: "orders", Partitions: []int32{2}}
	runClientCases(t, health.LogTruncated, map[string]clientCase{
		"a mere reset":     {consumer: jumped(hooks.Jump{From: 100, Cause: "commit_lost"})},
		"under a producer": {sender: hooks.Sender{Truncated: []hooks.Failure{lost}}, want: "critical OUT_OF_ORDER_SEQUENCE_NUMBER"},
		"under a consumer": {
			consumer: jumped(
				hooks.Jump{Partition: 4, From: 9, To: 7, Cause: "log_diverged", Truncated: true},
				hooks.Jump{Partition: 1, From: 100, To: 60, Cause: "log_diverged", Truncated: true},
				hooks.Jump{Partition: 1, From: 70, To: 60, Cause: "log_diverged", Truncated: true},
			),
			want: "critical log_diverged",
			message: `The log has lost records that the consumer had read (topic "orders", 2 partitions). ` +
				"In partition 1 the position went from offset 100 to 60. The cause is log_diverged.",
		},
	})
}

func TestPositionReset(t *testing.T) {
	runClientCases(t, health.PositionReset, map[string]clientCase{
		"a truncation": {consumer: jumped(hooks.Jump{From: 100, To: 60, Cause: "log_diverged", Truncated: true})},
		"back":         {consumer: jumped(hooks.Jump{From: 5000, Cause: "commit_past_end"}), want: "warning commit_past_end"},
		"forward":      {consumer: jumped(hooks.Jump{From: 10, To: 100, Cause: "commit_lost"}), want: "critical commit_lost"},
	})
}

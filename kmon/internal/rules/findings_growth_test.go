package rules

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/hooks"
	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

func TestLagGrowing(t *testing.T) {
	growingFor := func(d time.Duration, p lag.Partition) *lag.Consumer {
		consumer := orders(p)
		consumer.GrowingSince = ago(d)
		return consumer
	}
	behind := lag.Partition{TimeLag: seconds(61 * time.Second)}
	runClientCases(t, health.LagGrowing, map[string]clientCase{
		"behind, but not growing": {lag: orders(behind)},
		"briefly growing":         {lag: growingFor(grace-time.Second, behind)},
		"only a minute behind":    {lag: growingFor(grace, lag.Partition{TimeLag: seconds(time.Minute)})},
		"paused":                  {lag: growingFor(grace, lag.Partition{TimeLag: seconds(time.Hour), Cause: "paused"})},
		"behind and growing":      {lag: growingFor(grace, behind), want: "warning too_slow"},
		"behind in the application": {
			lag:  growingFor(grace, lag.Partition{Status: lag.FallingBehind, TimeLag: seconds(0), Stages: &lag.Stages{Application: 900}}),
			want: "warning too_slow",
			message: `The consumer keeps falling further behind (topic "orders", partition 0). ` +
				"The application has polled 900 records that it has not finished.",
		},
	})
}

// growing returns a consumer whose partitions are all behind.
func growing(partitions int, growth lag.Growth) *lag.Consumer {
	consumer := &lag.Consumer{GrowingSince: ago(grace), Growth: &growth}
	for i := range int32(partitions) {
		consumer.Partitions = append(consumer.Partitions,
			lag.Partition{Topic: "orders", Partition: i, Lag: new(int64(500)), TimeLag: seconds(2 * time.Minute)})
	}
	return consumer
}

func TestWhyLagGrows(t *testing.T) {
	before := &lag.Rates{ProduceRate: 60, ConsumeRate: 60, Partitions: 2}
	rates := func(produce, consume float64) *lag.Rates {
		return &lag.Rates{ProduceRate: produce, ConsumeRate: consume, Partitions: 2}
	}
	const (
		start = `The consumer keeps falling further behind (topic "orders", 2 partitions)`
		end   = " When it last kept up, it got 60 and handled 60. The lag is 1000, and the oldest record has waited for 2m0s."
	)
	hot := []lag.HotPartition{{Topic: "orders", Partition: 1, ProduceRate: 190}}
	runClientCases(t, health.LagGrowing, map[string]clientCase{
		"more traffic": {
			lag:     growing(2, lag.Growth{Cause: "more_traffic", Before: before, Now: rates(180, 100)}),
			want:    "warning more_traffic",
			message: start + ", because more records arrive than before. In all, it gets 180 records a second and handles 100." + end,
		},
		"both": {
			lag:  growing(2, lag.Growth{Cause: "slower_handling", Before: before, Now: rates(90, 2.5)}),
			want: "warning slower_handling",
			message: start + ", because it handles fewer records than before, and more arrive too. " +
				"In all, it gets 90 records a second and handles 2.5." + end,
		},
		"only the hot partition is named": {
			lag:  growing(2, lag.Growth{Cause: "hot_partition", Now: rates(200, 100), Hot: hot}),
			want: "warning hot_partition",
			message: `The consumer keeps falling further behind (topic "orders", partition 1), because its traffic is uneven. ` +
				"Partition 1 alone gets 190 records a second. In all, it gets 200 records a second and handles 100. " +
				"The lag is 500, and the oldest record has waited for 2m0s.",
		},
	})
}

func TestOnlyAMemberThatCanShareItsWorkIsToldToAddMembers(t *testing.T) {
	for cause, capacityHelps := range map[string]bool{"too_slow": true, "more_traffic": true, "slower_handling": false, "hot_partition": false} {
		for _, member := range []*hooks.Member{nil, {}} {
			for _, partitions := range []int{1, 2} {
				c := clientCase{member: member, lag: growing(partitions, lag.Growth{Cause: cause})}
				conditions := checkLagGrowing(c.subject(now).Input)
				require.Len(t, conditions, 1)
				advice := conditions[0].Advice
				assert.Equal(t, capacityHelps && member != nil && partitions > 1, strings.Contains(advice, "member"), advice)
			}
		}
	}
}

package rules

import (
	"testing"
	"time"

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
	})
}

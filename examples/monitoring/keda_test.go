package monitoring_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"example.com/kmon/examples/internal/promtest"
)

func scalerQuery(t *testing.T) string {
	t.Helper()
	var scaler struct {
		Spec struct {
			Triggers []struct{ Metadata struct{ Query string } }
		}
	}
	require.NoError(t, yaml.Unmarshal(readFile(t, "keda.yaml"), &scaler))
	require.Len(t, scaler.Spec.Triggers, 1)
	return scaler.Spec.Triggers[0].Metadata.Query
}

func TestScalerAsksForEvenMemberCounts(t *testing.T) {
	const unknown = "_" // promtool's missing sample
	var tests strings.Builder
	for _, c := range []struct {
		members int
		lag     string // in seconds
		want    int    // 0 for no answer
	}{
		{1, "600", 2}, {2, "600", 3}, {3, "600", 6}, {4, "600", 6}, {6, "600", 12}, {12, "600", 24}, {24, "600", 24},
		{6, "31", 8}, {6, "30", 6}, {6, "21", 6}, {6, "20", 4},
		{24, "0", 12}, {3, "0", 2}, {1, "0", 1},
		{13, "30", 24},
		{6, unknown, 0},
	} {
		fmt.Fprintf(&tests, `
  - name: %d members with a lag of %[2]s
    interval: 1m
    input_series:
      - {series: 'kmon_consumer_time_lag_seconds{messaging_consumer_group_name="other"}', values: "9000"}
      - {series: 'kmon_consumer_time_lag_seconds{messaging_consumer_group_name="billing"}', values: %[2]q}`, c.members, c.lag)
		for pod := range c.members {
			fmt.Fprintf(&tests, `
      - {series: 'kmon_heartbeat_alive{messaging_consumer_group_name="billing", instance="%d"}', values: "1"}`, pod)
		}
		var samples string
		if c.want > 0 {
			samples = fmt.Sprintf(`{labels: "{}", value: %d}`, c.want)
		}
		fmt.Fprintf(&tests, "\n    promql_expr_test: [{expr: %q, eval_time: 0m, exp_samples: [%s]}]", scalerQuery(t), samples)
	}
	promtest.RunProgram(t, "promtool", "test", "rules", promtest.WriteTemp(t, "tests:"+tests.String()))
}

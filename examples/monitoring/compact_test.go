package monitoring_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/kmon/examples/internal/promtest"
	"example.com/kmon/kmon/kmonprom"
	"example.com/kmon/kmon/kmontest"
	"example.com/kmon/kmon/kmonview"
)

func TestPrometheusScrapesCompactViewsAndNativeHistograms(t *testing.T) {
	promtest.FindProgram(t, "prometheus")
	f := fleet{t: t, Kit: kmontest.New(t, kmontest.WithBrokers(1), kmontest.WithTopic("orders", 3), kmontest.WithTopic("invoices", 1))}
	f.FailPartition("invoices", 0, kerr.NotEnoughReplicas, kmsg.Produce)
	f.SlowBroker(0, 30*time.Millisecond)
	pod := f.serve(f.runService, kmonprom.WithNativeHistograms(), kmonprom.WithProviderOptions(sdkmetric.WithView(kmonview.Compact()...)))
	p := promtest.Start(t, fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 500ms}
rule_files: [%q]
scrape_configs: [{job_name: billing, static_configs: [{targets: [%q]}]}]
`, fastRules(t), pod), "--enable-feature=native-histograms")

	d := readDashboard(t)
	quantile := d.fill(d.panel(t, "Produce round trip by broker, p99").Targets[0].Expr, nil)
	quantile = strings.NewReplacer("_bucket", "", "le, ", "").Replace(quantile)
	for _, query := range []string{
		`histogram_sum(rate(kmon_produce_request_duration_seconds[1m])) / histogram_count(rate(kmon_produce_request_duration_seconds[1m])) > 0.029 < 10`,
		`ALERTS{alertname="KmonFinding", job="billing", kmon_finding_code="produce_stalled", severity="critical"}`,
		`job_code:kmon_finding_active:severity{kmon_finding_code="poll_stalled"} == 0`,
		scalerQuery(t),
		quantile + " > 0.029 < 10",
	} {
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			assert.NotEmpty(c, p.Series(c, query), query)
		}, promtest.WaitTimeout, 5*promtest.PollInterval)
	}
	assert.NotContains(t, p.Names(t), "kmon_produce_request_duration_seconds_bucket")
	assert.Empty(t, p.Series(t, `kmon_consumer_lag{messaging_destination_partition_id!=""}`))
}

// Two pods that report one partition, as they can in a rebalance, count once. Two that have
// added their partitions up both count.
func TestTheDashboardAddsUpCommittedLagWithAndWithoutPartitions(t *testing.T) {
	d := readDashboard(t)
	query := d.fill(d.panel(t, "Committed lag").Targets[0].Expr, nil)
	promtest.RunProgram(t, "promtool", "test", "rules", promtest.WriteTemp(t, fmt.Sprintf(`
tests:
  - interval: 1m
    input_series:
      - {series: 'kmon_consumer_committed_lag{%[2]s, instance="a", messaging_destination_partition_id="0"}', values: "1"}
      - {series: 'kmon_consumer_committed_lag{%[2]s, instance="b", messaging_destination_partition_id="0"}', values: "2"}
      - {series: 'kmon_consumer_committed_lag{%[2]s, instance="c"}', values: "30"}
      - {series: 'kmon_consumer_committed_lag{%[2]s, instance="d"}', values: "400"}
    promql_expr_test:
      - {expr: %[1]q, eval_time: 0m, exp_samples: [{labels: '{messaging_consumer_group_name="billing"}', value: 432}]}
`, query, `job="billing", messaging_consumer_group_name="billing"`)))
}

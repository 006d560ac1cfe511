package monitoring_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/examples/internal/promtest"
)

func TestAlertCases(t *testing.T) {
	promtest.RunProgram(t, "promtool", "check", "rules", "--lint-fatal", "alerts.yaml")
	promtest.RunProgram(t, "promtool", "test", "rules", "alerts_test.yaml")
}

func TestOneIncidentInAFleetIsOneAlert(t *testing.T) {
	const pods = 1000 // promtool lets a query load only 10,000 samples
	for services, alert := range map[int]string{1: "KmonFinding", 200: "KmonFindingWidespread"} {
		t.Run(alert, func(t *testing.T) {
			var series strings.Builder
			for pod := range pods {
				fmt.Fprintf(&series, `
      - series: kmon_finding_active{job="service-%d", instance="pod-%d", kmon_finding_code="produce_stalled", kmon_finding_severity="critical"}
        values: 0 %d 1 1`, pod%services, pod, pod%2) // half of them notice a minute late
			}
			promtest.RunProgram(t, "promtool", "test", "rules", promtest.WriteTemp(t, fmt.Sprintf(`
rule_files: [%q]
tests:
  - interval: 1m
    input_series: %s
    promql_expr_test:
      - expr: count by (alertname) (count_over_time(ALERTS{alertstate="firing"}[5m]))
        eval_time: 3m
        exp_samples: [{labels: '{alertname=%q}', value: 1}]
`, alertsPath(t), &series, alert)))
		})
	}
}

func TestEachAlertHasCasesAndARunbookEntry(t *testing.T) {
	cases := string(readFile(t, "alerts_test.yaml"))
	link := regexp.MustCompile(`runbook_url: "https://example.com/kmon/(docs/\w+\.md)#(.+)"`)
	alerts := strings.Split(string(readFile(t, "alerts.yaml")), "- alert: ")[1:]
	require.NotEmpty(t, alerts)
	for _, alert := range alerts {
		name, _, _ := strings.Cut(alert, "\n")
		assert.Regexp(t, `alertname: `+name+`\n.*\n +exp_alerts:\n`, cases, "no case in which it fires")
		assert.Regexp(t, `alertname: `+name+`, .* exp_alerts: \[\]`, cases, "no case in which it is quiet")

		runbook := link.FindStringSubmatch(alert)
		require.NotNil(t, runbook, name)
		// Every code has its heading, so one can stand for them all.
		heading := strings.ReplaceAll(runbook[2], "{{ $labels.kmon_finding_code }}", "produce_stalled")
		page := strings.ToLower(string(readFile(t, filepath.Join("..", "..", runbook[1]))))
		assert.Contains(t, page, "\n### "+heading+"\n", name)
	}
}

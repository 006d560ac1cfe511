package monitoring_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/kmon/examples/internal/promtest"
)

// step is the time between two scrapes, and between two evaluations of the rules.
const step = 15 * time.Second

// A finding is one that a pod exports from one minute of an incident until another.
type finding struct {
	job, pod, group, cluster string
	code, cause, symptomOf   string
	severity                 string
	from, until              float64
}

// An alert is one that must fire from one minute until another, and at no other time.
type alert struct {
	name, job, group, code, severity string
	from, until                      float64
}

func isWithin(at time.Duration, from, until float64) bool {
	return at.Minutes() >= from && at.Minutes() < until
}

// A promtoolCase builds one test for promtool, which lasts for length.
type promtoolCase struct {
	length         time.Duration
	series, checks strings.Builder
}

// export adds the series of kmon.finding.age. The rules do not depend on its value.
func (c *promtoolCase) export(f finding) {
	var values []string
	for at := time.Duration(0); at <= c.length; at += step {
		switch {
		case isWithin(at, f.from, f.until):
			values = append(values, "30")
		case isWithin(at-step, f.from, f.until):
			values = append(values, "stale")
		default:
			values = append(values, "_")
		}
	}
	name := "kmon_finding_age_seconds" + labelSet(
		"job", f.job, "instance", f.pod, "messaging_consumer_group_name", f.group, "kmon_cluster_name", f.cluster,
		"kmon_finding_code", f.code, "kmon_finding_cause", f.cause, "kmon_finding_symptom_of", f.symptomOf, "kmon_finding_severity", f.severity,
	)
	fmt.Fprintf(&c.series, "\n      - {series: %q, values: %q}", name, strings.Join(values, " "))
}

// expect requires a query to give exactly these series at a time, each with the value 1.
func (c *promtoolCase) expect(at time.Duration, query string, series ...string) {
	var samples []string
	for _, labels := range series {
		samples = append(samples, fmt.Sprintf("{labels: %q, value: 1}", labels))
	}
	fmt.Fprintf(&c.checks, "\n      - {expr: %q, eval_time: %ds, exp_samples: [%s]}", query, int(at.Seconds()), strings.Join(samples, ", "))
}

// expectAlerts requires, at every step, that exactly those alerts fire which are meant to then.
func (c *promtoolCase) expectAlerts(alerts []alert) {
	const query = `count by (alertname, job, messaging_consumer_group_name, kmon_finding_code, severity) (ALERTS{alertname=~"KmonFinding.*"})`
	for at := time.Duration(0); at <= c.length; at += step {
		var firing []string
		for _, a := range alerts {
			if isWithin(at, a.from, a.until) {
				firing = append(firing, labelSet(
					"alertname", a.name, "job", a.job, "messaging_consumer_group_name", a.group, "kmon_finding_code", a.code, "severity", a.severity,
				))
			}
		}
		c.expect(at, query, firing...)
	}
}

func (c *promtoolCase) run(t *testing.T) {
	t.Helper()
	promtest.RunProgram(t, "promtool", "test", "rules", promtest.WriteTemp(t, fmt.Sprintf(`
rule_files: [%q]
evaluation_interval: %v
tests:
  - interval: %[2]v
    input_series: %s
    promql_expr_test: %s
`, alertsPath(t), step, &c.series, &c.checks)))
}

// labelSet takes names and values in turn, and leaves out the labels that are empty.
func labelSet(pairs ...string) string {
	var labels []string
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			labels = append(labels, fmt.Sprintf("%s=%q", pairs[i], pairs[i+1]))
		}
	}
	return "{" + strings.Join(labels, ", ") + "}"
}

package monitoring_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/examples/internal/promtest"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmonprom"
)

func TestPrometheusScrapesTheDemoThroughAFault(t *testing.T) {
	p, pager := scrapeDemo(t, "under-replicated")
	alert := pager.awaitOneAlert(t)
	assert.Equal(t, promtest.Labels{
		"alertname": "KmonFinding", "severity": "critical",
		"namespace": "examples", "job": "demo", "kmon_finding_code": "produce_stalled", "kmon_finding_severity": "critical",
	}, alert.Labels)
	assert.Regexp(t, `^127.0.0.1:\d+ reports NOT_ENOUGH_REPLICAS, topic \S+-orders, partition 0, broker \d.\n`, alert.Annotations["description"])

	known := slices.Concat(p.Names(t), labelsOfAClusterFinding(t), namesMadeByRules(t))
	t.Run("rules", func(t *testing.T) {
		rules := rulesOf(t, p)
		require.NotEmpty(t, rules)
		for _, r := range rules {
			assert.Equal(t, "ok", r.Health, "%s: %s", r.Name, r.LastError)
			assert.Empty(t, unknownNames(r.Query, known), r.Name)
		}
	})
	t.Run("scaler", func(t *testing.T) {
		query := strings.ReplaceAll(scalerQuery(t), `="billing"`, `=~"kmon-demo-.+"`)
		assert.Empty(t, unknownNames(query, known))
		assert.Len(t, p.Series(t, query), 1)
	})
}

func TestAPoisonRecordIsOneAlertThatNamesIt(t *testing.T) {
	p, pager := scrapeDemo(t, "poison-record")
	alert := pager.awaitOneAlert(t)
	require.NotEmpty(t, p.Series(t, `kmon_finding_age_seconds{kmon_finding_code="poll_stalled", kmon_finding_symptom_of="record_stuck"}`))

	assert.Equal(t, "demo", alert.Labels["job"])
	assert.Equal(t, "record_stuck", alert.Labels["kmon_finding_code"])
	assert.Regexp(t, `^kmon-demo-`, alert.Labels["messaging_consumer_group_name"])
	assert.Regexp(t, `: running in the topic \S+-orders$`, alert.Annotations["summary"])
	assert.Regexp(t, `^127.0.0.1:\d+ reports running, topic \S+-orders, partition \d+.\n`, alert.Annotations["description"])
}

// namesMadeByRules returns the series that they record and the labels that they add, some of
// which exist only in an incident of another kind.
func namesMadeByRules(t *testing.T) (names []string) {
	for _, match := range regexp.MustCompile(`- record: (\S+)|"(\w+)", "\$1"`).FindAllStringSubmatch(string(readFile(t, "alerts.yaml")), -1) {
		names = append(names, match[1]+match[2])
	}
	return names
}

// labelsOfAClusterFinding returns those that kmonprom serves, since the demo looks at no cluster from outside.
func labelsOfAClusterFinding(t *testing.T) (names []string) {
	prom, err := kmonprom.New()
	require.NoError(t, err)
	monitor, err := kmon.New(kmon.WithMeterProvider(prom.MeterProvider()), kmon.WithLogger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	defer monitor.Close()
	monitor.Attach(health.SourceFunc(func() []health.Finding {
		return []health.Finding{{Code: health.UnderMinISR, SymptomOf: health.BrokerDown, Cluster: "east"}}
	}))

	scrape := httptest.NewRecorder()
	prom.Handler().ServeHTTP(scrape, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	series := regexp.MustCompile(`kmon_finding_age_seconds\{.*}`).FindString(scrape.Body.String())
	for _, label := range regexp.MustCompile(`(\w+)="`).FindAllStringSubmatch(series, -1) {
		names = append(names, label[1])
	}
	return names
}

// unknownNames returns the metrics and labels in a query that are not among the
// known ones. To Prometheus a misspelt name is no error.
func unknownNames(query string, known []string) []string {
	notNames := regexp.MustCompile(`"[^"]*"|\[[^]]*]|\w+\s+(by|without)\s*\(|\w+\s*\(|\b(and|or|unless|offset \w+)\b`)
	names := regexp.MustCompile(`[A-Za-z_][\w:]*`).FindAllString(notNames.ReplaceAllString(query, " "), -1)
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(known, name) })
}

func TestUnknownNamesAreFoundInEveryPlace(t *testing.T) {
	const query = `sum by (job, grouping) (rate(metric{matcher="text", job=~"a|b"}[5m])) unless on (joining) (up offset 1m or level:rule:sum >= 3)`
	assert.Equal(t, []string{"grouping", "metric", "matcher", "joining", "level:rule:sum"}, unknownNames(query, []string{"job", "up"}))
}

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
	p := scrapeDemo(t)

	// The fault is shorter than the alert's "for". alerts_test.yaml takes it on to firing.
	const faultsAlert = `ALERTS{alertname="KmonFinding"}`
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.Equal(t, []promtest.Labels{{
			"__name__": "ALERTS", "alertname": "KmonFinding", "alertstate": "pending", "severity": "critical",
			"namespace": "examples", "job": "demo", "kmon_finding_code": "produce_stalled", "kmon_finding_severity": "critical",
		}}, p.Series(t, faultsAlert))
	}, promtest.WaitTimeout, promtest.PollInterval, "the fault's alert becomes active")
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		const healthy = `sum(kmon_finding_active{kmon_finding_severity!="info"}) == 0`
		assert.NotEmpty(t, p.Series(t, healthy+` and on () count_over_time(`+faultsAlert+`[5m]) unless on () ALERTS`))
	}, promtest.WaitTimeout, promtest.PollInterval, "the alert ends with the fault")

	known := append(p.Names(t), labelsOfAClusterFinding(t)...)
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

// labelsOfAClusterFinding returns those that kmonprom serves, since the demo looks at no cluster from outside.
func labelsOfAClusterFinding(t *testing.T) (names []string) {
	prom, err := kmonprom.New()
	require.NoError(t, err)
	monitor, err := kmon.New(kmon.WithMeterProvider(prom.MeterProvider()), kmon.WithLogger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	defer monitor.Close()
	monitor.Attach(health.SourceFunc(func() []health.Finding { return []health.Finding{{Code: health.BrokerDown, Cluster: "east"}} }))

	scrape := httptest.NewRecorder()
	prom.Handler().ServeHTTP(scrape, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	series := regexp.MustCompile(`kmon_finding_active\{.*}`).FindString(scrape.Body.String())
	for _, label := range regexp.MustCompile(`(\w+)="`).FindAllStringSubmatch(series, -1) {
		names = append(names, label[1])
	}
	return names
}

// unknownNames returns the metrics and labels in a query that are not among the
// known ones. To Prometheus a misspelt name is no error.
func unknownNames(query string, known []string) []string {
	notNames := regexp.MustCompile(`"[^"]*"|\[[^]]*]|\w+\s+(by|without)\s*\(|\w+\s*\(|\b(and|or|unless)\b`)
	names := regexp.MustCompile(`[A-Za-z_][\w:]*`).FindAllString(notNames.ReplaceAllString(query, " "), -1)
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(known, name) })
}

func TestUnknownNamesAreFoundInEveryPlace(t *testing.T) {
	const query = `sum by (job, grouping) (rate(metric{matcher="text", job=~"a|b"}[5m])) unless on (joining) (up or level:rule:sum >= 3)`
	assert.Equal(t, []string{"grouping", "metric", "matcher", "joining", "level:rule:sum"}, unknownNames(query, []string{"job", "up"}))
}

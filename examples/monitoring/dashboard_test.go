package monitoring_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/examples/internal/promtest"
)

func TestDashboardQueriesHaveSeries(t *testing.T) {
	p := scrapeDemo(t)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		known := p.Names(c)
		for _, q := range dashboardQueries(t) {
			assert.Empty(c, unknownNames(q.expr, known), q.title)
			series := p.Series(c, q.expr)
			assert.NotEmpty(c, series, q.title)
			for _, s := range series {
				for _, label := range q.labels {
					assert.Contains(c, s, label, q.title)
				}
			}
		}
	}, promtest.WaitTimeout, 10*promtest.PollInterval)
}

type dashboardQuery struct {
	title, expr string
	labels      []string // that Grafana takes from each series
}

// dashboardQueries returns those of the variables and the panels, as Grafana would fill them in.
func dashboardQueries(t *testing.T) (queries []dashboardQuery) {
	var dashboard struct {
		Templating struct {
			List []struct{ Name, Type, Query, AllValue string }
		}
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr, LegendFormat string }
		}
	}
	require.NoError(t, json.Unmarshal(readFile(t, "dashboard.json"), &dashboard))
	require.NotEmpty(t, dashboard.Panels)

	values := []string{"$__rate_interval", "1m"}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			call := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(variable.Query)
			require.NotNil(t, call, variable.Query)
			queries = append(queries, dashboardQuery{variable.Name, call[1], call[2:]})
			values = append(values, "$"+variable.Name, variable.AllValue)
		}
	}
	for _, panel := range dashboard.Panels {
		assert.Equal(t, panel.Type == "row", len(panel.Targets) == 0, "every panel but a row has a query: %s", panel.Title)
		for _, target := range panel.Targets {
			query := dashboardQuery{title: panel.Title, expr: target.Expr}
			for _, placeholder := range regexp.MustCompile(`\{\{(\w+)}}`).FindAllStringSubmatch(target.LegendFormat, -1) {
				query.labels = append(query.labels, placeholder[1])
			}
			queries = append(queries, query)
		}
	}
	for i := range queries {
		queries[i].expr = strings.NewReplacer(values...).Replace(queries[i].expr)
	}
	return queries
}

package monitoring_test

import (
	"encoding/json"
	"fmt"
	"image"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/examples/internal/promtest"
)

// A dashboard has the parts of dashboard.json that the tests read.
type dashboard struct {
	Templating struct{ List []dashboardVariable }
	Panels     []dashboardPanel
}

type dashboardVariable struct{ Name, Type, Query, AllValue string }

type dashboardPanel struct {
	ID              int
	Type, Title     string
	GridPos         struct{ X, Y, W, H int }
	Targets         []struct{ Expr, LegendFormat string }
	Transformations []struct {
		Options struct {
			IndexByName  map[string]int
			RenameByName map[string]string
		}
	}
}

func readDashboard(t *testing.T) (d dashboard) {
	require.NoError(t, json.Unmarshal(readFile(t, "dashboard.json"), &d))
	require.NotEmpty(t, d.Panels)
	return d
}

func (d dashboard) panel(t *testing.T, title string) dashboardPanel {
	i := slices.IndexFunc(d.Panels, func(p dashboardPanel) bool { return p.Title == title })
	require.GreaterOrEqual(t, i, 0, "no panel %q", title)
	return d.Panels[i]
}

// A selection has the values of the variables that are not set to All.
type selection map[string]string

// fill replaces the variables in a query, as Grafana would.
func (d dashboard) fill(query string, selected selection) string {
	query = strings.ReplaceAll(query, "$__rate_interval", "1m")
	for _, v := range d.Templating.List {
		value, isSelected := selected[v.Name]
		if !isSelected {
			value = v.AllValue
		}
		query = strings.ReplaceAll(query, "$"+v.Name, value)
	}
	return query
}

// choices returns what each variable offers, from the endpoint that Grafana asks.
func (d dashboard) choices(t require.TestingT, p promtest.Server, selected selection) map[string][]string {
	choices := map[string][]string{}
	for _, v := range d.Templating.List {
		if v.Type != "query" {
			continue
		}
		call := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(v.Query)
		require.NotNil(t, call, v.Query)
		choices[v.Name] = promtest.Ask[[]string](t, p, "label/"+call[2]+"/values", url.Values{"match[]": {d.fill(call[1], selected)}})
	}
	return choices
}

// submatches returns the first group of each match.
func submatches(pattern, text string) (all []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}

func TestEachDashboardPanelHasAPlaceOfItsOwn(t *testing.T) {
	places := map[int]image.Rectangle{}
	for _, p := range readDashboard(t).Panels {
		assert.Equal(t, p.Type == "row", len(p.Targets) == 0, "every panel but a row has a query: %s", p.Title)
		assert.NotContains(t, places, p.ID, p.Title)
		place := image.Rect(0, 0, p.GridPos.W, p.GridPos.H).Add(image.Pt(p.GridPos.X, p.GridPos.Y))
		for id, other := range places {
			assert.False(t, place.Overlaps(other), "%s lies on panel %d", p.Title, id)
		}
		places[p.ID] = place
	}
}

func TestTheDashboardKeepsClustersApart(t *testing.T) {
	aboutACluster := regexp.MustCompile(`kmon_(finding|group|cluster|canary)_\w+\{`)
	checked := 0
	for _, p := range readDashboard(t).Panels {
		for _, target := range p.Targets {
			if !aboutACluster.MatchString(target.Expr) {
				continue
			}
			for _, labels := range submatches(`by \(([^)]*)\)`, target.Expr) {
				assert.Contains(t, labels, "kmon_cluster_name", p.Title)
				checked++
			}
		}
	}
	assert.Positive(t, checked)
}

// With so few buckets, a quantile of a healthy cluster would be a flat line just under the first bound.
func TestTheDashboardShowsTheMeansOfCoarseHistograms(t *testing.T) {
	d := readDashboard(t)
	for _, c := range []struct{ query, histogram, label string }{
		{d.panel(t, "Other round trips, mean").Targets[0].Expr, "kmon_request_duration_seconds", `kmon_request_api="Metadata"`},
		{d.panel(t, "Rebalance time").Targets[1].Expr, "kmon_rebalance_phase_duration_seconds", `messaging_consumer_group_name="billing"`},
	} {
		promtest.RunProgram(t, "promtool", "test", "rules", promtest.WriteTemp(t, fmt.Sprintf(`
tests:
  - interval: 15s
    input_series:
      - {series: '%[2]s_sum{job="billing", %[3]s}', values: "0+15x8"}
      - {series: '%[2]s_count{job="billing", %[3]s}', values: "0+7680x8"}
    promql_expr_test:
      - {expr: %[1]q, eval_time: 2m, exp_samples: [{labels: '{%[3]s}', value: 0.001953125}]}
`, d.fill(c.query, nil), c.histogram, c.label)))
	}
}

func TestTheDashboardOnPrometheus(t *testing.T) {
	d := readDashboard(t)
	p, exporter := scrapeFleet(t)
	eventually := func(t *testing.T, check func(*assert.CollectT)) {
		require.EventuallyWithT(t, check, promtest.WaitTimeout, 10*promtest.PollInterval)
	}

	t.Run("every query has series with the labels of its legend", func(t *testing.T) {
		eventually(t, func(c *assert.CollectT) {
			known := p.Names(c)
			for _, panel := range d.Panels {
				for _, target := range panel.Targets {
					query := d.fill(target.Expr, nil)
					assert.Empty(c, unknownNames(query, known), panel.Title)
					series := p.Series(c, query)
					assert.NotEmpty(c, series, query)
					for _, s := range series {
						assert.Subset(c, slices.Collect(maps.Keys(s)), submatches(`\{\{(\w+)}}`, target.LegendFormat), panel.Title)
					}
				}
			}
		})
	})

	t.Run("variables", func(t *testing.T) {
		eventually(t, func(c *assert.CollectT) {
			for _, v := range d.Templating.List {
				for _, names := range submatches(`__name__=~"([^"]*)"`, v.Query) {
					assert.Subset(c, p.Names(c), strings.Split(names, "|"), v.Name)
				}
			}
			for job, groups := range map[string][]string{"billing": {"billing"}, "exporter": {"billing", "shipping"}, "watcher": {"shipping"}} {
				want := map[string][]string{"job": {"billing", "exporter", "watcher"}, "group": groups, "cluster": {"east"}}
				assert.Equal(c, want, d.choices(c, p, selection{"job": job}), job)
			}
		})
	})

	t.Run("the table names each finding's pod, or else its instance", func(t *testing.T) {
		table := d.panel(t, "Active findings by pod")
		columns := table.Transformations[0].Options
		assert.ElementsMatch(t, slices.Collect(maps.Keys(columns.RenameByName)), slices.Collect(maps.Keys(columns.IndexByName)))
		eventually(t, func(c *assert.CollectT) {
			fields := map[string]bool{"Value": true}
			for _, row := range p.Series(c, d.fill(table.Targets[0].Expr, nil)) {
				for label := range row {
					fields[label] = true
				}
			}
			assert.ElementsMatch(c, slices.Collect(maps.Keys(columns.RenameByName)), slices.Collect(maps.Keys(fields)))

			// A finding that is about no group or cluster shows whichever is selected.
			var rows []string
			for _, row := range p.Series(c, d.fill(table.Targets[0].Expr, selection{"group": "billing", "cluster": "east"})) {
				rows = append(rows, row["pod"]+" "+row["kmon_finding_code"])
				assert.NotEqual(c, "shipping", row["messaging_consumer_group_name"])
			}
			assert.Subset(c, rows, []string{"billing-0 produce_stalled", exporter + " canary_failing"})
		})
	})

	t.Run("two Watchers do not double a group's lag", func(t *testing.T) {
		lag := d.fill(d.panel(t, "Lag in offsets, worst 10 groups and topics").Targets[0].Expr, selection{"group": "shipping"})
		eventually(t, func(c *assert.CollectT) {
			const seenByBoth = `count(kmon_group_lag{messaging_consumer_group_name="shipping"}) == 2`
			assert.Len(c, p.Series(c, lag+" == 7 and on () "+seenByBoth), 1)
		})
	})
}

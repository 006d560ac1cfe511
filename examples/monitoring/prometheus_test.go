package monitoring_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// prometheus is a running server's address.
type prometheus string

// scrapeDemo starts Prometheus with the rules, and then the demo with its default fault.
func scrapeDemo(t *testing.T) prometheus {
	server := findProgram(t, "prometheus")
	demo := filepath.Join(t.TempDir(), "demo")
	runProgram(t, "go", "build", "-o", demo, "../demo")

	// Prometheus takes seconds to begin scraping, and could miss the fault. So it
	// gets a stand-in for a target, which sends it on to the demo once that runs.
	var (
		scraping atomic.Bool
		metrics  atomic.Pointer[string]
	)
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scraping.Store(true)
		if address := metrics.Load(); address != nil {
			http.Redirect(w, r, *address, http.StatusFound)
		}
	}))
	t.Cleanup(target.Close)

	config := writeTemp(t, fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 500ms}
rule_files: [%q]
scrape_configs:
  - job_name: demo
    static_configs: [{targets: [%q], labels: {namespace: examples}}]
`, alertsPath(t), target.Listener.Addr()))
	address := startServer(t, `msg="Listening on" .*address=(\S+)\s`, server,
		"--config.file", config, "--storage.tsdb.path", t.TempDir(), "--web.listen-address", "127.0.0.1:0")
	require.Eventually(t, scraping.Load, waitTimeout, pollInterval)
	metrics.Store(new(startServer(t, `Serving .* (\S+/metrics)\n`, demo, "-listen", "127.0.0.1:0", "-duration", "5m")))
	return prometheus("http://" + address)
}

func ask[Data any](t require.TestingT, p prometheus, endpoint string, params url.Values) Data {
	response, err := http.Get(string(p) + "/api/v1/" + endpoint + "?" + params.Encode())
	require.NoError(t, err)
	defer response.Body.Close()
	var answer struct {
		Status, Error string
		Data          Data
	}
	require.NoError(t, json.NewDecoder(response.Body).Decode(&answer))
	require.Equal(t, "success", answer.Status, "%s: %s", params.Get("query"), answer.Error)
	return answer.Data
}

type labels = map[string]string

// series returns what a query has given at any time in the last five minutes.
func (p prometheus) series(t require.TestingT, query string) (all []labels) {
	now := time.Now().Unix()
	params := url.Values{"query": {query}, "start": {strconv.FormatInt(now-300, 10)}, "end": {strconv.FormatInt(now, 10)}, "step": {"500ms"}}
	for _, result := range ask[struct{ Result []struct{ Metric labels } }](t, p, "query_range", params).Result {
		all = append(all, result.Metric)
	}
	return all
}

// names returns the name of every metric and label that has been seen.
func (p prometheus) names(t require.TestingT) []string {
	return slices.Concat(ask[[]string](t, p, "label/__name__/values", nil), ask[[]string](t, p, "labels", nil))
}

type rule struct{ Name, Query, Health, LastError string }

func (p prometheus) rules(t require.TestingT) (all []rule) {
	for _, group := range ask[struct{ Groups []struct{ Rules []rule } }](t, p, "rules", nil).Groups {
		all = append(all, group.Rules...)
	}
	return all
}

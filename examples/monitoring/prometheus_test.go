package monitoring_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/kmon/examples/internal/promtest"
)

// scrapeDemo starts Prometheus with the rules, and then the demo with its default fault.
func scrapeDemo(t *testing.T) promtest.Server {
	promtest.FindProgram(t, "prometheus")
	demo := filepath.Join(t.TempDir(), "demo")
	promtest.RunProgram(t, "go", "build", "-o", demo, "../demo")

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

	server := promtest.Start(t, fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 500ms}
rule_files: [%q]
scrape_configs:
  - job_name: demo
    static_configs: [{targets: [%q], labels: {namespace: examples}}]
`, alertsPath(t), target.Listener.Addr()))
	require.Eventually(t, scraping.Load, promtest.WaitTimeout, promtest.PollInterval)
	metrics.Store(new(promtest.StartServer(t, `Serving .* (\S+/metrics)\n`, demo, "-listen", "127.0.0.1:0", "-duration", "5m")))
	return server
}

type rule struct{ Name, Query, Health, LastError string }

func rulesOf(t require.TestingT, p promtest.Server) (all []rule) {
	for _, group := range promtest.Ask[struct{ Groups []struct{ Rules []rule } }](t, p, "rules", nil).Groups {
		all = append(all, group.Rules...)
	}
	return all
}

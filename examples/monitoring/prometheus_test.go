package monitoring_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/kmon/examples/internal/promtest"
)

// scrapeDemo starts Prometheus with the rules, and then the demo with a fault. That lasts for
// seconds, so the minutes in the rules are made seconds too.
func scrapeDemo(t *testing.T, fault string) (promtest.Server, *alertmanager) {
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

	pager := new(alertmanager)
	receiver := httptest.NewServer(pager)
	t.Cleanup(receiver.Close)
	server := promtest.Start(t, fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 500ms}
alerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]}
rule_files: [%q]
scrape_configs:
  - job_name: demo
    static_configs: [{targets: [%q], labels: {namespace: examples}}]
`, receiver.Listener.Addr(), fastRules(t), target.Listener.Addr()))
	require.Eventually(t, scraping.Load, promtest.WaitTimeout, promtest.PollInterval)
	metrics.Store(new(promtest.StartServer(t, `Serving .* (\S+/metrics)\n`, demo, "-listen", "127.0.0.1:0", "-duration", "5m", "-fault", fault)))
	return server, pager
}

// fastRules returns the path of a copy of the rules, with their minutes made seconds.
func fastRules(t *testing.T) string {
	faster := strings.NewReplacer("offset 1m", "offset 1s", "offset 30s", "offset 500ms", "[1m]", "[1s]", "[2m]", "[2s]")
	return promtest.WriteTemp(t, faster.Replace(string(readFile(t, "alerts.yaml"))))
}

// An alertmanager keeps what Prometheus sends it.
type alertmanager struct {
	mu   sync.Mutex
	sent []notification
}

type notification struct {
	Labels, Annotations map[string]string
	EndsAt              time.Time
}

func (a *alertmanager) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var alerts []notification
	if err := json.NewDecoder(r.Body).Decode(&alerts); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sent = append(a.sent, alerts...)
}

// awaitOneAlert waits until an alert has fired and been resolved, and returns it as it was
// first sent. No other may have been sent.
func (a *alertmanager) awaitOneAlert(t *testing.T) notification {
	t.Helper()
	var sent []notification
	require.Eventually(t, func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		sent = slices.Clone(a.sent)
		return len(sent) > 1 && sent[len(sent)-1].EndsAt.Before(time.Now())
	}, promtest.WaitTimeout, promtest.PollInterval, "an alert fires, and ends with the fault")
	for _, n := range sent {
		require.Equal(t, sent[0].Labels, n.Labels)
	}
	return sent[0]
}

type rule struct{ Name, Query, Health, LastError string }

func rulesOf(t require.TestingT, p promtest.Server) (all []rule) {
	for _, group := range promtest.Ask[struct{ Groups []struct{ Rules []rule } }](t, p, "rules", nil).Groups {
		all = append(all, group.Rules...)
	}
	return all
}

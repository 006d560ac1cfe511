package integration

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
)

// A findingRecorder is a testMonitor that keeps every finding and every failed liveness
// probe, so that a test does not miss one that started and cleared between two checks.
type findingRecorder struct {
	*testMonitor

	mu           sync.Mutex // guards the fields below
	reported     []health.Finding
	failedProbes []string // the bodies of the responses
}

func (c *cluster) newFindingRecorder(opts ...kmon.Option) *findingRecorder {
	c.t.Helper()
	w := &findingRecorder{testMonitor: c.newTestMonitor(append(opts, kmon.WithLogger(slog.New(slog.DiscardHandler)))...)}
	c.t.Cleanup(w.monitor.Subscribe(w.noteChange))
	background(c.t, w.keepProbing)
	return w
}

func (w *findingRecorder) noteChange(change health.Change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if change.Kind != health.Cleared {
		w.reported = append(w.reported, change.Finding)
	}
	if w.c.t.Context().Err() == nil {
		w.c.t.Logf("%s %.1fs after its condition began: %v", change.Kind, time.Since(change.Finding.Since).Seconds(), change.Finding)
	}
}

func (w *findingRecorder) keepProbing(ctx context.Context) {
	pace := time.NewTicker(100 * time.Millisecond)
	defer pace.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-pace.C:
		}
		if answer := w.livez(); answer.Code != http.StatusOK {
			w.mu.Lock()
			w.failedProbes = append(w.failedProbes, answer.Body.String())
			w.mu.Unlock()
		}
	}
}

func (w *findingRecorder) livez() *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	w.monitor.Handler().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/livez", nil))
	return answer
}

// history returns each finding as it started, and again for each update.
func (w *findingRecorder) history() []health.Finding {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.reported)
}

// describe gives a finding without its time and its wording.
func describe(f health.Finding) string {
	broker := "none"
	if f.Broker != nil {
		broker = fmt.Sprint(*f.Broker)
	}
	return fmt.Sprintf("%s %s cause=%s local=%t client=%s group=%s topic=%s partitions=%v broker=%s",
		f.Severity, f.Code, f.Cause, f.Local, f.Client, f.Group, f.Topic, f.Partitions, broker)
}

func describeAll(findings []health.Finding, atLeast health.Severity) (described []string) {
	for _, f := range findings {
		if f.Severity >= atLeast {
			described = append(described, describe(f))
		}
	}
	return described
}

// awaitReported waits until a finding has been reported that equals want in all that describe shows.
func (w *findingRecorder) awaitReported(want health.Finding) {
	w.c.t.Helper()
	eventually(w.c.t, string(want.Code)+" is reported", func(t *assert.CollectT) {
		require.Contains(t, describeAll(w.history(), health.Info), describe(want))
	})
}

// awaitCleared waits until no warning or critical finding is left. Call it when the fault
// has just ended, because it also checks that the findings clear within 45 s.
func (w *findingRecorder) awaitCleared() {
	w.c.t.Helper()
	ended := time.Now()
	eventually(w.c.t, "the findings clear", func(t *assert.CollectT) {
		require.Empty(t, describeAll(w.monitor.Report().Findings, health.Warning))
		require.Equal(t, http.StatusOK, w.livez().Code)
	})
	w.c.t.Logf("clear %.1fs after the fault ended", time.Since(ended).Seconds())
	assert.Less(w.c.t, time.Since(ended), 45*time.Second, "time to clear")
}

// assertOnly checks that no other code was ever a warning or worse.
func (w *findingRecorder) assertOnly(codes ...health.Code) {
	w.c.t.Helper()
	others := slices.DeleteFunc(w.history(), func(f health.Finding) bool { return slices.Contains(codes, f.Code) })
	assert.Empty(w.c.t, describeAll(others, health.Warning), "false alarms")
}

// assertNothingLocal checks that no finding was local and /livez never failed.
func (w *findingRecorder) assertNothingLocal() {
	w.c.t.Helper()
	local := slices.DeleteFunc(w.history(), func(f health.Finding) bool { return !f.Local })
	assert.Empty(w.c.t, describeAll(local, health.Info), "local findings")
	w.assertAlwaysLive()
}

// assertAlwaysLive checks that /livez has never failed.
func (w *findingRecorder) assertAlwaysLive() {
	w.c.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	assert.Empty(w.c.t, slices.Compact(slices.Clone(w.failedProbes)), "failed liveness probes")
}

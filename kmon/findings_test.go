//go:build synctests

package kmon_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
)

// A settableSource is a Source whose findings a test sets.
type settableSource struct {
	atomic.Pointer[[]health.Finding]
}

func (b *settableSource) Findings() []health.Finding {
	if findings := b.Load(); findings != nil {
		return *findings
	}
	return nil
}

func (b *settableSource) set(findings ...health.Finding) {
	b.Store(&findings)
	time.Sleep(3 * time.Second)
	synctest.Wait()
}

func TestAFindingReachesJSONTheMetricAndTheLog(t *testing.T) {
	var log bytes.Buffer
	withFixture(t, func(t *testing.T, s *fixture) {
		s.traffic()
		s.RequireQuiet(time.Minute)
		assert.Zero(t, s.active("producer", health.ProduceStalled))
		assert.False(t, s.HasMetric(metrics.FindingActive.Name, metrics.KeyCode.String(string(health.JoinFailing))), "it has no group")
		assert.Contains(t, get(s.Monitor.Handler(), "/report.json").Body.String(), `"findings": []`)

		fault := s.FailPartition(orders, 3, kerr.NotEnoughReplicas)
		f := s.WaitFinding(health.ProduceStalled)
		s.RequireMetric(metrics.FindingActive.Name, 1, metrics.KeySeverity.String("critical"))
		var report struct{ Findings []json.RawMessage }
		require.NoError(t, json.Unmarshal(get(s.Monitor.Handler(), "/report.json").Body.Bytes(), &report))
		assert.JSONEq(t, fmt.Sprintf(`{"code": "produce_stalled", "severity": "critical", "cause": "NOT_ENOUGH_REPLICAS",
			"client": "producer", "topic": "orders", "partitions": [3], "broker": 0, "since": %q, "message": %q, "advice": %q}`,
			f.Since.Format(time.RFC3339Nano), f.Message, f.Advice), string(report.Findings[0]))

		time.Sleep(10 * time.Minute)
		fault.Undo()
		s.WaitCleared(health.ProduceStalled)
	}, kmon.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))

	lines := strings.Split(strings.TrimSpace(log.String()), "\n")
	require.Len(t, lines, 2)
	assert.Contains(t, lines[0], `level=ERROR msg="kmon: finding started" code=produce_stalled severity=critical cause=NOT_ENOUGH_REPLICAS client=producer`)
	assert.Contains(t, lines[1], `level=INFO msg="kmon: finding cleared" code=produce_stalled`)
}

func TestClosingAClientClearsItsFindings(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.FailPartition(orders, 0, kerr.InvalidRecord)
		cl := s.producer()
		workload.Produce(t, cl, orders, 1, time.Second)
		s.WaitFinding(health.ProduceRejected)
		cl.Close()
		assert.Empty(t, s.Monitor.Report().Findings)
		assert.False(t, s.HasMetric(metrics.FindingActive.Name))
	})
}

func TestSubscribersGetEachChangeOnce(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		var source settableSource
		s.Monitor.Attach(&source)
		source.set(health.Finding{Code: "early"})

		heard := make(chan string, 10)
		cancel := s.Monitor.Subscribe(func(c health.Change) { heard <- fmt.Sprint(c.Kind, " ", c.Finding.Code, " ", c.Finding.Severity) })
		source.set(health.Finding{Code: "early", Message: "only the wording changes"})
		source.set(health.Finding{Code: "early", Severity: health.Warning})
		source.set()
		cancel()
		source.set(health.Finding{Code: "late"})

		close(heard)
		var all []string
		for change := range heard {
			all = append(all, change)
		}
		assert.Equal(t, []string{"started early info", "updated early warning", "cleared early warning"}, all)
	})
}

func TestASlowSubscriberBlocksNothingAndCatchesUp(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		var source settableSource
		s.Monitor.Attach(&source)
		gate, active := workload.NewGate(t), map[health.Code]bool{}
		gate.Shut()
		s.Monitor.Subscribe(func(c health.Change) {
			if c.Finding.Code == "code_0" {
				panic("a subscriber's own bug")
			}
		})
		s.Monitor.Subscribe(func(c health.Change) {
			gate.Pass()
			active[c.Finding.Code] = true
			if c.Kind == health.Cleared {
				delete(active, c.Finding.Code)
			}
		})
		for i := range 100 {
			code := health.Code(fmt.Sprint("code_", i))
			source.set(health.Finding{Code: code})
			require.Equal(t, code, s.Monitor.Report().Findings[0].Code)
		}
		require.EqualValues(t, 1, gate.Held.Load())
		gate.Open()
		synctest.Wait()
		assert.Equal(t, map[health.Code]bool{"code_99": true}, active)
	}, kmon.WithLogger(slog.New(slog.DiscardHandler)))
}

func TestSourcesAreReportedButNeverAffectAProbe(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		gate := workload.NewGate(t)
		detach := s.Monitor.Attach(health.SourceFunc(func() []health.Finding {
			gate.Pass()
			return []health.Finding{{Code: health.PromiseBlocked, Severity: health.Critical, Local: true, Topic: "bad\xff"}}
		}))
		first := s.Monitor.Report().Findings[0]
		assert.Equal(t, "bad\uFFFD", first.Topic)
		s.requireLiveFor(10 * time.Minute)
		assert.Equal(t, first, s.Monitor.Report().Findings[0], "it keeps its start")

		gate.Shut()
		s.requireLiveFor(time.Minute)
		require.EqualValues(t, 1, gate.Held.Load())
		s.RequireMetric(metrics.FindingActive.Name, 1)
		detach()
		assert.Empty(t, s.Monitor.Report().Findings)
	}, kmon.WithReadiness(failOnAnyFinding))
}

func failOnAnyFinding(findings []health.Finding) error {
	if len(findings) > 0 {
		return errors.New(string(findings[0].Code))
	}
	return nil
}

func TestTheUsersOwnReadinessRule(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.traffic()
		s.requireProbes(http.StatusOK)
		s.FailPartition(orders, 3, kerr.NotEnoughReplicas)
		s.WaitFinding(health.ProduceStalled)

		ready := get(s.Monitor.ReadyHandler(), "/anywhere")
		assert.Equal(t, http.StatusServiceUnavailable, ready.Code)
		assert.Equal(t, "produce_stalled\n", ready.Body.String())
		assert.False(t, s.Monitor.Report().Ready)
		assert.Equal(t, http.StatusOK, get(s.Monitor.Handler(), "/livez").Code)
	}, kmon.WithReadiness(failOnAnyFinding))
}

func TestAClosedMonitorIsLiveButNotReady(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.Monitor.Close()
		assert.Equal(t, http.StatusOK, get(s.Monitor.Handler(), "/livez").Code)
		assert.Equal(t, http.StatusServiceUnavailable, get(s.Monitor.Handler(), "/readyz").Code)
		assert.Equal(t, kmon.Report{Live: true, Findings: []health.Finding{}, Clients: []kmon.Client{}}, s.Monitor.Report())
	})
}

func TestAnyClientsOutageKeepsTheProcessLiveAndForGraceAfter(t *testing.T) {
	withFixture(t, func(_ *testing.T, s *fixture) {
		s.traffic()
		fault := s.FailPartition(orders, 3, kerr.NotEnoughReplicas, kmsg.Produce)
		s.member("a", onOffsetsFetched(context.Canceled))
		s.WaitFinding(health.MemberStopped)
		s.requireLiveFor(10 * time.Minute)

		fault.Undo()
		s.WaitCleared(health.ProduceStalled)
		s.requireLiveFor(grace - 2*time.Second)
		time.Sleep(4 * time.Second)
		s.requireProbes(http.StatusServiceUnavailable)
	})
}

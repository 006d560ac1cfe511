//go:build synctests

package kmon_test

import (
	"bytes"
	"context"
	"log/slog"
	"runtime/metrics"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
)

// promise has a new client run one promise.
func (s *site) promise(client string, promise func()) {
	s.NewClient(kgo.ClientID(client)).Produce(s.ctx, workload.Record(orders, 0), func(*kgo.Record, error) { promise() })
}

// pauses counts the runtime's stops for anything but garbage collection. A profile makes two.
func pauses() (n uint64) {
	samples := []metrics.Sample{{Name: "/sched/pauses/total/other:seconds"}}
	metrics.Read(samples)
	for _, count := range samples[0].Value.Float64Histogram().Counts {
		n += count
	}
	return n
}

func (s *site) profilesIn(d time.Duration) float64 {
	before := pauses()
	for start := time.Now(); time.Since(start) < d; time.Sleep(200 * time.Millisecond) {
		s.Monitor.Report()
	}
	return float64(pauses()-before) / 2
}

func TestLocationIsReported(t *testing.T) {
	var log bytes.Buffer
	atSite(t, "everywhere from the start, and follows the code", func(s *site) {
		changes := make(chan health.Change, 10)
		s.Monitor.Subscribe(func(c health.Change) { changes <- c })
		moveOn := make(chan struct{})
		s.promise("a", func() {
			<-moveOn
			s.saveOrder()
		})
		f := s.requireAt("a", health.PromiseBlocked, "2")
		assert.Equal(s.t, health.Change{Kind: health.Started, Finding: f}, <-changes)
		assert.Contains(s.t, get(s.Monitor.Handler(), "/").Body.String(), f.Location)
		assert.Contains(s.t, get(s.Monitor.Handler(), "/report.json").Body.String(), `"stack": [`)
		synctest.Wait()
		assert.Contains(s.t, log.String(), f.Location)

		f.Stack[0] = "changed"
		assert.Equal(s.t, f.Location, s.Monitor.Report().Findings[0].Stack[0])

		close(moveOn)
		time.Sleep(16 * time.Second)
		s.requireAt("a", health.PromiseBlocked, "saveOrder")
		assert.Empty(s.t, changes)
		assert.Equal(s.t, 1, strings.Count(log.String(), "\n"))
	}, kmon.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))

	atSite(t, "from few profiles, and none while healthy", func(s *site) {
		assert.Zero(s.t, s.profilesIn(time.Minute))
		s.promise("a", s.saveOrder)
		s.requireAt("a", health.PromiseBlocked, "saveOrder")
		assert.InDelta(s.t, 4, s.profilesIn(time.Minute), 1)
	})

	atSite(t, "unless it is turned off", func(s *site) {
		s.promise("a", s.saveOrder)
		assert.Zero(s.t, s.profilesIn(time.Minute))
		assert.Empty(s.t, s.requireAt("a", health.PromiseBlocked).Stack)
	}, kmon.WithoutLocations())
}

func (s *site) flush(cl *kgo.Client) { _ = cl.Flush(s.ctx) }

func TestLocationOfAPromise(t *testing.T) {
	atSite(t, "that flushes", func(s *site) {
		cl := s.producer()
		cl.Produce(s.ctx, workload.Record(orders, 0), func(*kgo.Record, error) { s.flush(cl) })
		f := s.requireAt("producer", health.PromiseBlocked, "flush")
		assert.Contains(s.t, f.Stack[0], "kgo.(*Client).Flush")
	})
	atSite(t, "of two clients", func(s *site) {
		s.promise("a", s.saveOrder)
		s.promise("b", s.sendInvoice)
		s.requireAt("b", health.PromiseBlocked, "saveOrder", "sendInvoice")
	})
	atSite(t, "that is too deep", func(s *site) {
		s.promise("a", func() { tooDeep(s.saveOrder) })
		s.requireAt("a", health.PromiseBlocked, "saveOrder")
	})
	atSite(t, "that is too deep, beside an unwatched client's", func(s *site) {
		unwatched, err := kgo.NewClient(s.ClientOptions()...)
		require.NoError(s.t, err)
		s.t.Cleanup(unwatched.Close)
		unwatched.Produce(context.Background(), workload.Record(orders, 0), func(*kgo.Record, error) { s.sendInvoice() })
		s.promise("a", func() { tooDeep(s.saveOrder) })
		s.requireAt("a", health.PromiseBlocked, "saveOrder", "sendInvoice")
	})
	atSite(t, "beside an unrelated deep goroutine", func(s *site) {
		go tooDeep(s.sendInvoice)
		s.producer()
		s.promise("a", s.saveOrder)
		s.requireAt("a", health.PromiseBlocked, "saveOrder")
		assert.EqualValues(s.t, 2, s.hung.Load())
	})
}

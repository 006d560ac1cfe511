package metrics

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/otel/metric"
)

// A Timer is one series of a histogram of durations.
type Timer struct {
	histogram metric.Float64Histogram
	series    *Series // the Timer's own, whose attributes setSeries replaces
}

// Timer returns the histogram's series. The SDK keeps it for good, so its
// attributes should have few values. Like Count, it takes a lock.
func (m *Meter) Timer(of Histogram, s *Series) *Timer { return &m.find(of.Def, s).timer }

// setSeries sets the series of the samples that are recorded from now on.
func (t *Timer) setSeries(s *Series) { t.series.prepared.Store(s.attrs()) }

// Record hands one sample to the SDK at once. It takes no lock of kmon's.
func (t *Timer) Record(d time.Duration) {
	t.histogram.Record(context.Background(), max(d, 0).Seconds(), t.series.attrs().record[:]...)
}

// Samples queues histogram samples and hands them to the SDK in runs, which
// costs less than one at a time because the SDK's code and data are then in the
// cache. Its owner calls Flush at each collection, and on a timer in case there is none.
// The zero value is ready.
type Samples struct {
	mu    sync.Mutex
	n     int
	queue [256]sample
}

type sample struct {
	timer    *Timer
	duration time.Duration
}

// Add queues a sample.
func (s *Samples) Add(t *Timer, d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue[s.n] = sample{t, d}
	s.n++
	if s.n == len(s.queue) {
		s.replay()
	}
}

// Flush hands over what is queued.
func (s *Samples) Flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replay()
}

func (s *Samples) replay() {
	queued := s.queue[:s.n]
	s.n = 0
	for _, q := range queued {
		q.timer.Record(q.duration)
	}
}

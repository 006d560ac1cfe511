//go:build synctests

package kmon_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
)

// run starts a job for a partition's next record, on a goroutine of its own.
func run(tracker *kmon.JobTracker, partition int32, handle func()) {
	job := tracker.Add(&kgo.Record{Topic: orders, Partition: partition, Offset: 10})
	go func() {
		_ = job.Do(func() error {
			handle()
			return nil
		})
	}()
}

// keepBusy has healthy jobs running in every profile.
func (s *site) keepBusy(tracker *kmon.JobTracker) {
	for worker := range int32(20) {
		go func() {
			for offset := int64(0); s.ctx.Err() == nil; offset++ {
				_ = tracker.Add(&kgo.Record{Topic: orders, Partition: 100 + worker, Offset: offset}).Do(func() error {
					s.work()
					return nil
				})
			}
		}()
	}
}

func TestTheLocationOfAStuckRecord(t *testing.T) {
	soon := kmon.WithStuck(time.Minute)
	atSite(t, "among busy workers", func(s *site) {
		tracker := s.track(s.NewClient(kgo.ClientID("a")))
		s.keepBusy(tracker)
		time.Sleep(5 * time.Second)
		run(tracker, 0, s.saveOrder)
		f := s.requireAt("a", health.RecordStuck, "saveOrder")
		require.EqualValues(s.t, 1, s.hung.Load())
		assert.Contains(s.t, f.Stack, f.Location)
		for _, frame := range f.Stack {
			assert.NotContains(s.t, frame, "stacktag")
		}
	}, soon)

	atSite(t, "two clients at the same moment", func(s *site) {
		run(s.track(s.NewClient(kgo.ClientID("a"))), 0, s.saveOrder)
		run(s.track(s.NewClient(kgo.ClientID("b"))), 0, s.sendInvoice)
		s.requireAt("a", health.RecordStuck, "saveOrder")
		s.requireAt("b", health.RecordStuck, "sendInvoice")
	}, soon)

	atSite(t, "it goes with the offset", func(s *site) {
		tracker := s.track(s.NewClient(kgo.ClientID("a")))
		run(tracker, 1, s.saveOrder)
		time.Sleep(10 * time.Second)
		run(tracker, 0, s.sendInvoice)
		assert.Equal(s.t, []int32{1}, s.requireAt("a", health.RecordStuck, "saveOrder").Partitions)
		time.Sleep(15 * time.Second)
		assert.Equal(s.t, []int32{0, 1}, s.requireAt("a", health.RecordStuck, "sendInvoice").Partitions)
	}, soon)

	atSite(t, "two that began together are candidates", func(s *site) {
		tracker := s.track(s.NewClient(kgo.ClientID("a")))
		run(tracker, 0, s.saveOrder)
		run(tracker, 1, s.sendInvoice)
		s.requireAt("a", health.RecordStuck, "saveOrder", "sendInvoice")
	}, soon)

	atSite(t, "deep in the handler", func(s *site) {
		tracker := s.track(s.NewClient(kgo.ClientID("a")))
		s.keepBusy(tracker)
		run(tracker, 0, func() { tooDeep(s.saveOrder) })
		s.requireAt("a", health.RecordStuck, "saveOrder")
	}, soon)

	atSite(t, "one that has not started has none", func(s *site) {
		tracker := s.track(s.NewClient(kgo.ClientID("a")))
		s.keepBusy(tracker)
		tracker.Add(&kgo.Record{Topic: orders})
		s.requireAt("a", health.RecordStuck)
	}, soon)
}

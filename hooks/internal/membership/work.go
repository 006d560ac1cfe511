package membership

import (
	"maps"
	"slices"
	"time"

	"example.com/kmon/hooks/internal/progress"
	"example.com/kmon/hooks/internal/topology"
)

// NeedsWorkSample reports whether WorkSampled can matter now. A sample takes
// franz-go's group lock and copies its offsets, so it is not taken otherwise.
func (m *Member) NeedsWorkSample(now time.Time) bool {
	if m.protocol == "" || m.protocol == Share || m.departed() {
		return false
	}
	alwaysNeeded := m.config.BlockRebalance || m.config.RevokeMustCommit && m.config.CommitsMarks
	return alwaysNeeded || !m.stall.since.IsZero() || m.progress.OverdueFor(2*m.config.Period, now)
}

// WorkSampled takes the polled and marked offsets, and notes whether the work
// that a stall waits for has moved.
func (m *Member) WorkSampled(sample *progress.Sample, now time.Time) {
	if m.progress.ShowsNewPoll(sample) {
		m.pollBegan(now)
	}
	var total progress.Change
	for t, index := range m.topology.PartitionsOf(m.workedOn(sample.Polled)) {
		view := m.fetcher.Progress(t, index)
		if !view.Fetched {
			continue
		}
		change := m.progress.PartitionSampled(view.Partition, t.Key, index, sample)
		total.Add(change)
		m.partitionWorked(topology.TopicPartition{Topic: t, Index: index}, view.Partition, change, now)
	}
	m.progress.WorkSampled(sample, total, now)
	m.stall.sampled = true
}

// workedOn returns the partitions whose records the application may be working
// on. After an eviction only franz-go knows which it has yet to give up.
func (m *Member) workedOn(polled progress.Offsets) topology.Assignment {
	byName := topology.Assignment{}
	for name, partitions := range polled {
		byName.Add(topology.Ref{Name: name}, slices.Collect(maps.Keys(partitions)))
	}
	for _, known := range []topology.Assignment{m.owned, m.revokes.released} {
		for ref, partitions := range known {
			if t := m.topology.Find(ref); t != nil {
				byName.Add(topology.Ref{Name: t.Key}, partitions)
			}
		}
	}
	return byName
}

func (m *Member) pollBegan(now time.Time) {
	s := &m.stall
	if s.since.IsZero() || !m.config.BlockRebalance {
		return
	}
	s.polls++
	s.polledAt = now
	if s.settled {
		s.advancedAt = now
	}
}

// partitionWorked takes a sample of one partition. Under BlockRebalanceOnPoll a
// stall waits for all that was polled. Otherwise polls go on beside it, and it
// can wait only for the workers of the partitions that it gives up, or for a
// queue that they share with the records which were polled before it began.
func (m *Member) partitionWorked(tp topology.TopicPartition, p *progress.Partition, change progress.Change, now time.Time) {
	s := &m.stall
	if !s.sampled {
		p.StallBegan()
	}
	if !s.settled {
		// A member that is stalled with no step due may be leaving.
		givesUpAll := !m.hasStepDue() || m.isEager()
		p.SetAwaited(givesUpAll || !m.owned.Includes(tp.Topic, tp.Index))
		return
	}
	if change.Polled && p.Awaited() && !m.config.BlockRebalance {
		s.stillConsuming = true
	}
	holdsUpStall := p.Awaited() || m.config.BlockRebalance || p.QueuedBeforeStall()
	if change.Advanced && holdsUpStall {
		s.advancedAt = now
	}
}

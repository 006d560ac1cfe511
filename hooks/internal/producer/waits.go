package producer

import (
	"iter"
	"time"

	"example.com/kmon/hooks/internal/failure"
	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
	"example.com/kmon/internal/wire"
)

// A wait is unacknowledged work whose topic is known.
type wait struct {
	topic     string
	partition int32 // failure.NoPartition if the topic has none to send to
	broker    int32
	cause     string // never empty
	since     time.Time
	graceFrom time.Time // since, moved on by lingering and throttling
}

// waits yields the partitions with a batch that was sent and not settled. If
// records are being left behind in the buffer, it also yields the places that
// they could not have been sent to, since those leave no trace on the wire.
func (p *Producer) waits(now time.Time) iter.Seq[wait] {
	return func(yield func(wait) bool) {
		for t := range p.topology.All() {
			if !p.yieldTopicWaits(t, now, yield) {
				return
			}
		}
	}
}

func (p *Producer) anyWait(now time.Time) bool {
	for range p.waits(now) {
		return true
	}
	return false
}

// yieldTopicWaits reports whether yield wants more.
func (p *Producer) yieldTopicWaits(t *topology.Topic, now time.Time, yield func(wait) bool) bool {
	hasBacklog := !p.buffer.backlogSince.IsZero() && !p.config.ManualFlushing
	state := p.topics.Get(t)
	if state == nil || !state.produced {
		if !hasBacklog {
			return true
		}
		w, found := p.unusedTopicWait(t, now)
		return !found || yield(w)
	}
	for i := range t.Partitions {
		index := int32(i)
		part := state.partitions.Get(index)
		if p.awaitsAck(part) {
			if !yield(p.sentWait(t, index, part, now)) {
				return false
			}
		} else if hasBacklog {
			if w, found := p.unsentWait(t, index, part, now); found && !yield(w) {
				return false
			}
		}
	}
	return true
}

// unusedTopicWait is for a topic that nothing has been sent to. franz-go keeps
// asking about such a topic while records wait for it.
func (p *Producer) unusedTopicWait(t *topology.Topic, now time.Time) (_ wait, found bool) {
	if p.topology.Subscription.MayInclude(t) {
		return wait{}, false
	}
	cause, since := t.UnusableCause(now)
	if cause == "" {
		return wait{}, false
	}
	return p.backlogWait(wait{topic: t.Name, partition: failure.NoPartition, broker: wire.NoBroker, cause: cause, since: since}), true
}

// unsentWait is for a partition with no batch in flight. Its state may be nil.
func (p *Producer) unsentWait(t *topology.Topic, index int32, part *partition, now time.Time) (_ wait, found bool) {
	cause, since := p.topology.PartitionCause(t, index, now)
	if cause == "" {
		return wait{}, false
	}
	if part != nil {
		since = timing.Latest(since, part.ackedAt)
	}
	return p.backlogWait(wait{topic: t.Name, partition: index, broker: t.Partitions[index].LastLeader, cause: cause, since: since}), true
}

// backlogWait makes a wait start no earlier than records were left behind.
func (p *Producer) backlogWait(w wait) wait {
	w.since = timing.Latest(w.since, p.buffer.backlogSince)
	w.graceFrom = w.since.Add(p.config.Linger)
	return w
}

func (p *Producer) sentWait(t *topology.Topic, index int32, part *partition, now time.Time) wait {
	w := wait{topic: t.Name, partition: index, broker: part.broker, cause: part.cause, since: part.pendingSince, graceFrom: part.pendingSince}
	if last := p.network.LastProduceFailure(part.broker); last.At.After(timing.Latest(part.failedAt, part.pendingSince)) {
		w.cause = last.Cause
	}
	if part.inFlight == 0 {
		if cause, _ := p.topology.PartitionCause(t, index, now); cause != "" {
			w.cause = cause
			w.broker = t.Partitions[index].LastLeader
		}
	}
	if w.cause != "" || part.inFlight == 0 {
		w.graceFrom = w.since.Add(p.config.Linger) // franz-go lingers again before a retry
	}
	if w.cause == "" {
		w.cause = causes.NoResponse
		w.graceFrom = timing.Latest(w.graceFrom, p.network.ThrottledUntil(part.broker))
	}
	return w
}

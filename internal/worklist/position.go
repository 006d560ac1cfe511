package worklist

import "time"

// This file follows the client's own position. The application learns of a rebalance or a
// seek only from a later poll, and until then it goes on adding the records of an earlier
// one. Committing those could pass records that are about to be delivered again.

// A position is what is known of where the client is in one partition.
type position struct {
	arrivedTo int64 // follows the highest record that a Fetch has brought; 0 if none has been seen to
	start     int64 // where the present ownership began to read, or anywhere lower that it has been
	startSeen bool  // the wire has shown start and all since, so that a lower record is of an earlier ownership

	// regained is set from a new ownership until its first records arrive. Any job until then is of an earlier one.
	regained bool

	// rewinding is set while the client has gone back to rewoundTo, and the added records have yet
	// to. Any that continue the earlier ones may have been polled before, up to rewoundFrom.
	rewinding   bool
	rewoundTo   int64
	rewoundFrom int64
}

// Gained takes a partition whose committed offset the member has fetched, in order to start on it.
func (l *List) Gained(topic string, index int32, now time.Duration) {
	p := l.partitions[partitionID{topic, index}]
	if p == nil || p.arrivedTo == 0 {
		return
	}
	l.forget(p, now)
	p.regained = true
}

// GainedSome takes the hooks' word that the member has fetched committed offsets. They do not say which.
func (l *List) GainedSome() { l.beforeGain = l.totals.added.Load() }

// Arrived takes a Fetch answer that has the offsets in [from, to), before a poll can return them.
func (l *List) Arrived(topic string, index int32, from, to int64, now time.Duration) {
	p := l.partition(topic, index)
	if p.regained {
		l.forget(p, now)
		p.regained = false
		p.start = from
		p.startSeen = true
	}
	if from < p.end.Offset {
		p.rewind(from)
	}
	if from < p.committed {
		p.committed = 0 // the application has chosen to read again what it had committed
	}
	p.start = min(p.start, from)
	p.arrivedTo = max(p.arrivedTo, to)
}

// Missed takes a message that could not be followed. It may have had the first records of a
// regained partition, whose jobs a later answer must not then make void.
func (l *List) Missed() {
	for _, p := range l.partitions {
		p.regained = false
		p.startSeen = false
	}
}

func (p *position) comesAgain(offset int64) bool { return p.rewinding && offset >= p.rewoundTo }

func (p *partition) rewind(to int64) {
	if p.rewinding {
		p.rewoundTo = min(p.rewoundTo, to)
		return
	}
	p.rewinding = true
	p.rewoundTo = to
	p.rewoundFrom = max(p.arrivedTo, p.end.Offset)
	p.version++
}

// forget discards all the jobs, which were of an earlier ownership.
func (l *List) forget(p *partition, now time.Duration) {
	for p.newest != nil {
		l.discard(p, p.newest, now)
	}
	p.hasAdded = false
	p.rewinding = false
	p.repeated = nil
	p.committed = 0
	p.version++
}

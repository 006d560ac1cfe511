package fetcher

import (
	"slices"
	"time"

	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/timing"
)

// This file tells why a client gets the same records again and again. Either the
// application goes back to them, or franz-go cannot decode them. Both look the same on
// the wire, and only franz-go's hook for each decoded batch tells them apart.

const (
	// leastRereads is more than a pause, a rebalance or a new leader would cause.
	leastRereads = 3
	// longestGapInGraces is how many grace periods may lie between two rereads of one run.
	longestGapInGraces = 10
)

// rereads is a run of answers that began at one offset, whose record had arrived before.
type rereads struct {
	offset int64
	count  int
	since  time.Time     // when the record was first fetched
	last   time.Time     // the latest answer
	gap    time.Duration // between the last two

	watched   bool // decoded is kept for the latest answer
	decoded   bool // franz-go has decoded some of that answer
	undecoded int  // watched answers in a row, before the latest, of which it decoded nothing
	// failedToDecompress is set when franz-go has said so. After a batch that is over
	// its limit it never fetches the partition again, so there may be no second answer.
	failedToDecompress bool
	drained            bool // the answer with that batch has been polled
}

// WatchesDecodes reports whether BatchDecoded needs to be called. It needs no lock.
func (f *Fetcher) WatchesDecodes() bool { return f.watchesDecodes.Load() }

// BatchDecoded takes a batch in which franz-go has found records.
func (f *Fetcher) BatchDecoded(topic string, index int32) {
	if p := f.findByName(topic, index); p != nil && p.rereads != nil {
		p.rereads.decoded = true
		p.rereads.forgetFailures()
	}
}

// BatchNotDecompressed takes a compressed batch of which franz-go could read nothing.
func (f *Fetcher) BatchNotDecompressed(topic string, index int32, now time.Time) {
	p := f.findByName(topic, index)
	if p == nil || p.position == position.Unknown {
		return
	}
	if p.rereads == nil || !p.rereads.watched {
		p.rereads = &rereads{offset: p.position, since: now, last: now}
	}
	// If batches before this one were decoded, it is not yet the one at the position.
	if !p.rereads.decoded {
		p.rereads.failedToDecompress = true
		f.watchDecodes(p.rereads)
	}
}

func (f *Fetcher) findByName(topic string, index int32) *partition {
	t := f.topology.Lookup(topic, topology.ID{})
	if t == nil {
		return nil
	}
	return f.find(t, index)
}

func (f *Fetcher) watchDecodes(r *rereads) {
	r.watched = true
	f.watchesDecodes.Store(true)
}

// reread takes an answer whose first record has arrived before.
func (f *Fetcher) reread(p *partition, now time.Time) {
	if p.position == position.Unknown { // a share group has no position
		return
	}
	r := p.rereads
	if r == nil {
		r = new(rereads)
		p.rereads = r
	}
	if r.offset != p.position || now.Sub(r.last) > f.longestGap() {
		*r = rereads{offset: p.position, count: 1, since: p.arrivedAt, last: now}
		return
	}
	r.count++
	r.gap = now.Sub(r.last)
	if r.count == 2 && !r.failedToDecompress {
		// The record may have waited in the buffer for long before its first attempt.
		r.since = timing.Latest(r.since, r.last.Add(-r.gap))
	}
	r.last = now
	if r.watched && !r.decoded {
		r.undecoded++
	}
	r.decoded = false
	f.watchDecodes(r)
}

func (f *Fetcher) longestGap() time.Duration { return longestGapInGraces * f.config.Grace }

// asked takes the offset of a Fetch. Any other offset shows that the client has got past its failure.
func (r *rereads) asked(offset int64) {
	if offset == r.offset {
		return
	}
	r.watched = false
	r.forgetFailures()
}

func (r *rereads) forgetFailures() {
	if r.undecodable() {
		r.count = 0 // those rereads were not the application's
	}
	r.undecoded = 0
	r.failedToDecompress = false
	r.drained = false
}

// undecodable may be asked of nil. One answer that was not decoded proves nothing, since
// a rebalance can drop it first.
func (r *rereads) undecodable() bool { return r != nil && (r.failedToDecompress || r.undecoded >= 2) }

// failsAtPosition is like undecodable, but also rules out that good records wait in the
// buffer ahead of the bad batch.
func (r *rereads) failsAtPosition() bool {
	return r.undecodable() && (r.drained || r.undecoded > 0)
}

// goesOn allows for a back-off that doubles.
func (r *rereads) goesOn(grace time.Duration, now time.Time) bool {
	return r.count >= leastRereads && now.Sub(r.last) <= max(grace, r.gap*5/2)
}

func (f *Fetcher) advanceRereads(t *topology.Topic, p *partition, now time.Time) {
	r := p.rereads
	if r == nil {
		return
	}
	if r.failedToDecompress && !r.drained && f.wasPolled(p, now) {
		r.drained = true
		p.undelivered = 0
	}
	if r.undecodable() {
		// No request shows that the application has dropped a topic which is no longer fetched.
		if !slices.Contains(f.topology.Subscription.Current(), t.Key) {
			p.rereads = nil
		}
		return
	}
	// Each change of the assignment drops the buffer, and its records are fetched again.
	dueToRebalance := f.reassigned && r.count < leastRereads
	if dueToRebalance || now.Sub(r.last) > f.longestGap() {
		p.rereads = nil
	}
}

// wasPolled reports whether the partition's last answer has left the buffer without any
// of its records being returned. If some had been, a Fetch would have asked for the next.
func (f *Fetcher) wasPolled(p *partition, now time.Time) bool {
	settled := p.arrivedAt.Add(2 * f.config.Period)
	if !now.After(settled) || p.taken > p.position {
		return false
	}
	return f.progress.Buffered() == 0 || p.broker.askedAt.After(settled)
}

// rereadOf returns nil unless the client is stuck on the same records.
func (f *Fetcher) rereadOf(p *partition, now time.Time) *position.Reread {
	r := p.rereads
	if r == nil {
		return nil
	}
	if !r.failsAtPosition() && !r.goesOn(f.config.Grace, now) {
		return nil
	}
	return &position.Reread{Offset: r.offset, Since: r.since, Last: r.last, Undecodable: r.failsAtPosition()}
}

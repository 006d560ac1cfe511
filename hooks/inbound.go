package hooks

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/wire"
)

// An inbound is the state of fetching one partition. Offsets that are not known
// are position.Unknown.
type inbound struct {
	tenure int32 // tells it from the partition's earlier inbounds

	broker  *broker // last asked; nil before the first Fetch
	session int     // of that broker; 0 once the partition has left it
	answers int     // of that broker, when the partition was last asked for or failed
	errors  *streak // nil while it has none

	// Records below position have been handed to the application. Of those in
	// arrived, the last answer, undelivered may not have been.
	position    int64
	arrived     wire.Stamps
	arrivedFrom int64 // the offset that was asked for
	arrivedTo   int64 // the offset after its last batch
	taken       int64 // how far into it the application is known to have got
	arrival     int   // its place among all of the client's
	arrivedAt   time.Time
	undelivered int64

	handover handover

	committed   int64
	commitKnown bool

	start, end int64
	boundsAt   time.Time
	fetchedAt  time.Time

	outOfRange         int64 // the offset that was refused, until the next good answer
	skipped, skippedTo int64
}

// inbound returns nil for a partition that cannot be followed.
func (c *client) inbound(t *topic, index int32) *inbound {
	p := t.find(index)
	if p == nil {
		return nil
	}
	if p.in == nil {
		const unknown = position.Unknown
		c.tenures++
		p.in = &inbound{tenure: c.tenures, position: unknown, committed: unknown, start: unknown, end: unknown, outOfRange: unknown}
	}
	return p.in
}

// askedFor reports whether a Fetch or a ListOffsets for the partition has been seen.
func (in *inbound) askedFor() bool { return in.broker != nil || in.position >= 0 || in.errors.open() }

// inSession reports whether each Fetch to its broker covers the partition. In a
// fetch session both sides leave out the partitions that have not changed.
func (in *inbound) inSession() bool { return in.session != 0 && in.session == in.broker.session }

// covered reports whether the broker's last answer speaks for the partition.
func (in *inbound) covered() bool { return in.inSession() && in.broker.answers > in.answers }

// catchUp applies the requests and answers that left the partition out. Doing so
// on demand keeps a fetch's cost to the partitions that it lists.
func (in *inbound) catchUp() {
	if in.inSession() {
		in.fetchedAt = latest(in.fetchedAt, in.broker.askedAt, in.broker.fetchedAt)
		in.catchUpOnAnswers()
	}
}

func (in *inbound) catchUpOnAnswers() {
	if in.covered() {
		in.errors = nil
		if !in.boundsAt.IsZero() {
			in.boundsAt = in.broker.fetchedAt
		}
	}
}

func (in *inbound) fail(code int16, sentAt, now time.Time) {
	in.catchUp()
	if in.errors == nil {
		in.errors = new(streak)
	}
	in.errors.fail(causes.OfCode(code), sentAt, now, recent)
}

// deliver moves the position to offset, and returns how many records that
// handed over. Offsets have gaps, so it is at most the number that arrived.
func (in *inbound) deliver(offset int64) int64 {
	n := min(max(offset-in.position, 0), in.undelivered)
	in.position = offset
	in.undelivered -= n
	return n
}

func (in *inbound) answered(p *wire.Partition, readCommitted bool, now time.Time) {
	if p.Err != 0 {
		in.fail(p.Err, now, now)
		in.answers = in.broker.answers + 1
		// An offset that the application merely guessed at was never there to lose.
		if p.Err == kerr.OffsetOutOfRange.Code && in.outOfRange < 0 && (in.committed >= 0 || !in.boundsAt.IsZero()) {
			in.outOfRange = in.position
		}
		return
	}
	in.errors = nil
	if in.outOfRange >= 0 {
		if resumed := min(in.position, p.LogStart); resumed > in.outOfRange {
			in.skipped = in.skipped + resumed - in.outOfRange
			in.skippedTo = resumed
		}
		in.outOfRange = position.Unknown
	}

	end := p.HighWatermark
	if readCommitted && p.LastStable >= 0 {
		end = p.LastStable
	}
	if end >= 0 {
		in.start = max(p.LogStart, position.Unknown)
		in.end = end
		in.boundsAt = now
	}
	if p.Batches.Count > 0 {
		in.arrived.Marks = append(in.arrived.Marks[:0], p.Batches.Marks...) // p's are reused
		in.arrived.Last = p.Batches.Last
		in.arrivedAt = now
		in.taken = in.position
		in.arrivedFrom = in.position
		in.arrivedTo = p.Batches.Next
		// The first batch may begin before the offset that was asked for.
		in.undelivered = max(min(p.Batches.Records, p.Batches.Last.Offset+1-in.position), 0)
	}
}

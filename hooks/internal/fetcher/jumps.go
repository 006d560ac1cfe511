package fetcher

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/wire"
)

// This file explains why a position has jumped. franz-go tells only the application, in
// the result of a poll. On the wire, something first puts the position in doubt, and the
// next good answer shows where the client went and what the log now holds.

const (
	jumpTTL  = 5 * time.Minute
	maxJumps = 1000
)

// A Jump has the fields of hooks.Jump, to which it converts.
type Jump struct {
	Topic     string
	Partition int32
	From      int64
	To        int64
	Cause     string
	Truncated bool
	At        time.Time
}

// An origin says where a position came from.
type origin uint8

const (
	chosen     origin = iota // by a seek, a start offset or the reset policy
	listed                   // by the first ListOffsets, for a partition with no commit
	fromCommit               // it is the group's commit
	confirmed                // a broker has served it
)

// A doubt is a reason to expect that the client will not go on from an offset.
type doubt struct {
	kind   doubtKind
	from   int64
	origin origin // of from
	// offsetsListed is set once the client has asked for the log's bounds, as franz-go does before it resets.
	offsetsListed bool
	// epochEnd is where the new leader's log parts from the one that the client has read.
	epochEnd int64
}

type doubtKind uint8

const (
	outOfRange doubtKind = iota
	epochEnded
	epochUnknown
	noCommit
	topicRecreated
	reported // the jump is known already
)

// An earlierOwnership is what still matters of the last time that the member had a partition.
type earlierOwnership struct {
	committed int64
	readTo    int64
}

func (p *partition) asEarlierOwnership() *earlierOwnership {
	if p.origin != confirmed && p.earlier != nil {
		return p.earlier
	}
	return &earlierOwnership{committed: p.committed, readTo: p.position}
}

func (p *partition) doubtOutOfRange() {
	d := p.doubt
	switch {
	case d != nil && d.kind == outOfRange:
	case d != nil && d.kind == topicRecreated && d.from == p.position:
		d.kind = outOfRange
	default:
		p.doubt = &doubt{kind: outOfRange, from: p.position, origin: p.origin}
	}
}

// doubtAfterRecreation matters where a Fetch names its topics, and so goes on in the new log.
func (p *partition) doubtAfterRecreation() *doubt {
	if p.doubt != nil && p.doubt.kind == outOfRange {
		return p.doubt
	}
	return &doubt{kind: topicRecreated, from: p.position, origin: p.origin}
}

// doubtLostCommit is called when the coordinator has said what is committed.
func (p *partition) doubtLostCommit() {
	if p.earlier != nil && p.committed == position.Unknown {
		p.doubt = &doubt{kind: noCommit}
	}
}

// explainPosition takes the first good answer at a position that was new or in doubt.
func (f *Fetcher) explainPosition(t *topology.Topic, p *partition, a *wire.Partition, now time.Time) {
	jump := Jump{Topic: t.Name, Partition: a.Index, To: p.position, At: now}
	d := p.doubt
	switch {
	case d == nil:
		// franz-go may bring a commit into range without ever asking for it.
		if f.startedBelowImpossibleCommit(p, a) {
			jump.From = p.committed
			jump.Cause = causes.CommitPastEnd
		}
	case d.kind == outOfRange, d.kind == epochUnknown:
		if d.from < a.LogStart {
			p.countSkipped(d, a)
		}
		jump.From = d.from
		jump.Cause, jump.Truncated = p.explainOutOfRange(d, a)
	case d.kind == epochEnded && p.position == d.epochEnd:
		jump.From = d.from
		jump.Cause = causes.LogDiverged
		jump.Truncated = true
	case d.kind == topicRecreated && d.origin == confirmed && p.position == d.from:
		jump.From = max(a.LogStart, 0)
		jump.Cause = causes.TopicRecreated
	case d.kind == noCommit:
		jump.From, jump.Cause = f.explainStartWithoutCommit(p, a)
	}
	p.doubt = nil
	p.earlier = nil
	if jump.Cause != "" && jump.From != jump.To {
		f.addJump(jump)
	}
}

func (f *Fetcher) startedBelowImpossibleCommit(p *partition, a *wire.Partition) bool {
	firstAnswer := p.boundsAt.IsZero() && a.HighWatermark >= 0
	return firstAnswer && p.committed > a.HighWatermark && !f.config.OffsetCallbacks
}

// explainOutOfRange returns no cause for a jump that retention or the application accounts for.
func (p *partition) explainOutOfRange(d *doubt, a *wire.Partition) (cause string, truncated bool) {
	wentOnInBuffer := d.from <= p.position && p.position <= p.arrivedTo
	switch {
	case d.origin == chosen, d.origin == listed: // an offset that the application merely guessed at was never there to lose
		return "", false
	case d.from < a.LogStart && p.position > a.LogStart && d.offsetsListed:
		return causes.ResetPolicy, false
	case d.from < a.LogStart, wentOnInBuffer, a.LogStart < 0 && d.from < p.position:
		return "", false
	case d.origin == fromCommit:
		return causes.CommitPastEnd, false
	case d.kind == epochUnknown && d.from <= a.HighWatermark:
		// Only a log that is now too short proves that records were lost.
		return causes.UnknownEpoch, false
	default:
		return kerr.OffsetOutOfRange.Message, true
	}
}

// countSkipped counts the offsets that retention has taken before they were read.
func (p *partition) countSkipped(d *doubt, a *wire.Partition) {
	guessed := p.committed < 0 && p.boundsAt.IsZero()
	from := d.from
	if p.earlier != nil {
		from = max(from, p.earlier.readTo)
	}
	resumed := min(p.position, a.LogStart)
	// A commit points at the marker that ends the last transaction, and no record is lost with that.
	mayHaveTransactions := a.Batches.Count == 0 || a.Batches.Transactional
	mayBeMarker := mayHaveTransactions && d.origin == fromCommit && resumed == from+1
	if guessed || mayBeMarker || resumed <= from {
		return
	}
	p.skipped = &position.Skipped{Count: p.skipped.OrZero().Count + resumed - from, To: resumed}
}

// explainStartWithoutCommit takes a partition that the member has got back. It returns no cause
// if the member starts where it had stopped, or at a log start that retention has moved on.
func (f *Fetcher) explainStartWithoutCommit(p *partition, a *wire.Partition) (from int64, cause string) {
	earlier := p.earlier
	byPolicy := p.origin == listed
	skipped := p.position > max(earlier.readTo, a.LogStart)
	switch {
	case earlier.committed >= 0:
		resumed := earlier.committed <= p.position && !skipped
		if resumed || !byPolicy && f.config.OffsetCallbacks {
			return 0, ""
		}
		return earlier.committed, causes.CommitLost
	case byPolicy && skipped && earlier.readTo >= 0:
		// Whoever had the partition in between would have committed any record that it read.
		if f.config.Autocommits {
			return earlier.readTo, causes.NoCommit
		}
	}
	return 0, ""
}

// addJump drops a jump past the limit, since the findings already name many partitions by then.
func (f *Fetcher) addJump(jump Jump) {
	if len(f.jumps) < maxJumps {
		f.jumps = append(f.jumps, jump)
	}
}

func (f *Fetcher) forgetOldJumps(now time.Time) {
	f.jumps = slices.DeleteFunc(f.jumps, func(j Jump) bool { return now.Sub(j.At) > jumpTTL })
}

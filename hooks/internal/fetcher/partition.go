package fetcher

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/hooks/internal/progress"
	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
	"example.com/kmon/internal/wire"
)

// A partition is the state of fetching one partition, for as long as the client
// owns it without a break. Offsets that are not known are position.Unknown.
type partition struct {
	serial int32 // tells it from the partition's earlier states
	// readReplica is the follower to which the leader has sent the client. It is
	// wire.NoBroker once another broker is asked.
	readReplica int32
	// epoch is that of the last batch that arrived or, before any has, of the commit. It is negative if unknown.
	epoch int32

	// These stand beside the other small fields, since a client may have very many partitions.
	commitKnown  bool   // the coordinator has said what is committed, which may be nothing
	hasCommitted bool   // this client has changed the commit since startedAt was set
	origin       origin // of the position

	broker  *broker        // that was last asked for it; nil before the first Fetch
	session int            // of that broker; 0 once the partition has left it
	answers int            // of that broker, when the partition was last asked for or failed
	errors  *timing.Streak // nil while it has none

	position  int64 // the records below it have been handed to the application
	startedAt int64 // the first position, or the first after the last jump

	// These describe the last answer that had records.
	arrived     wire.Stamps
	arrivedFrom int64 // the offset that was asked for
	arrivedTo   int64 // the offset after its last batch
	taken       int64 // how far into it the application is known to have got
	arrival     int   // its place among all of the client's
	arrivedAt   time.Time
	undelivered int64 // its records that may not have been handed over
	tally       tally

	progress progress.Partition

	committed int64

	logStart      int64
	readableEnd   int64 // the last stable offset under read_committed, else the high watermark
	highWatermark int64
	boundsAt      time.Time // when those three last held; zero until they are known
	pausedAt      int64     // when a direct consumer was last seen to have it paused, in Unix nanoseconds
	fetchedAt     time.Time // when a Fetch last covered it

	// These are nil for most partitions.
	rereads    *rereads
	doubt      *doubt            // until the next good answer
	earlier    *earlierOwnership // until the first good answer
	skipped    *position.Skipped
	timestamps *timestamps // only under Config.KeepsTimestamps
}

// find returns nil for a partition that has no state.
func (f *Fetcher) find(t *topology.Topic, index int32) *partition {
	state := f.topics.Get(t)
	if state == nil {
		return nil
	}
	return state.partitions.Get(index)
}

// findOrAdd returns nil for a partition that cannot be followed.
func (f *Fetcher) findOrAdd(t *topology.Topic, state *topic, index int32) *partition {
	if known := state.partitions.Get(index); known != nil {
		return known
	}
	return f.add(t, state, index)
}

func (f *Fetcher) add(t *topology.Topic, state *topic, index int32) *partition {
	if !t.Has(index) {
		return nil
	}
	f.created++
	added := &partition{
		serial:        f.created,
		position:      position.Unknown,
		committed:     position.Unknown,
		logStart:      position.Unknown,
		readableEnd:   position.Unknown,
		highWatermark: position.Unknown,
		startedAt:     position.Unknown,
		epoch:         -1,
		readReplica:   wire.NoBroker,
	}
	state.partitions.Set(t, index, added)
	return added
}

// inSession reports whether each Fetch to its broker covers the partition. In a
// fetch session both sides leave out the partitions that have not changed.
func (p *partition) inSession() bool { return p.session != 0 && p.session == p.broker.session }

// coveredByAnswer reports whether the broker's last answer speaks for the partition.
func (p *partition) coveredByAnswer() bool { return p.inSession() && p.broker.answers > p.answers }

// catchUp applies the requests and answers that left the partition out.
func (p *partition) catchUp() {
	if p.inSession() {
		p.fetchedAt = timing.Latest(p.fetchedAt, p.broker.askedAt, p.broker.answeredAt)
		p.catchUpOnAnswers()
	}
}

func (p *partition) catchUpOnAnswers() {
	if !p.coveredByAnswer() {
		return
	}
	p.errors = nil
	if !p.boundsAt.IsZero() {
		p.boundsAt = p.broker.answeredAt
	}
}

func (p *partition) fail(code int16, sentAt, now time.Time) {
	p.catchUp()
	if p.errors == nil {
		p.errors = new(timing.Streak)
	}
	p.errors.Fail(causes.OfCode(code), sentAt, now, timing.FailureTTL)
}

// updateProgress takes the offset of a Fetch, before the position moves to it.
func (p *partition) updateProgress(offset int64) {
	switch {
	case p.broker == nil:
		p.startAt(offset)
	case offset == p.position:
		// Nothing was handed over.
	case offset < p.position, offset > p.arrivedTo:
		p.startAt(offset) // a seek or a reset
	case p.undelivered > 0:
		p.progress.AnswerTaken(min(offset, p.arrived.Last.Offset+1))
	}
}

func (p *partition) startAt(offset int64) {
	p.progress.StartAt(offset)
	p.startedAt = offset
	p.hasCommitted = false
	p.timestamps = nil
	switch {
	case p.broker == nil && offset == p.committed:
		p.origin = fromCommit
	case p.broker == nil && offset == p.position:
		p.origin = listed
	default:
		p.origin = chosen
	}
}

// fromFollower reports whether the partition is fetched from a broker other than its leader.
func (p *partition) fromFollower() bool { return p.broker != nil && p.broker.id == p.readReplica }

func (p *partition) refused(code int16, now time.Time) {
	p.fail(code, now, now)
	p.answers = p.broker.answers + 1 // this answer must not clear its own error
	// A follower's refusal only sends the client back to the leader.
	if code == kerr.OffsetOutOfRange.Code && !p.fromFollower() {
		p.doubtOutOfRange()
	}
}

// answered takes an answer without an error, and how many of its records are for the application.
func (p *partition) answered(a *wire.Partition, records int64, readCommitted bool, now time.Time) {
	p.errors = nil
	p.origin = confirmed
	if !p.fromFollower() {
		p.readReplica = a.ReadReplica
	}
	end := a.HighWatermark
	if readCommitted && a.LastStable >= 0 {
		end = a.LastStable
	}
	if end >= 0 {
		p.logStart = max(a.LogStart, position.Unknown)
		p.readableEnd = end
		p.highWatermark = a.HighWatermark
		p.boundsAt = now
	}
	if a.Batches.Count > 0 {
		p.arrived.Marks = append(p.arrived.Marks[:0], a.Batches.Marks...) // the answer's are reused
		p.arrived.Last = a.Batches.Last
		p.epoch = a.Batches.LastEpoch
		p.arrivedAt = now
		p.taken = p.position
		p.arrivedFrom = p.position
		p.arrivedTo = a.Batches.Next
		p.undelivered = records
		p.tally = tally{records: records, session: p.broker.session}
	}
}

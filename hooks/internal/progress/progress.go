// Package progress is the state machine of the application's side of consuming:
// its polls, and how far its marks and commits show it to have got.
//
// franz-go has a hook for the start of a poll but none for its end, a mark or a
// finished record, so most of this is sampled once a period. Only samples change
// it, and so it has no Advance.
package progress

import (
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/timing"
)

// Offsets are a group member's, by topic and partition, as franz-go gives them.
type Offsets = map[string]map[int32]kgo.EpochOffset

// Config is what a Progress must know of its client.
type Config struct {
	Grace  time.Duration
	Period time.Duration // between two samples

	CommitsMarks   bool // kgo.AutoCommitMarks
	GreedyCommits  bool // kgo.GreedyAutoCommit
	BlockRebalance bool // kgo.BlockRebalanceOnPoll
}

// A Progress is the state of one client's application. The caller serializes all
// calls but those to PollStarted, Polls and TakePollSample.
type Progress struct {
	polls atomic.Int64 // that have started
	// pollFoundRecords is set if records were buffered when the last poll started, so that it returned at once.
	pollFoundRecords atomic.Bool
	// wantsPollSample is set at most once a period, and cleared by the next poll.
	wantsPollSample atomic.Bool

	config Config

	sampledAt time.Time // when the buffer was last sampled, or the client was built
	seenPolls int64     // polls at sampledAt
	buffered  int64     // records that waited for a poll at sampledAt
	polledAt  time.Time // the sample that found the last poll; zero before the first

	// The application is known to be outside a poll when the count stands still
	// although records are buffered. Both times are zero while none are.
	workingSince time.Time // the first such sample since the last poll
	overdueSince time.Time // the same, but a mark or a commit starts it anew
	longestWork  time.Duration

	// Records that arrive during a poll end it. So if they have left the buffer and no
	// other poll has started, the application has been outside a poll ever since.
	arrivedAt      time.Time // when records last arrived
	pollsAtArrival int64
	awaySince      time.Time // when the last poll returned; zero unless that is known
	progressedAt   time.Time // the sample before the last mark or commit

	markSum     int64        // the sum of the marked offsets, when last sampled
	lastCommits CommitSample // only taken where the wire does not show commits
	// marksUnseenUntil is how long the latest poll may still be marking records of
	// partitions that the member has given up.
	marksUnseenUntil time.Time

	work work
}

// New returns the state of an application that has not polled yet.
func New(config Config, now time.Time) *Progress { return &Progress{config: config, sampledAt: now} }

// PollStarted reads no clock, since an application may poll once per record. It needs no lock.
func (p *Progress) PollStarted(foundRecords bool) {
	if p.pollFoundRecords.Load() != foundRecords {
		p.pollFoundRecords.Store(foundRecords)
	}
	p.polls.Add(1)
}

// Polls returns how many polls have started. It needs no lock.
func (p *Progress) Polls() int64 { return p.polls.Load() }

// BufferSampled takes the number of fetched records that wait for a poll.
func (p *Progress) BufferSampled(buffered int64, now time.Time) {
	p.sampledAt = now
	if polls := p.Polls(); polls != p.seenPolls {
		p.seenPolls = polls
		p.polledAt = now
		p.workingSince = time.Time{}
		p.marksUnseenUntil = time.Time{}
		p.awaySince = time.Time{}
		timing.HoldSince(&p.awaySince, p.pollFoundRecords.Load(), now)
		p.overdueSince = time.Time{}
	}
	tookArrival := buffered == 0 && p.seenPolls > 0 && p.seenPolls == p.pollsAtArrival
	if tookArrival {
		p.awaySince = timing.Latest(p.awaySince, p.arrivedAt)
	}
	p.buffered = buffered
	timing.HoldSince(&p.overdueSince, buffered > 0, now)
	timing.HoldSince(&p.workingSince, buffered > 0 && p.seenPolls > 0, now)
	if !p.workingSince.IsZero() {
		p.longestWork = max(p.longestWork, now.Sub(p.workingSince))
	}
}

// Progressed takes a sign that the application is at work.
func (p *Progress) Progressed() {
	p.overdueSince = time.Time{}
	p.progressedAt = p.sampledAt
}

// RecordsArrived takes a Fetch answer with records for the application.
func (p *Progress) RecordsArrived(now time.Time) {
	p.arrivedAt = now
	p.pollsAtArrival = p.Polls()
}

// MarksSampled looks for progress within the records of one long poll.
func (p *Progress) MarksSampled(marked Offsets) {
	var sum int64
	for _, partitions := range marked {
		for _, mark := range partitions {
			sum += mark.Offset
		}
	}
	if sum != p.markSum && sum != 0 {
		p.Progressed()
	}
	p.markSum = sum
}

// Resumed keeps a time in which the process did not run from counting against the application.
func (p *Progress) Resumed(suspended time.Duration, now time.Time) {
	if !p.overdueSince.IsZero() {
		p.overdueSince = p.overdueSince.Add(suspended)
	}
	if !p.workingSince.IsZero() {
		p.workingSince = p.workingSince.Add(suspended)
	}
	p.awaySince = timing.Postponed(p.awaySince, suspended, now)
	p.progressedAt = timing.Postponed(p.progressedAt, suspended, now)
	p.work.changedAt = timing.Postponed(p.work.changedAt, suspended, now)
}

// OverdueFor reports whether records have waited that long with no poll, mark or commit.
func (p *Progress) OverdueFor(d time.Duration, now time.Time) bool {
	return !p.overdueSince.IsZero() && now.Sub(p.overdueSince) >= d
}

// StillOverdue reports whether a poll was overdue at the last sample, and none has started since.
func (p *Progress) StillOverdue() bool { return !p.overdueSince.IsZero() && p.Polls() == p.seenPolls }

// Buffered returns how many records waited for a poll at the last sample.
func (p *Progress) Buffered() int64 { return p.buffered }

// EverPolled reports whether a sample has found a poll.
func (p *Progress) EverPolled() bool { return !p.polledAt.IsZero() }

// A Snapshot describes the application's polls. hooks.Consumer explains its fields.
type Snapshot struct {
	BufferedRecords  int64
	PolledAt         time.Time
	OverdueSince     time.Time
	AwaySince        time.Time
	MarksUnseenUntil time.Time
	LongestWork      time.Duration // the longest that records have waited between two polls
}

// Snapshot changes nothing.
func (p *Progress) Snapshot() Snapshot {
	var awaySince time.Time
	if !p.awaySince.IsZero() {
		awaySince = timing.Latest(p.awaySince, p.progressedAt)
	}
	return Snapshot{
		AwaySince:        awaySince,
		BufferedRecords:  p.buffered,
		PolledAt:         p.polledAt,
		OverdueSince:     p.overdueSince,
		MarksUnseenUntil: p.marksUnseenUntil,
		LongestWork:      p.longestWork,
	}
}

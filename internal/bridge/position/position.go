// Package position carries where consumers are in their partitions, from hooks,
// which sees it on the wire, to lag, which computes the lag from it. They do not import each other.
package position

import (
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Source knows the consumers. *hooks.Tracker is one.
type Source interface{ feed() Feed }

// A Feed is embedded to make a Source, with no method in the public API.
type Feed func() []Consumer

func (f Feed) feed() Feed { return f }

// Read returns the open consumers, sorted by name. It does no I/O.
func Read(s Source) []Consumer { return s.feed()() }

// HasFeed reports whether a Source can be read, which a zero value cannot.
func HasFeed(s Source) bool { return s.feed() != nil }

// A Consumer is a client with offsets: a direct consumer, or a member of a
// group other than a share group.
type Consumer struct {
	Client         *kgo.Client
	Name           string
	Group          string // empty for a direct consumer
	ReadCommitted  bool
	Commits        Commits
	CommitInterval time.Duration // between two commits that franz-go makes by itself
	FetchMaxWait   time.Duration
	MaxTimeLag     time.Duration // 0 if there is no limit
	SetsOwnOffsets bool          // by kgo.AdjustFetchOffsetsFn
	Partitions     []Reading     // sorted
	// Brokers returns the addresses of the brokers that the client knows, the most promising first.
	Brokers func() []string
}

// Commits says how a consumer's options have it report finished work.
type Commits int

const (
	// NoCommits is for a direct consumer, and for a member whose commits cannot be seen.
	NoCommits Commits = iota
	// AutoCommits follow the polls, whether or not the work is done.
	AutoCommits
	// MarkedCommits follow the application's marks.
	MarkedCommits
	// ManualCommits come when the application chooses, in a transaction or not, and may never come.
	ManualCommits
)

// Unknown is an offset that is not known.
const Unknown = -1

// A Reading is the state of one partition that a consumer owns. One is kept for
// each, so its small fields stand together.
type Reading struct {
	Topic   string // as on the wire
	TopicID [16]byte
	Index   int32
	Serial  int32 // changes each time that the client gains the partition anew

	Fetching        bool // a Fetch that covers it is out now, and is not overdue
	Failing         bool
	KeepsFailing    bool // and that is among the client's facts
	Paused          bool
	Buffered        bool // the next Fetch waits for the application to drain the last
	CommitKnown     bool
	OfEarlier       bool // see Written
	AtCommit        bool // Position is the group's commit, and no fetch has confirmed it yet
	StartedAtCommit bool // its first fetch was from the group's commit, which has not changed since
	Unstable        bool // it cannot start, since a transaction holds one of the group's offsets
	FromFollower    bool // the leader has sent the client to a follower, which gave the bounds
	TooLarge        bool // a response of its broker has lately been over the client's limit
	// Held counts the offsets from End to the high watermark, which a transaction holds back.
	Held uint32

	// Position is the next offset that the application will be handed, and the
	// records up to ArrivedTo are safe in the client's buffer.
	Position, ArrivedTo int64
	// Written is the timestamp of the record at Position, if that has arrived.
	// Otherwise it is zero or, if OfEarlier, that of a record before it.
	Written time.Time
	// Committed is Unknown if there is no commit, or if CommitKnown is false.
	Committed int64
	// Floor is the oldest offset that polls have returned and that is neither marked nor
	// committed. If there is none, it is Position.
	Floor int64
	// Finished is the highest mark or commit that this client has made since it gained the
	// partition or last jumped in it. It is Unknown if there is none.
	Finished int64
	// Uncommitted is the oldest record that polls have returned and that is not committed, even
	// if it is marked. It is nil if there is none, or if the consumer has no MaxTimeLag.
	Uncommitted *Record
	// Unfinished is nil unless the application tracks its records, and one of them is not finished.
	Unfinished *Unfinished
	// Reread is nil unless the same records keep being fetched, or cannot be decoded.
	Reread *Reread

	// Start and End, the readable end, are as the broker gave them At.
	Start, End int64
	At         time.Time
	// FetchedAt is when a Fetch last covered the partition; zero if none has.
	FetchedAt time.Time

	// Skipped is nil unless retention has removed offsets before they were fetched. It
	// starts again when Serial changes.
	Skipped *Skipped
}

// Skipped counts offsets, the last of them before To. It is never changed once it is in a Reading.
type Skipped struct{ Count, To int64 }

// OrZero may be asked of nil.
func (s *Skipped) OrZero() Skipped {
	if s == nil {
		return Skipped{}
	}
	return *s
}

// Unfinished describes the tracked record that holds up a partition.
type Unfinished struct {
	Offset int64
	// Written is its timestamp. It is zero if that is unknown, or if the consumer has no MaxTimeLag.
	Written time.Time
	// Finished is what the tracker gives the application to commit.
	Finished int64
	// Since leaves out the time in which the record waited its turn.
	Since time.Time
}

// A Reread describes the records at one offset, which the client does not get past.
type Reread struct {
	Offset int64
	// Since and Last are when they were first and last fetched.
	Since, Last time.Time
	// Undecodable is set if franz-go cannot decode them. Otherwise the application goes back to them.
	Undecodable bool
}

// Held returns a Reading's Held for these bounds, as far as it fits.
func Held(end, highWatermark int64) uint32 {
	return uint32(min(max(highWatermark-end, 0), math.MaxUint32))
}

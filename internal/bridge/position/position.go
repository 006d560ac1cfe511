// Package position carries where consumers are in their partitions, from hooks,
// which sees it on the wire, to lag, which computes the lag from it. They do not import each other.
package position

import (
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
	Client        *kgo.Client
	Name          string
	Group         string // empty for a direct consumer
	ReadCommitted bool
	Partitions    []Reading // sorted
}

// Unknown is an offset that is not known.
const Unknown = -1

// A Reading is the state of one partition that a consumer owns. One is kept for
// each, so its small fields stand together.
type Reading struct {
	Topic   string // as on the wire
	TopicID [16]byte
	Index   int32
	Tenure  int32 // tells it from the earlier times that the client had it

	Fetching    bool // a Fetch that covers it is out now, and is not overdue
	Failing     bool
	Paused      bool
	Buffered    bool // the next Fetch waits for the application to drain the last
	CommitKnown bool
	OfEarlier   bool // see Written

	// Position is the next offset that the application will be handed, and the
	// records up to ArrivedTo are safe in the client's buffer.
	Position, ArrivedTo int64
	// Written is the timestamp of the record at Position, if that has arrived.
	// Otherwise it is zero or, if OfEarlier, that of a record before it.
	Written time.Time
	// Committed is Unknown if there is no commit, or if CommitKnown is false.
	Committed int64

	// Start and End, the readable end, are as the broker gave them At.
	Start, End int64
	At         time.Time
	// FetchedAt is when a Fetch last covered the partition; zero if none has.
	FetchedAt time.Time

	// Skipped counts the offsets that retention removed before they were fetched,
	// the last of them before SkippedTo. It starts again with each Tenure.
	Skipped, SkippedTo int64
}

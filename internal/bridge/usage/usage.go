// Package usage carries how a client is set up and used, from hooks, which sees
// it, to the tuning advice.
package usage

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/options"
)

// A Source knows the clients. *hooks.Tracker is one.
type Source interface{ usage() []Client }

// A Feed is embedded to make a Source, with no method in the public API.
type Feed func() []Client

func (f Feed) usage() []Client { return f() }

// Read returns the open clients, sorted by name. It does no I/O.
func Read(s Source) []Client { return s.usage() }

// A Client is one client's options, and what it has done since it was built.
type Client struct {
	Name string
	options.Settings

	// Topics are those that it has produced to or fetched from, sorted.
	Topics []Topic
	// Produced counts acknowledged batches, and Fetched answers that had records.
	Produced, Fetched Traffic
	// FullFetches counts the answers in which a partition reached its size limit.
	FullFetches int64
	// LongestWork is the longest that records have waited between two polls.
	LongestWork time.Duration
	// ServerSide is true if the broker runs the group, and so sets its timing.
	ServerSide bool
	// BrokerVersions are the newest that the last broker asked would take.
	BrokerVersions map[kmsg.Key]int16
}

// A Topic is a client's use of one topic.
type Topic struct {
	Name     string
	Produced bool
	// LargestRecord is the size on the wire of the largest batch of one record.
	LargestRecord int64
	TooLarge      bool // a record has been refused for its size
}

// Traffic is a number of batches or answers, from the first to the last.
type Traffic struct {
	Count, Records, Bytes int64
	First, Last           time.Time
}

// Add notes some more.
func (t *Traffic) Add(count, records, bytes int64, now time.Time) {
	if t.Count == 0 {
		t.First = now
	}
	t.Count += count
	t.Records += records
	t.Bytes += bytes
	t.Last = now
}

// PerSecond returns the mean rate of Count.
func (t *Traffic) PerSecond() float64 {
	return float64(t.Count) / max(t.Last.Sub(t.First), time.Second).Seconds()
}

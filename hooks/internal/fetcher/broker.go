package fetcher

import (
	"cmp"
	"slices"
	"time"

	"example.com/kmon/hooks/internal/network"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
)

// A broker is the state of fetching from one broker.
type broker struct {
	id       int32
	address  string        // empty until a connection to it has opened
	failures timing.Streak // of whole requests; an answer without a top-level error ends it
	inFlight int
	askedAt  time.Time // when the last Fetch was sent
	// hasBuffered is set if the last answer had records, so that the next Fetch waits for a poll.
	hasBuffered bool
	gaveRecords bool // some answer has had records
	answer      answer
	askedAfter  int64 // the serial number of the latest answer, of any broker, when the last Fetch was sent

	session    int       // counts full fetches, each of which starts a session; 0 before the first
	answers    int       // counts good answers, each of which speaks for the whole session
	answeredAt time.Time // the last of them

	connectedAt time.Time // a connection to it last opened
	tooLargeAt  time.Time // a response was last over the client's limit
}

func (f *Fetcher) broker(id int32) *broker {
	if known := f.brokers.Get(id); known != nil {
		return known
	}
	if f.brokers.Len() >= network.MaxBrokers {
		f.dropForgottenBrokers()
	}
	added := &broker{id: id}
	f.brokers.Add(id, added)
	return added
}

func (f *Fetcher) dropForgottenBrokers() {
	for id, b := range f.brokers.All() {
		if f.network.Remembers(id) {
			continue
		}
		f.closeAnswer(b)
		f.brokers.Delete(id)
		if b.gaveRecords {
			f.listSources()
		}
	}
}

// Connected takes a connection that has opened to a broker other than a seed.
func (f *Fetcher) Connected(id int32, address string, now time.Time) {
	b := f.broker(id)
	b.address = address
	b.connectedAt = now
}

// Addresses returns where to find the brokers that the client has connected to. The leaders
// of its partitions come first, since nothing can be learned without them, and then
// those that were heard from last.
func (f *Fetcher) Addresses(now time.Time) []string {
	var usable []*broker
	for id, b := range f.brokers.All() {
		if b.address != "" && f.network.ConnectFailures(id, now) == nil {
			usable = append(usable, b)
		}
	}
	slices.SortFunc(usable, func(a, b *broker) int { return cmp.Or(b.heardAt().Compare(a.heardAt()), cmp.Compare(a.id, b.id)) })
	isLeader := map[int32]bool{}
	f.AddNeededBrokers(isLeader)
	var leaders, others []string
	for _, b := range usable {
		if isLeader[b.id] {
			leaders = append(leaders, b.address)
		} else {
			others = append(others, b.address)
		}
	}
	return append(leaders, others...)
}

// fail takes a fetch that has failed as a whole. A healthy broker may hold a fetch for as
// long as the client allows. That time counts as failing only if the fetch has timed out,
// or has ended in the same way as the one before.
func (b *broker) fail(cause string, sentAt, now time.Time) {
	previousCause := b.failures.Cause
	b.failures.Fail(cause, sentAt, now, timing.FailureTTL)
	isRepeated := b.failures.Count > 1 && cause == previousCause
	if !isRepeated && cause != causes.NoResponse {
		b.failures.First = timing.Postponed(b.failures.First, now.Sub(sentAt), now)
	}
}

func (b *broker) heardAt() time.Time { return timing.Latest(b.connectedAt, b.answeredAt) }

package fetcher

import (
	"time"

	"example.com/kmon/hooks/internal/network"
	"example.com/kmon/internal/timing"
)

// A broker is the state of fetching from one broker.
type broker struct {
	id       int32
	failures timing.Streak // of whole requests; an answer without a top-level error ends it
	inFlight int
	askedAt  time.Time // when the last Fetch was sent
	// hasBuffered is set if the last answer had records, so that the next Fetch waits for a poll.
	hasBuffered bool

	session    int       // counts full fetches, each of which starts a session; 0 before the first
	answers    int       // counts good answers, each of which speaks for the whole session
	answeredAt time.Time // the last of them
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
	for id := range f.brokers.All() {
		if !f.network.Remembers(id) {
			f.brokers.Delete(id)
		}
	}
}

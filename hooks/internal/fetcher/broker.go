package fetcher

import (
	"maps"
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
	if f.lastBroker == nil || f.lastBroker.id != id {
		f.lastBroker = f.brokers[id]
		if f.lastBroker == nil {
			f.lastBroker = f.addBroker(id)
		}
	}
	return f.lastBroker
}

func (f *Fetcher) addBroker(id int32) *broker {
	if f.brokers == nil {
		f.brokers = map[int32]*broker{}
	}
	if len(f.brokers) >= network.MaxBrokers {
		maps.DeleteFunc(f.brokers, func(id int32, _ *broker) bool { return !f.network.Remembers(id) })
	}
	b := &broker{id: id}
	f.brokers[id] = b
	return b
}

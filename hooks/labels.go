package hooks

import (
	"strconv"
	"sync"

	"example.com/kmon/internal/metrics"
)

// Limits on the series of histograms, which never go away. Some services give
// their brokers new IDs all the time.
const (
	maxBrokerSeries = 32
	maxTopicSeries  = 100
)

// labels decides which of a Tracker's brokers and topics get histogram series of
// their own: the first that are seen. A topic gives up its place once the clients that
// used it have closed, so that the topics of past jobs do not take all. The zero value is ready.
type labels struct {
	mu      sync.Mutex
	brokers map[int32]bool                // at most maxBrokerSeries
	topics  map[string]map[*recorder]bool // at most maxTopicSeries, each with its users
}

// withBroker adds a broker to a series.
func (l *labels) withBroker(s *metrics.Series, id int32) *metrics.Series {
	if id < 0 {
		return s.With(metrics.KeyBroker.String("seed"))
	}
	broker := metrics.KeyBroker.String(strconv.Itoa(int(id)))
	if !l.admitBroker(id) {
		return s.WithOther(broker)
	}
	return s.With(broker)
}

func (l *labels) admitBroker(id int32) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.brokers == nil {
		l.brokers = map[int32]bool{}
	}
	if len(l.brokers) < maxBrokerSeries {
		l.brokers[id] = true
	}
	return l.brokers[id]
}

// timedTopic returns the series of a topic that the client consumes, for a histogram. It needs no lock.
func (r *recorder) timedTopic(name string) *metrics.Series {
	topic := metrics.KeyTopic.String(name)
	if !r.labels.admitTopic(name, r) {
		return r.consumer.WithOther(topic)
	}
	return r.consumer.With(topic)
}

func (l *labels) admitTopic(name string, user *recorder) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.topics[name] == nil && len(l.topics) == maxTopicSeries {
		return false
	}
	// A detached client takes no place, since it would never give that up.
	if user.unqueued.Load() {
		return true
	}
	if l.topics == nil {
		l.topics = map[string]map[*recorder]bool{}
	}
	if l.topics[name] == nil {
		l.topics[name] = map[*recorder]bool{}
	}
	l.topics[name][user] = true
	return true
}

// releaseTopics is for a client that has been detached.
func (l *labels) releaseTopics(user *recorder) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, users := range l.topics {
		delete(users, user)
		if len(users) == 0 {
			delete(l.topics, name)
		}
	}
}

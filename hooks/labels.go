package hooks

import (
	"strconv"
	"sync"

	"example.com/kmon/internal/text"
)

// Limits on the series of histograms, which never go away. Some services give
// their brokers new IDs all the time.
const (
	maxBrokerSeries = 32
	maxTopicSeries  = 100
)

// labels decides which of a Tracker's brokers and topics get histogram series of
// their own: the first that are seen. The zero value is ready.
type labels struct {
	mu      sync.Mutex
	brokers map[string]bool // at most maxBrokerSeries
	topics  map[string]bool // at most maxTopicSeries
}

func (l *labels) broker(id int32) string {
	if id < 0 {
		return "seed"
	}
	return l.admit(&l.brokers, maxBrokerSeries, strconv.Itoa(int(id)))
}

func (l *labels) topic(name string) string { return l.admit(&l.topics, maxTopicSeries, name) }

// admit returns the value if it is among the first so many, and otherwise _OTHER.
func (l *labels) admit(admitted *map[string]bool, limit int, value string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if *admitted == nil {
		*admitted = map[string]bool{}
	}
	if !(*admitted)[value] && len(*admitted) == limit {
		return text.Other
	}
	(*admitted)[value] = true
	return value
}

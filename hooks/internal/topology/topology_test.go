package topology_test

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/hooks/internal/network"
	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/wire"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func at(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

// A script is a Topology with a clock, to which events happen.
type script struct {
	*topology.Topology
	network *network.Network
	now     time.Time
}

type event func(*script)

func newScript() *script {
	net := network.New(network.Config{Grace: 30 * time.Second})
	return &script{Topology: topology.New(topology.Subscription{}, net), network: net, now: start}
}

func (s *script) describe(topics ...wire.Topic) []*topology.Topic {
	return s.MetadataAnswered(&wire.Answer{At: s.now, Summary: wire.Summary{Topics: topics}})
}

func (s *script) topic(name string) *topology.Topic { return s.Lookup(name, topology.ID{}) }

func withID(name string, id byte) wire.Topic {
	return wire.Topic{Name: []byte(name), ID: topology.ID{id}, Partitions: []wire.Partition{{Leader: 1}}}
}

func wait(seconds int) event {
	return func(s *script) { s.now = s.now.Add(time.Duration(seconds) * time.Second) }
}

func leader(broker int32) event {
	return func(s *script) {
		s.describe(wire.Topic{Name: []byte("orders"), Partitions: []wire.Partition{{Leader: broker}}})
	}
}

func topicError(err *kerr.Error) event {
	return func(s *script) { s.describe(wire.Topic{Name: []byte("orders"), Err: err.Code}) }
}

func refused(broker int32) event {
	return func(s *script) {
		s.network.ConnectEnded(network.Attempt{Broker: kgo.BrokerMetadata{NodeID: broker}, Err: errors.New("refused")}, s.now)
	}
}

func TestEvents(t *testing.T) {
	const leaderless = "LEADER_NOT_AVAILABLE"
	for name, c := range map[string]struct {
		events   []event
		cause    string // of partition 0
		since    time.Time
		unusable string
	}{
		"it has a leader": {
			events: []event{leader(1)},
		},
		"another broker refuses": {
			events: []event{leader(1), refused(2)},
		},
		"its leader refuses": {
			events: []event{leader(1), wait(3), refused(1)},
			cause:  causes.DialFailed, since: at(3),
		},
		"it loses its leader": {
			events: []event{leader(1), wait(3), leader(-1), wait(5), leader(-1)},
			cause:  leaderless, since: at(3), unusable: leaderless,
		},
		"the outage began when the leader first refused": {
			events: []event{leader(1), wait(3), refused(1), wait(9), leader(-1)},
			cause:  leaderless, since: at(3), unusable: leaderless,
		},
		"a new leader is elected": {
			events: []event{leader(1), refused(1), leader(-1), wait(3), leader(2)},
		},
		"the topic is refused": {
			events: []event{topicError(kerr.TopicAuthorizationFailed), wait(10), topicError(kerr.TopicAuthorizationFailed)},
			cause:  "TOPIC_AUTHORIZATION_FAILED", since: start, unusable: "TOPIC_AUTHORIZATION_FAILED",
		},
		"franz-go is no longer retrying": {
			events: []event{topicError(kerr.UnknownTopicOrPartition), wait(16)},
			cause:  "UNKNOWN_TOPIC_OR_PARTITION", since: start,
		},
		"the error is too old to matter": {
			events: []event{topicError(kerr.UnknownTopicOrPartition), wait(41)},
		},
		"the topic is created": {
			events: []event{topicError(kerr.UnknownTopicOrPartition), leader(1)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript()
			for _, e := range c.events {
				e(s)
			}
			cause, since := s.PartitionCause(s.topic("orders"), 0, s.now)
			assert.Equal(t, c.cause, cause)
			assert.Equal(t, c.since, since)
			unusable, _ := s.topic("orders").UnusableCause(s.now)
			assert.Equal(t, c.unusable, unusable)
		})
	}
}

func TestARecreatedTopicAnswersToBothIDs(t *testing.T) {
	s := newScript()
	assert.Empty(t, s.describe(withID("orders", 1)))
	orders := s.topic("orders")
	assert.Equal(t, []*topology.Topic{orders}, s.describe(withID("orders", 2)))
	assert.Empty(t, s.describe(withID("orders", 1)), "a broker with stale metadata")
	assert.Same(t, orders, s.Resolve(&wire.Topic{ID: topology.ID{1}}, start))
	assert.Same(t, orders, s.Resolve(&wire.Topic{ID: topology.ID{2}}, start))

	s.describe(withID("orders", 3))
	assert.Equal(t, "_OTHER", s.Resolve(&wire.Topic{ID: topology.ID{1}}, start).Name)
}

func TestASweepForgetsTopicsThatWereNotUsedForTwoPeriods(t *testing.T) {
	s := newScript()
	s.describe(withID("used", 1), withID("unused", 2))
	var states topology.PerTopic[int]
	unused := s.topic("unused")
	*states.GetOrAdd(s.topic("used")) = 1
	*states.GetOrAdd(unused) = 2

	var forgot []bool
	for _, seconds := range []int{0, 59, 60, 120} {
		s.Named("used", at(seconds))
		forgot = append(forgot, s.Sweep(time.Minute, at(seconds)))
	}
	require.Equal(t, []bool{false, false, false, true}, forgot)
	assert.Nil(t, s.topic("unused"))
	assert.Nil(t, s.Lookup("", topology.ID{2}))
	assert.Same(t, s.topic("used"), s.Lookup("", topology.ID{1}))

	require.NotNil(t, states.Get(unused))
	states.DropForgotten()
	assert.Nil(t, states.Get(unused))
	assert.Equal(t, map[*topology.Topic]*int{s.topic("used"): new(1)}, maps.Collect(states.All()))
}

func TestAnAssignmentGoesByNameOrID(t *testing.T) {
	s := newScript()
	s.describe(withID("orders", 1))
	orders := s.topic("orders")
	a := topology.Assignment{}
	a.Add(topology.Ref{ID: topology.ID{1}}, []int32{4, 2})
	a.Add(topology.Ref{ID: topology.ID{1}}, []int32{2, 0})
	a.Add(topology.Ref{Name: "unknown"}, []int32{1})
	a.Add(topology.Ref{Name: "empty"}, nil)

	assert.Len(t, a, 2)
	assert.Equal(t, 4, a.Count())
	assert.Equal(t, 3, a.CountNotIn(topology.Assignment{{Name: "unknown"}: {1}}))
	assert.True(t, a.Includes(orders, 4))
	assert.False(t, a.Includes(orders, 1))
	var known []int32
	for _, index := range s.PartitionsOf(a) {
		known = append(known, index)
	}
	assert.Equal(t, []int32{0, 2, 4}, known)
}

func TestWhatASubscriptionMayInclude(t *testing.T) {
	sub := topology.Subscription{Topics: []string{"a"}, Partitioned: []string{"b"}, InGroup: []string{"c"}}
	topics := []*topology.Topic{{Key: "a"}, {Key: "b"}, {Key: "c"}, {Key: "d", Fetched: true}, {Key: "e"}}
	assert.Equal(t, 4, slices.IndexFunc(topics, func(t *topology.Topic) bool { return !sub.MayInclude(t) }))
	assert.True(t, sub.IncludesWhole(topics[0]))
	assert.False(t, slices.ContainsFunc(topics[1:], sub.IncludesWhole))

	sub.Regex = true
	assert.True(t, sub.MayInclude(topics[4]))
	assert.True(t, sub.IncludesWhole(topics[3]))
}

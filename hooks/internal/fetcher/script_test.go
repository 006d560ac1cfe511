package fetcher_test

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/fetcher"
	"example.com/kmon/hooks/internal/network"
	"example.com/kmon/hooks/internal/progress"
	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/wire"
)

const (
	logEnd      = 1000
	leaderEpoch = 3
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// A script plays franz-go and the brokers for a Fetcher. The topic orders has two
// partitions, and partition i is on broker i.
type script struct {
	*fetcher.Fetcher
	network  *network.Network
	topology *topology.Topology
	now      time.Time

	buffer           fetcher.Buffer
	delivered        int64
	discards         int
	isClosing        bool
	pausedPartitions map[string][]int32
}

// An event is one thing that happens to the Fetcher.
type event func(*script)

func newScript(config fetcher.Config) *script {
	config.Grace = 30 * time.Second
	config.Period = time.Second
	config.FetchMaxWait = 5 * time.Second
	config.MaxConcurrentFetches = -1
	s := &script{network: network.New(network.Config{Grace: config.Grace}), now: start}
	subscription := topology.Subscription{Topics: []string{"orders"}, Current: func() []string { return []string{"orders"} }}
	s.topology = topology.New(subscription, s.network)
	config.Client = s
	s.Fetcher = fetcher.New(config, s.network, s.topology, progress.New(progress.Config{}, start), s)
	describe(wire.Topic{Name: []byte("orders"), Partitions: []wire.Partition{{Index: 0, Leader: 0}, {Index: 1, Leader: 1}}})(s)
	if config.InGroup {
		s.GroupSampled(fetcher.Group{Owned: topology.Assignment{{Name: "orders"}: {0}}, Active: true})
	}
	return s
}

func (s *script) orders() *topology.Topic { return s.topology.Lookup("orders", topology.ID{}) }

// readings does what the client does for package lag.
func (s *script) readings() []position.Reading {
	s.Advance(s.now)
	s.BufferSampled(&s.buffer, s.now)
	return s.Readings(&s.buffer, s.now)
}

func (s *script) FetchedTopic(string) fetcher.TopicRecorder { return s }
func (s *script) RecordsArrived(_, _, _ int64, _ time.Time) {}
func (s *script) Arrived(_, _, _ int64)                     {}
func (s *script) OldestArrived(time.Duration)               {}
func (s *script) Delivered(records int64)                   { s.delivered += records }

func (s *script) BufferedFetchRecords() int64         { return s.buffer.Records }
func (s *script) PausesChanged() bool                 { return len(s.pausedPartitions) > 0 }
func (s *script) PauseFetchTopics(...string) []string { return nil }
func (s *script) PauseFetchPartitions(map[string][]int32) map[string][]int32 {
	return s.pausedPartitions
}

func (s *script) Run() int {
	if s.isClosing {
		return fetcher.NoRun
	}
	return s.discards + 1
}

func all(events ...event) event {
	return func(s *script) {
		for _, e := range events {
			e(s)
			// Reading changes nothing.
			s.Snapshot(s.now.Add(time.Hour))
			s.Readings(&fetcher.Buffer{Records: 1}, s.now.Add(time.Hour))
		}
	}
}

func repeat(times int, events ...event) event {
	return func(s *script) {
		for range times {
			all(events...)(s)
		}
	}
}

func wait(seconds int) event {
	return func(s *script) { s.now = s.now.Add(time.Duration(seconds) * time.Second) }
}

func describe(topic wire.Topic) event {
	return func(s *script) {
		s.topology.MetadataAnswered(&wire.Answer{At: s.now, Summary: wire.Summary{Topics: []wire.Topic{topic}}})
	}
}

func ordersWith(p wire.Partition) []wire.Topic {
	p.ReadReplica = wire.NoBroker
	return []wire.Topic{{Name: []byte("orders"), Partitions: []wire.Partition{p}}}
}

func request(broker int32, summary wire.Summary) event {
	return func(s *script) {
		s.FetchSent(&wire.Request{Key: kmsg.Fetch, Broker: broker, At: s.now, Summary: summary})
	}
}

// fetch starts a session with one partition.
func fetch(partition int32, offset int64) event {
	return request(partition, wire.Summary{FullFetch: true, Topics: ordersWith(wire.Partition{Index: partition, Offset: offset})})
}

// fetchUnchanged asks broker 0 and lists no partition, as a Fetch within a session does when nothing has moved.
func fetchUnchanged() event { return request(0, wire.Summary{}) }

func forget(partition int32) event {
	topics := ordersWith(wire.Partition{Index: partition})
	topics[0].Forgotten = true
	return request(partition, wire.Summary{Topics: topics})
}

func answer(broker int32, summary wire.Summary) event {
	return func(s *script) {
		s.FetchAnswered(&wire.Request{Key: kmsg.Fetch, Broker: broker, At: s.now}, &wire.Answer{At: s.now, Summary: summary})
	}
}

// arrive answers with the records in [from, to), which then wait in the buffer.
func arrive(partition int32, from, to int64) event {
	batches := wire.Batches{Count: 1, Records: to - from, Next: to, LastEpoch: leaderEpoch, Stamps: wire.Stamps{Last: wire.Mark{Offset: to - 1}}}
	answered := answer(partition, wire.Summary{Topics: ordersWith(wire.Partition{Index: partition, HighWatermark: logEnd, Batches: batches})})
	return all(answered, func(s *script) { s.buffer.Records += to - from })
}

func logStartsAt(partition int32, offset int64) event {
	return answer(partition, wire.Summary{Topics: ordersWith(wire.Partition{Index: partition, LogStart: offset, HighWatermark: logEnd})})
}

func refuse(partition int32, err *kerr.Error) event {
	return answer(partition, wire.Summary{Topics: ordersWith(wire.Partition{Index: partition, Err: err.Code})})
}

// drain has the application take records from the buffer.
func drain(records int64) event { return func(s *script) { s.buffer.Records -= records } }

func polledTo(offset int64) event {
	return func(s *script) { s.buffer.Polled = progress.Offsets{"orders": {0: {Offset: offset}}} }
}

func pause() event { return func(s *script) { s.buffer.PausedTopics = []string{"orders"} } }

func commitSent(offset int64) event {
	return func(s *script) { s.CommitSent([]wire.GroupOffset{{Topic: "orders", Offset: offset}}) }
}

func commitFetched(offset int64) event {
	return func(s *script) { s.CommitFetched(wire.GroupOffset{Topic: "orders", Offset: offset}) }
}

func dialFails(broker int32) event {
	return func(s *script) {
		s.network.ConnectEnded(network.Attempt{Broker: kgo.BrokerMetadata{NodeID: broker}, Err: errors.New("refused")}, s.now)
	}
}

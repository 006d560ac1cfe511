package membership_test

import (
	"cmp"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/membership"
	"example.com/kmon/hooks/internal/network"
	"example.com/kmon/hooks/internal/progress"
	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/wire"
)

const (
	group       = "billing"
	memberID    = "member-1"
	coordinator = 2
	interval    = 3 // seconds between heartbeats
)

var (
	start    = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	ordersID = topology.ID{1}

	eager       = []membership.Balancer{{Name: "range"}}
	cooperative = []membership.Balancer{{Name: "cooperative-sticky", Cooperative: true}}
)

func at(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

// A script plays franz-go, the coordinator and the fetcher for a Member. The
// topic orders has four partitions.
type script struct {
	*membership.Member
	config   membership.Config
	network  *network.Network
	topology *topology.Topology
	progress *progress.Progress
	now      time.Time

	inFlight *wire.Request
	owned    []int32 // as franz-go sees it
	epoch    int32

	fetching   bool // whether franz-go goes on fetching
	partitions [4]progress.Partition
	polled     int64 // of partition 0
	marked     int64
	committed  [4]int64 // as the fetcher was told

	recorded []membership.Rebalance
	moves    []membership.Moves
}

// An event is one thing that happens to the Member.
type event func(*script)

func newScript(config membership.Config) *script {
	config.Grace = 30 * time.Second
	config.Period = time.Second
	config.Group = group
	config.HeartbeatInterval = interval * time.Second
	config.SessionTimeout = cmp.Or(config.SessionTimeout, 45*time.Second)
	config.RebalanceTimeout = time.Minute
	if config.Balancers == nil {
		config.Balancers = cooperative
	}

	s := &script{config: config, network: network.New(network.Config{Grace: config.Grace}), now: start}
	subscription := topology.Subscription{Topics: []string{"orders"}, Current: func() []string { return []string{"orders"} }}
	s.topology = topology.New(subscription, s.network)
	s.progress = progress.New(progress.Config{Grace: config.Grace, Period: config.Period, BlockRebalance: config.BlockRebalance}, start)
	s.Member = membership.New(config, membership.Parts{Network: s.network, Topology: s.topology, Progress: s.progress, Fetcher: fetcher{s}}, s)
	describe(wire.Topic{Name: []byte("orders"), ID: ordersID, Partitions: make([]wire.Partition, len(s.partitions))})(s)
	return s
}

// read does what the client does for Facts.
func (s *script) read() membership.Snapshot {
	s.Advance(s.now)
	return s.Snapshot(s.now)
}

func (s *script) RebalanceBegan(string)            {}
func (s *script) PhaseEnded(string, time.Duration) {}
func (s *script) PartitionsChanged(_, _, _ int)    {}

func (s *script) RebalanceEnded(r membership.Rebalance, moved membership.Moves) {
	s.recorded = append(s.recorded, r)
	s.moves = append(s.moves, moved)
}

type fetcher struct{ *script }

func (f fetcher) Assigned(_ *topology.Topic, index int32)             { f.partitions[index].StartAt(0) }
func (f fetcher) CommitFetched(wire.GroupOffset) bool                 { return true }
func (f fetcher) Consumes() bool                                      { return true }
func (f fetcher) HasPosition(*topology.Topic, int32) bool             { return true }
func (f fetcher) FetchesSince(*topology.Topic, int32, time.Time) bool { return f.fetching }

func (f fetcher) CommitAccepted(offsets []wire.GroupOffset) {
	for _, o := range offsets {
		f.committed[o.Partition] = o.Offset
	}
}

func (f fetcher) CommitSent(offsets []wire.GroupOffset) {
	for _, o := range offsets {
		f.partitions[o.Partition].CommitSent(o.Offset)
	}
}

func (f fetcher) Progress(_ *topology.Topic, index int32) progress.View {
	return progress.View{Partition: &f.partitions[index], Fetched: true, Committed: -1}
}

func all(events ...event) event {
	return func(s *script) {
		for _, e := range events {
			e(s)
			s.Snapshot(s.now.Add(time.Hour)) // reading changes nothing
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

// wait ticks once a second, as the client does.
func wait(seconds int) event {
	return repeat(seconds, func(s *script) {
		s.now = s.now.Add(time.Second)
		if s.NeedsWorkSample(s.now) {
			s.WorkSampled(&progress.Sample{
				Polled: progress.Offsets{"orders": {0: {Offset: s.polled}}},
				Marked: progress.Offsets{"orders": {0: {Offset: s.marked}}},
				Polls:  s.progress.Polls(),
			}, s.now)
		}
		s.Tick(s.now)
	})
}

func suspend(seconds int) event {
	return func(s *script) {
		d := time.Duration(seconds) * time.Second
		s.now = s.now.Add(d)
		s.Resumed(d, s.now)
	}
}

func describe(topic wire.Topic) event {
	return func(s *script) {
		s.network.AnswerArrived(kmsg.Metadata, s.now)
		s.topology.MetadataAnswered(&wire.Answer{At: s.now, Summary: wire.Summary{Topics: []wire.Topic{topic}}})
	}
}

func dialFails() event {
	return func(s *script) {
		s.network.ConnectEnded(network.Attempt{Broker: kgo.BrokerMetadata{NodeID: coordinator}, Err: errors.New("refused")}, s.now)
	}
}

func sessionFails(cause string) event { return func(s *script) { s.SessionFailed(cause, s.now) } }

func keepFetching() event { return func(s *script) { s.fetching = true } }

func poll(to int64) event {
	return func(s *script) {
		s.progress.PollStarted(false)
		s.polled = to
	}
}

func markOne() event { return func(s *script) { s.marked++ } }

func send(message kmsg.Request) event {
	return func(s *script) {
		s.inFlight = &wire.Request{Key: kmsg.Key(message.Key()), Broker: coordinator, At: s.now, Message: message}
		s.Sent(s.inFlight)
	}
}

func reply(message kmsg.Response) event {
	return func(s *script) {
		a := &wire.Answer{At: s.now, Message: message}
		s.Answered(s.inFlight, a, a.ErrorCode())
	}
}

// code is 0 for no error.
func code(err *kerr.Error) int16 {
	if err == nil {
		return 0
	}
	return err.Code
}

func commit(offset int64, err *kerr.Error) event {
	return all(
		send(&kmsg.OffsetCommitRequest{Group: group, Topics: []kmsg.OffsetCommitRequestTopic{
			{Topic: "orders", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset}}},
		}}),
		reply(&kmsg.OffsetCommitResponse{Topics: []kmsg.OffsetCommitResponseTopic{
			{Topic: "orders", Partitions: []kmsg.OffsetCommitResponseTopicPartition{{ErrorCode: code(err)}}},
		}}),
	)
}

func fetchOffsets() event {
	return all(
		send(&kmsg.OffsetFetchRequest{Group: group}),
		reply(&kmsg.OffsetFetchResponse{Topics: []kmsg.OffsetFetchResponseTopic{
			{Topic: "orders", Partitions: []kmsg.OffsetFetchResponseTopicPartition{{}}},
		}}),
	)
}

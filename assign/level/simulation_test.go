//go:build synctests

package level_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/assign"
	"example.com/kmon/assign/level"
	"example.com/kmon/internal/task"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/internal/timing"
	"example.com/kmon/kmon/kmontest"
)

const (
	groupID = "billing"
	// fetchBytes holds about four of the producer's batches, and so 4 s of work.
	fetchBytes = 400
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // the simulations make much garbage and keep little
	m.Run()
}

// A simPartition is one partition's traffic and progress.
type simPartition struct {
	topic     string
	partition int32
	cost      time.Duration // of a record, to a member of speed 1
	share     float64       // of the group's load

	fraction     float64 // the part of a record that is due and not yet produced
	produced     int64
	consumed     int64
	reader       *member // that processed its last record; nil before the first
	ownerChanges int
}

type topicPartition struct {
	topic     string
	partition int32
}

// A simulation is real clients on kfake in virtual time, which work by sleeping.
type simulation struct {
	*kmontest.Kit
	scenario
	t        *testing.T
	leveling bool
	producer *kgo.Client
	members  []*member // all that ever joined

	// mu guards the fields below, and what the members write to the partitions.
	mu          sync.Mutex
	byKey       map[topicPartition]*simPartition
	repeated    int
	skipped     int64
	longestWait time.Duration
	longestPoll time.Duration
}

// A member runs the loop that the manual recommends, except as its memberConfig says.
type member struct {
	*kgo.Client
	memberConfig
	balancer *level.Balancer // nil unless it levels
	speed    float64
	opts     []kgo.Opt
	loop     *workload.Loop

	joined    time.Time
	firstWork time.Time // zero until it has processed a record; guarded by simulation.mu
}

func newSimulation(t *testing.T, sc scenario, leveling bool) *simulation {
	s := &simulation{scenario: sc, t: t, leveling: leveling, byKey: map[topicPartition]*simPartition{}}
	s.partitions = slices.Clone(sc.partitions)
	sizes := map[string]int32{}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range s.partitions {
		part := &s.partitions[i]
		part.fraction = random.Float64()
		s.byKey[topicPartition{part.topic, part.partition}] = part
		sizes[part.topic]++
	}
	var topics []kmontest.Option
	for topic, size := range sizes {
		topics = append(topics, kmontest.WithTopic(topic, size))
	}
	s.Kit = kmontest.New(t, topics...)
	s.producer = s.newClient(workload.Manual(), kgo.DisableIdempotentWrite(), kgo.ProducerBatchCompression(kgo.NoCompression()))

	for i, speed := range sc.speeds {
		var own []kgo.Opt
		if sc.memberOpts != nil {
			own = sc.memberOpts(i)
		}
		s.join(speed, own...)
		if i == 0 {
			s.WaitSettled(groupID, 1) // so that the first member leads
		}
	}
	s.WaitSettled(groupID, len(sc.speeds))
	return s
}

func (s *simulation) newClient(opts ...kgo.Opt) *kgo.Client {
	opts = append(opts, kgo.DisableClientMetrics())
	if s.monitored {
		return s.NewClient(opts...)
	}
	cl, err := kgo.NewClient(slices.Concat(s.ClientOptions(), []kgo.Opt{kgo.WithContext(s.t.Context())}, opts)...)
	require.NoError(s.t, err)
	s.t.Cleanup(cl.CloseAllowingRebalance)
	return cl
}

func (s *simulation) join(speed float64, opts ...kgo.Opt) {
	m := &member{speed: speed, opts: opts, joined: time.Now()}
	if s.configOf != nil {
		m.memberConfig = s.configOf(len(s.members))
	}
	balancers := []kgo.GroupBalancer{kgo.CooperativeStickyBalancer()}
	if m.plainFair {
		balancers = slices.Insert(balancers, 0, assign.Fair())
	} else if s.leveling {
		var err error
		m.balancer, err = level.New(level.WithMeterProvider(s.Provider))
		require.NoError(s.t, err)
		balancers = slices.Insert(balancers, 0, kgo.GroupBalancer(m.balancer))
	}
	m.Client = s.newClient(slices.Concat([]kgo.Opt{
		kgo.ClientID(fmt.Sprint("member-", len(s.members))),
		kgo.ConsumerGroup(groupID), kgo.ConsumeTopics(s.topics()...), kgo.Balancers(balancers...),
		kgo.BlockRebalanceOnPoll(), kgo.FetchMaxPartitionBytes(fetchBytes),
	}, m.commits.opts(), opts)...)
	if m.balancer != nil {
		var running sync.WaitGroup
		running.Go(func() { assert.NoError(s.t, m.balancer.Run(s.t.Context(), m.Client)) })
		s.t.Cleanup(running.Wait)
	}
	m.loop = workload.Repeat(s.t, 0, func(ctx context.Context, _ *workload.Loop) { s.poll(ctx, m) })
	s.members = append(s.members, m)
}

func (s *simulation) poll(ctx context.Context, m *member) {
	defer m.AllowRebalance()
	limit := s.pollRecords
	if m.pollsUnbounded {
		limit = 0
	}
	fetches := m.PollRecords(ctx, limit)
	polled := time.Now()
	for record := range fetches.RecordsAll() {
		part := s.byKey[topicPartition{record.Topic, record.Partition}]
		// This ignores ctx, because a member that is stopped finishes what it has polled.
		task.Sleep(s.t.Context(), time.Duration(float64(part.cost)/m.speed))
		s.countProcessed(m, part, record)
		m.MarkCommitRecords(record)
		if m.commits == commitsEachRecord {
			_ = m.CommitRecords(s.t.Context(), record) // a failure shows as repeats
		}
	}
	if m.commits == commitsAfterEachPoll {
		_ = m.CommitUncommittedOffsets(s.t.Context()) // likewise
	}
	s.mu.Lock()
	s.longestPoll = max(s.longestPoll, time.Since(polled))
	s.mu.Unlock()
	if s.afterPoll != nil {
		s.afterPoll(ctx)
	}
}

func (s *simulation) countProcessed(m *member, part *simPartition, record *kgo.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.firstWork.IsZero() {
		m.firstWork = time.Now()
	}
	if part.reader != nil && part.reader != m {
		part.ownerChanges++
	}
	part.reader = m
	if record.Offset < part.consumed {
		s.repeated++
		return
	}
	s.skipped += record.Offset - part.consumed
	part.consumed = record.Offset + 1
	s.longestWait = max(s.longestWait, time.Since(record.Timestamp))
}

// leave shuts a member down as a service would, in the background.
func (s *simulation) leave(m *member) {
	var leaving sync.WaitGroup
	leaving.Go(func() {
		m.loop.Stop()
		m.Close()
	})
	s.t.Cleanup(leaving.Wait)
}

// produce sends one second's records, at a load given in members of speed 1,
// and lets that second pass.
func (s *simulation) produce(load float64) {
	for i := range s.partitions {
		part := &s.partitions[i]
		part.fraction += load * part.share / part.cost.Seconds()
		for part.fraction >= 1 {
			part.fraction--
			part.produced++
			s.producer.Produce(context.Background(), workload.Record(part.topic, part.partition), nil)
		}
	}
	time.Sleep(time.Second)
}

// backlog returns the work that waits, in seconds of a member of speed 1.
func (s *simulation) backlog() (work float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.partitions {
		part := &s.partitions[i]
		work += float64(part.produced-part.consumed) * part.cost.Seconds()
	}
	return work
}

// status adds up the counts of all Balancers, and keeps the latest rebalance.
func (s *simulation) status() (total level.Status) {
	for _, m := range s.members {
		if m.balancer == nil {
			continue
		}
		status := m.balancer.Status()
		total.Rebalances += status.Rebalances
		total.Moves += status.Moves
		total.LastRebalance = timing.Latest(total.LastRebalance, status.LastRebalance)
	}
	return total
}

// produceUntil produces until the first member's Hold is the given reason.
func (s *simulation) produceUntil(load float64, reason level.Hold) {
	s.t.Helper()
	for second := 0; s.members[0].balancer.Status().Hold != reason; second++ {
		require.Less(s.t, second, 3600, "no %s, but %+v", reason, s.members[0].balancer.Status())
		s.produce(load)
	}
}

func (s *simulation) produceFor(load float64, seconds int) {
	for range seconds {
		s.produce(load)
	}
}

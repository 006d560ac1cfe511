//go:build synctests

package kmon_test

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

func (s *fixture) advised(goals ...health.Goal) (codes []string) {
	for _, a := range s.Monitor.Advise(goals...) {
		assert.NotEmpty(s.t, a.Evidence)
		codes = append(codes, a.Code)
	}
	return codes
}

func TestSoundDefaultsGetNoAdvice(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		s.produceAtRate(6, 100)
		polls := workload.PollSlowly(t, consumer(), 1000, time.Second)
		time.Sleep(2 * time.Minute)
		require.Greater(t, polls.Done.Load(), int64(50_000))
		assert.Empty(t, s.advised())
	})
}

func TestAdviceOnOptionsGoesByGoal(t *testing.T) {
	for code, c := range map[string]struct {
		opts      []kgo.Opt
		goal, not health.Goal
	}{
		"slow_heartbeat":    {[]kgo.Opt{kgo.HeartbeatInterval(16 * time.Second)}, health.Availability, ""},
		"pinned_versions":   {[]kgo.Opt{kgo.MaxVersions(kversion.V2_8_0())}, health.Throughput, ""},
		"no_idempotence":    {[]kgo.Opt{kgo.DisableIdempotentWrite()}, health.Durability, health.Latency},
		"skipping_reset":    {[]kgo.Opt{kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd())}, health.Durability, health.Latency},
		"greedy_commits":    {[]kgo.Opt{kgo.GreedyAutoCommit()}, health.Durability, health.Throughput},
		"no_compression":    {[]kgo.Opt{kgo.ProducerBatchCompression(kgo.NoCompression())}, health.Throughput, health.Latency},
		"long_linger":       {[]kgo.Opt{kgo.ProducerLinger(100 * time.Millisecond)}, health.Latency, health.Throughput},
		"gathering_fetches": {[]kgo.Opt{kgo.FetchMinBytes(1 << 16)}, health.Latency, health.Throughput},
	} {
		t.Run(code, func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				s.member("a", c.opts...)
				time.Sleep(10 * time.Second)
				assert.Equal(t, []string{code}, s.advised(c.goal))
				assert.Equal(t, []string{code}, s.advised())
				assert.Empty(t, s.advised(c.not))
			})
		})
	}
}

func TestAdviceNamesTheOptionInBothClients(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.producer(kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite())
		a := s.Monitor.Advise(health.Durability)[0]
		assert.Equal(t, []string{"weak_acks", "producer", "kgo.RequiredAcks", "acks"}, []string{a.Code, a.Client, a.Option, a.KafkaName})
	})
}

func TestAdviceOnWhatWasObserved(t *testing.T) {
	incompressible := func(size int) *kgo.Record {
		r := &kgo.Record{Topic: orders, Value: make([]byte, size)}
		_, _ = rand.NewChaCha8([32]byte{}).Read(r.Value)
		return r
	}
	oneByOne := func(s *fixture, cl *kgo.Client, n int) {
		for range n {
			workload.Send(s.t, cl, orders, 0, 1)
			time.Sleep(time.Millisecond)
		}
	}
	for name, c := range map[string]struct {
		use  func(*fixture)
		want []string
	}{
		"a request for each record": {func(s *fixture) {
			s.member("a")
			time.Sleep(10 * time.Second)
			oneByOne(s, s.producer(), 3000)
		}, []string{"tiny_fetches", "tiny_batches"}},
		"a short burst of them": {func(s *fixture) { oneByOne(s, s.producer(), 500) }, nil},
		"a record near the limit": {func(s *fixture) {
			require.NoError(s.t, s.producer().ProduceSync(context.Background(), incompressible(900_000)).FirstErr())
		}, []string{"large_records"}},
		"a record over the limit": {func(s *fixture) {
			require.Error(s.t, s.producer().ProduceSync(context.Background(), incompressible(2<<20)).FirstErr())
		}, []string{"large_records"}},
		"a record of half of it": {func(s *fixture) {
			require.NoError(s.t, s.producer().ProduceSync(context.Background(), incompressible(500_000)).FirstErr())
		}, nil},
		"fetches at their limit": {func(s *fixture) {
			oneByOne(s, s.producer(), 100)
			s.member("a", kgo.FetchMaxPartitionBytes(200))
		}, []string{"small_fetch_limit"}},
		"slow work": {func(s *fixture) {
			s.traffic()
			workload.PollSlowly(s.t, s.idleMember("a"), -1, 45*time.Second)
		}, []string{"long_poll_work"}},
		"a long wait for records": {func(s *fixture) { s.member("a") }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				c.use(s)
				time.Sleep(2 * time.Minute)
				assert.Equal(t, c.want, s.advised())
			})
		})
	}
}

func TestFindingsDoNotAdviseWhatTheClientHas(t *testing.T) {
	throttle := func(s *fixture, opts ...kgo.Opt) health.Code {
		s.traffic(opts...)
		s.Throttle(0, 2*time.Second, kmsg.Produce)
		return health.Throttled
	}
	storm := func(s *fixture, opts ...kgo.Opt) health.Code {
		member := s.member("a", opts...)
		for range 17 * 4 {
			time.Sleep(15 * time.Second)
			member.ForceRebalance()
		}
		return health.RebalanceStorm
	}
	for name, c := range map[string]struct {
		stage   func(*fixture, ...kgo.Opt) health.Code
		opt     kgo.Opt
		words   string
		advised bool
	}{
		"compression is on":  {throttle, kgo.WithHooks(), "compress", false},
		"compression is off": {throttle, kgo.ProducerBatchCompression(kgo.NoCompression()), "compress", true},
		"a static member":    {storm, kgo.InstanceID("a"), "kgo.InstanceID", false},
		"a dynamic member":   {storm, kgo.WithHooks(), "kgo.InstanceID", true},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				advice := s.WaitFinding(c.stage(s, c.opt)).Advice
				assert.Equal(t, c.advised, strings.Contains(advice, c.words), advice)
			})
		})
	}
}

func TestASecondViewKeepsTheAdviceThatAppliesOnBothClusters(t *testing.T) {
	withTwoClusters(t, func(t *testing.T, first, second *kmontest.Kit) {
		for k, minISR := range map[*kmontest.Kit]string{first: "1", second: "2"} {
			configs := map[string]string{"unclean.leader.election.enable": "true", "min.insync.replicas": minISR}
			require.NoError(t, k.Kfake().CreateTopic("unclean", 1, configs))
		}
		s := &fixture{Kit: first, t: t}
		workload.Send(t, s.producer(), "unclean", 0, 1)
		attachOutsideParts(t, first, first, first.Provider)
		time.Sleep(time.Minute)
		require.Equal(t, []string{"low_min_isr", "unclean_election"}, s.advised())

		attachOutsideParts(t, first, second, first.Provider)
		time.Sleep(time.Minute)
		assert.Equal(t, []string{"unclean_election"}, s.advised())
	})
}

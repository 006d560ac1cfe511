package assign_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/assign"
)

const benchMembers = 2000

// A subscriptionRule says whether a member reads a topic.
type subscriptionRule func(random *rand.Rand, member, topic, topics int) bool

func equal(*rand.Rand, int, int, int) bool { return true }

// teams gives four kinds of member overlapping halves of the topics.
func teams(_ *rand.Rand, member, topic, topics int) bool {
	return (topic+member%4*topics/4)%topics < topics/2
}

// scattered gives each member a random half, so that no two are alike.
func scattered(random *rand.Rand, _, _, _ int) bool { return random.IntN(2) == 0 }

// nested gives each member the first k topics.
func nested(_ *rand.Rand, member, topic, topics int) bool { return topic <= member%topics }

func largeGroup(reads subscriptionRule, topics, partitions int) *simulation {
	s := simulate(make(map[string]int32), 0)
	names := make([]string, topics)
	for t := range names {
		names[t] = fmt.Sprintf("topic-%03d", t)
		s.topics[names[t]] = int32(partitions / topics)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for m := range benchMembers {
		c := s.add()
		for t, name := range names {
			if reads(random, m, t, topics) {
				c.topics = append(c.topics, name)
			}
		}
	}
	return s
}

// A change brings a new group to the round that is measured.
type change struct {
	name  string
	apply func(*testing.B, *simulation)
}

func changes() []change {
	return []change{
		{"start", func(*testing.B, *simulation) {}},
		{"join", func(b *testing.B, s *simulation) {
			all := s.consumers
			s.consumers = all[:len(all)-1]
			s.round(b)
			s.consumers = all
		}},
		{"leave", func(b *testing.B, s *simulation) {
			s.round(b)
			s.consumers = s.consumers[1:]
		}},
	}
}

type resourceUse struct {
	time  time.Duration
	bytes uint64
}

// measureRound adds the cost of leading one round, from members' bytes to assignments' bytes.
func (u *resourceUse) measureRound(b *testing.B, s *simulation) {
	joins := s.joins()
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	start := time.Now()
	s.lead(b, joins)
	u.time += time.Since(start)
	runtime.ReadMemStats(&after)
	u.bytes += after.TotalAlloc - before.TotalAlloc
}

func (u *resourceUse) report(b *testing.B, name string) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(u.time.Seconds()*1000/float64(b.N), name+"-ms")
	b.ReportMetric(float64(u.bytes)/1e6/float64(b.N), name+"-MB")
}

// BenchmarkBesideSticky has the two balancers take turns, each from its own
// previous assignment, so that a busy machine slows both alike.
func BenchmarkBesideSticky(b *testing.B) {
	for _, size := range []struct{ topics, partitions int }{{4, 100_000}, {100, 100_000}, {1000, 100_000}, {100, 1_000_000}, {500, 1_000_000}} {
		for _, subscriptions := range []struct {
			name  string
			reads subscriptionRule
		}{{"equal", equal}, {"teams", teams}, {"scattered", scattered}} {
			for _, change := range changes() {
				b.Run(fmt.Sprintf("%d-in-%d/%s/%s", size.partitions, size.topics, subscriptions.name, change.name), func(b *testing.B) {
					fairGroup := largeGroup(subscriptions.reads, size.topics, size.partitions)
					stickyGroup := largeGroup(subscriptions.reads, size.topics, size.partitions)
					stickyGroup.balancer = kgo.CooperativeStickyBalancer()
					change.apply(b, fairGroup)
					change.apply(b, stickyGroup)

					var fair, sticky resourceUse
					for b.Loop() {
						fair.measureRound(b, fairGroup)
						sticky.measureRound(b, stickyGroup)
					}
					fair.report(b, "fair")
					sticky.report(b, "sticky")
					b.ReportMetric(float64(fair.time)/float64(sticky.time), "time-ratio")
					b.ReportMetric(float64(fair.bytes)/float64(sticky.bytes), "memory-ratio")
				})
			}
		}
	}
}

func BenchmarkNested(b *testing.B) {
	for _, change := range changes() {
		b.Run(change.name, func(b *testing.B) {
			s := largeGroup(nested, 100, 100_000)
			change.apply(b, s)
			var fair resourceUse
			for b.Loop() {
				fair.measureRound(b, s)
			}
			fair.report(b, "fair")
		})
	}
}

func BenchmarkMeasure(b *testing.B) {
	s := largeGroup(equal, 100, 100_000)
	s.balancer = kgo.CooperativeStickyBalancer()
	s.round(b)
	members := s.members()
	b.ReportAllocs()
	for b.Loop() {
		require.False(b, assign.Measure(members).Unsettled)
	}
}

//go:build synctests

package level_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/assign/level"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/kmontest"
)

const (
	comparisonCost   = 100 * time.Millisecond
	rebalanceTimeout = time.Minute // franz-go's default
)

// A comparison is a scenario in which leveling could do harm. It is run once with
// leveling and once with Fair alone. Members fetch as much as franz-go does by
// default, and a bounded poll is 1 s of work.
type comparison struct {
	scenario
	// The traffic is peakLoad for peakSeconds from peakStart on, and normalLoad before
	// and after. A load of 1 keeps one member of speed 1 busy.
	peakSeconds int
	peakLoad    float64
	normalLoad  float64
}

// burst is 36,000 records in a minute, for four members on six partitions.
func burst() comparison {
	sc := evenGroup(4, 6)
	sc.partitions = partitionsOf("orders", 6, comparisonCost, 1)
	sc.pollRecords = int(time.Second / comparisonCost)
	return comparison{scenario: sc, peakSeconds: 60, peakLoad: 60}
}

// longPeak is 1.5 times what the same group can do, for five minutes.
func longPeak() comparison {
	c := burst()
	c.peakSeconds = 300
	c.peakLoad = 6
	c.normalLoad = 1
	return c
}

// A comparisonResult is the result of one of a comparison's two runs.
type comparisonResult struct {
	drain       int // seconds from the peak's end
	evictions   int
	repeated    int
	skipped     int64
	longestPoll time.Duration
	rebalances  int
	// repeatingRounds counts the leveling rebalances after which records were repeated.
	repeatingRounds int
	holds           map[level.Hold]bool
}

func (r comparisonResult) String() string {
	return fmt.Sprintf("drains in %d s; %d rebalances, %d evictions, %d repeated after %d of them, %d skipped",
		r.drain, r.rebalances, r.evictions, r.repeated, r.repeatingRounds, r.skipped)
}

func (c comparison) compare(t *testing.T) (leveled, fair comparisonResult) {
	leveled = c.run(t)
	own := c.configOf
	c.configOf = func(member int) memberConfig {
		var config memberConfig
		if own != nil {
			config = own(member)
		}
		config.plainFair = true
		return config
	}
	fair = c.run(t)
	t.Logf("leveling %v", leveled)
	t.Logf("Fair %v", fair)
	return leveled, fair
}

func (c comparison) run(t *testing.T) (r comparisonResult) {
	var evictions atomic.Int32
	own := c.memberOpts
	c.memberOpts = func(member int) []kgo.Opt {
		opts := []kgo.Opt{
			kgo.FetchMaxPartitionBytes(1 << 20),
			kgo.OnPartitionsLost(func(context.Context, *kgo.Client, map[string][]int32) { evictions.Add(1) }),
		}
		if own != nil {
			opts = append(opts, own(member)...)
		}
		return opts
	}
	kmontest.Virtual(t, func(t *testing.T) {
		s := newSimulation(t, c.scenario, true)
		r.holds = map[level.Hold]bool{}
		repeating := map[int]bool{}
		for second := 0; r.drain == 0; second++ {
			require.Less(t, second, maxDrainSeconds, "the group never caught up")
			if c.eachSecond != nil {
				c.eachSecond(s, second)
			}
			sincePeak := second - peakStart - c.peakSeconds
			if second >= peakStart && sincePeak < 0 {
				s.produce(c.peakLoad)
			} else {
				s.produce(c.normalLoad)
			}
			repeatedBefore := r.repeated
			r.observe(s)
			if r.repeated > repeatedBefore && r.rebalances > 0 {
				repeating[r.rebalances] = true
			}
			if sincePeak > 0 && s.backlog() <= 2*c.normalLoad {
				r.drain = sincePeak
			}
		}
		s.produceFor(c.normalLoad, secondsAfterDrain) // a member that was evicted may not know it yet
		r.observe(s)
		r.evictions = int(evictions.Load())
		r.repeatingRounds = len(repeating)
	})
	return r
}

func (r *comparisonResult) observe(s *simulation) {
	r.rebalances = s.status().Rebalances
	for _, m := range s.members {
		if m.balancer != nil {
			r.holds[m.balancer.Status().Hold] = true
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r.repeated = s.repeated
	r.skipped = s.skipped
	r.longestPoll = s.longestPoll
}

func assertSafe(t *testing.T, r comparisonResult) {
	t.Helper()
	assert.Zero(t, r.evictions, "evictions")
	assert.Zero(t, r.repeated, "records repeated")
	assert.Zero(t, r.skipped, "records skipped")
}

// assertNoSlower allows for the seconds by which two runs of one balancer differ,
// and for the pause of a round whose gain did not come true.
func assertNoSlower(t *testing.T, leveled, fair comparisonResult) {
	t.Helper()
	slack := 5
	if leveled.rebalances > 0 {
		slack = 30
	}
	assert.LessOrEqual(t, leveled.drain, fair.drain+slack, "seconds to drain")
}

func assertFaster(t *testing.T, leveled, fair comparisonResult) {
	t.Helper()
	assert.Less(t, leveled.drain, fair.drain*85/100, "seconds to drain")
}

func everyone(config memberConfig) func(int) memberConfig {
	return func(int) memberConfig { return config }
}

// only gives a configuration to one member. Member 0 is the leader.
func only(member int, config memberConfig) func(int) memberConfig {
	return func(m int) memberConfig {
		if m == member {
			return config
		}
		return memberConfig{}
	}
}

// followers gives a configuration to all members but the leader.
func followers(config memberConfig) func(int) memberConfig {
	return func(m int) memberConfig {
		if m > 0 {
			return config
		}
		return memberConfig{}
	}
}

// ownedBy returns a member's partitions of the first topic.
func (s *simulation) ownedBy(member int) []int32 {
	id, _ := s.members[member].GroupMetadata()
	for _, m := range s.Kfake().GroupInfo(groupID).Members {
		if m.MemberID == id {
			return m.Assignment[s.partitions[0].topic]
		}
	}
	return nil
}

// send adds to the backlog of a partition of the first topic at once.
func (s *simulation) send(partition int32, records int) {
	s.partitions[partition].produced += int64(records)
	workload.Send(s.t, s.producer, s.partitions[0].topic, partition, records)
}

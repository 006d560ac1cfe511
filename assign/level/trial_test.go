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
	trialCost        = 100 * time.Millisecond
	rebalanceTimeout = time.Minute // franz-go's default
)

// A trial is a group that may be hard on leveling. It is played once with
// leveling and once with Fair alone. Members fetch as much as franz-go does by
// default, and a bounded poll is 1 s of work.
type trial struct {
	scenario
	// peakSeconds of traffic at peakLoad begin after peakStart, and calmLoad flows
	// before and after. Loads are in members.
	peakSeconds        int
	peakLoad, calmLoad float64
}

// burst is 36,000 records in a minute, for four members on six partitions.
func burst() trial {
	sc := evenGroup(4, 6)
	sc.streams = streamsOf("orders", 6, trialCost, 1)
	sc.pollRecords = int(time.Second / trialCost)
	return trial{scenario: sc, peakSeconds: 60, peakLoad: 60}
}

// longPeak is 1.5 times what the same group can do, for five minutes.
func longPeak() trial {
	tr := burst()
	tr.peakSeconds = 300
	tr.peakLoad = 6
	tr.calmLoad = 1
	return tr
}

// A result is what came of a trial.
type result struct {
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

func (r result) String() string {
	return fmt.Sprintf("drains in %d s; %d rebalances, %d evictions, %d repeated after %d of them, %d skipped",
		r.drain, r.rebalances, r.evictions, r.repeated, r.repeatingRounds, r.skipped)
}

func (tr trial) compare(t *testing.T) (leveled, fair result) {
	leveled = tr.play(t)
	own := tr.habits
	tr.habits = func(member int) (h habits) {
		if own != nil {
			h = own(member)
		}
		h.plainFair = true
		return h
	}
	fair = tr.play(t)
	t.Logf("leveling %v", leveled)
	t.Logf("Fair %v", fair)
	return leveled, fair
}

func (tr trial) play(t *testing.T) (r result) {
	var evictions atomic.Int32
	own := tr.memberOpts
	tr.memberOpts = func(member int) []kgo.Opt {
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
		s := newSimulation(t, tr.scenario, true)
		r.holds = map[level.Hold]bool{}
		repeating := map[int]bool{}
		for second := 0; r.drain == 0; second++ {
			require.Less(t, second, patience, "the group never caught up")
			if tr.script != nil {
				tr.script(s, second)
			}
			sincePeak := second - peakStart - tr.peakSeconds
			if second >= peakStart && sincePeak < 0 {
				s.feed(tr.peakLoad)
			} else {
				s.feed(tr.calmLoad)
			}
			repeatedBefore := r.repeated
			r.observe(s)
			if r.repeated > repeatedBefore && r.rebalances > 0 {
				repeating[r.rebalances] = true
			}
			if sincePeak > 0 && s.backlog() <= 2*tr.calmLoad {
				r.drain = sincePeak
			}
		}
		s.feedFor(tr.calmLoad, calmSpell) // a member that was evicted may not know it yet
		r.observe(s)
		r.evictions = int(evictions.Load())
		r.repeatingRounds = len(repeating)
	})
	return r
}

func (r *result) observe(s *simulation) {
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

func assertHarmless(t *testing.T, r result) {
	t.Helper()
	assert.Zero(t, r.evictions, "evictions")
	assert.Zero(t, r.repeated, "records repeated")
	assert.Zero(t, r.skipped, "records skipped")
}

// assertNoSlower allows for the seconds by which two runs of one balancer differ,
// and for the pause of a round whose gain did not come true.
func assertNoSlower(t *testing.T, leveled, fair result) {
	t.Helper()
	slack := 5
	if leveled.rebalances > 0 {
		slack = 30
	}
	assert.LessOrEqual(t, leveled.drain, fair.drain+slack, "seconds to drain")
}

func assertFaster(t *testing.T, leveled, fair result) {
	t.Helper()
	assert.Less(t, leveled.drain, fair.drain*85/100, "seconds to drain")
}

func everyone(h habits) func(int) habits { return func(int) habits { return h } }

// only gives habits to one member. The first leads.
func only(member int, h habits) func(int) habits {
	return func(m int) habits {
		if m == member {
			return h
		}
		return habits{}
	}
}

// followers gives habits to all members but the first.
func followers(h habits) func(int) habits {
	return func(m int) habits {
		if m > 0 {
			return h
		}
		return habits{}
	}
}

// ownedBy returns a member's partitions of the first topic.
func (s *simulation) ownedBy(member int) []int32 {
	id, _ := s.members[member].GroupMetadata()
	for _, m := range s.Kfake().GroupInfo(groupID).Members {
		if m.MemberID == id {
			return m.Assignment[s.streams[0].topic]
		}
	}
	return nil
}

// send adds to the backlog of a partition of the first topic at once.
func (s *simulation) send(partition int32, records int) {
	s.streams[partition].produced += int64(records)
	workload.Send(s.t, s.producer, s.streams[0].topic, partition, records)
}

//go:build synctests

package level_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon/kmontest"
)

// The standard peak, in seconds and in shares of the group's capacity.
const (
	peakStart  = 60
	peakEnd    = 360
	peakLoad   = 1.3
	normalLoad = 0.5
	// drainedAt is the share of the ideal group's highest backlog that counts as drained.
	drainedAt = 0.05
	// maxDrainSeconds is the longest that a drain may take.
	maxDrainSeconds = 7200
	// secondsAfterDrain is how long a group that has caught up is watched.
	secondsAfterDrain = 90
)

var stickyLimit = flag.Int("sticky-limit", 0,
	"how many times the ideal drain time to run cooperative-sticky for; 0 runs it only as long as the assertions need")

const recordCost = 500 * time.Millisecond

// A scenario is a group and its traffic.
type scenario struct {
	speeds      []float64 // of the first members
	partitions  []simPartition
	pollRecords int
	peak        float64
	memberOpts  func(member int) []kgo.Opt
	monitored   bool
	// configOf returns a member's configuration, by its order of joining. If it is
	// nil, all members follow the manual.
	configOf func(member int) memberConfig
	// afterPoll is called while a member still blocks rebalances.
	afterPoll func(context.Context)
	// eachSecond is called each second, before that second's records are sent.
	eachSecond func(s *simulation, second int)
}

// A memberConfig says how a member differs from what the manual recommends, so the
// zero value follows the manual.
type memberConfig struct {
	plainFair      bool // it lists assign.Fair, and so is like an older Balancer too
	pollsUnbounded bool
	commits        commitStyle
}

type commitStyle int

const (
	marksRecords commitStyle = iota
	autocommitsPolls
	commitsAfterEachPoll
	commitsEachRecord
)

func (c commitStyle) opts() []kgo.Opt {
	switch c {
	case marksRecords:
		return []kgo.Opt{kgo.AutoCommitMarks()}
	case autocommitsPolls:
		return nil
	default:
		return []kgo.Opt{kgo.DisableAutoCommit()}
	}
}

// evenGroup has equal members on equal partitions, and polls 1 s of work.
func evenGroup(members, partitions int) scenario {
	return scenario{
		speeds:      slices.Repeat([]float64{1}, members),
		partitions:  partitionsOf("orders", partitions, recordCost, 1),
		pollRecords: 2,
		peak:        peakLoad,
	}
}

func partitionsOf(topic string, count int, cost time.Duration, share float64) []simPartition {
	partitions := make([]simPartition, count)
	for p := range partitions {
		partitions[p] = simPartition{topic: topic, partition: int32(p), cost: cost, share: share / float64(count)}
	}
	return partitions
}

func (sc scenario) with(change func(*scenario)) scenario {
	change(&sc)
	return sc
}

func (sc scenario) topics() (topics []string) {
	for i := range sc.partitions {
		topics = append(topics, sc.partitions[i].topic)
	}
	return slices.Compact(topics)
}

// load returns the traffic in a given second. A load of 1 keeps one member of speed 1 busy.
func (sc scenario) load(second int) float64 {
	var capacity float64
	for _, speed := range sc.speeds {
		capacity += speed
	}
	if peakStart <= second && second < peakEnd {
		return sc.peak * capacity
	}
	return normalLoad * capacity
}

// An idealGroup has the least backlog that any balancer could achieve. Its only limit
// is that, for every k, the k busiest partitions can use at most the k fastest members.
type idealGroup struct {
	shares   []float64 // largest first
	backlogs []float64 // by k: of the k+1 busiest partitions together
}

func newIdealGroup(partitions []simPartition) *idealGroup {
	g := &idealGroup{backlogs: make([]float64, len(partitions))}
	for i := range partitions {
		g.shares = append(g.shares, partitions[i].share)
	}
	slices.SortFunc(g.shares, descending)
	return g
}

func descending(a, b float64) int { return cmp.Compare(b, a) }

// advance lets a second pass and returns the backlog.
func (g *idealGroup) advance(load float64, speeds []float64) float64 {
	slices.SortFunc(speeds, descending)
	var growth float64
	for k, share := range g.shares {
		growth += load * share
		if k < len(speeds) {
			growth -= speeds[k]
		}
		g.backlogs[k] = max(g.backlogs[k]+growth, 0)
	}
	return slices.Max(g.backlogs)
}

// A drainResult is how one balancer did in a scenario.
type drainResult struct {
	drain           int // seconds from the peak's end; 0 until the group has drained
	idealDrain      int // the same for the ideal group
	longestWait     time.Duration
	repeated        int
	lost            int64
	rebalances      []int // the seconds in which leveling rebalances began
	moves           int
	shortestGap     time.Duration  // between two leveling rebalances
	caughtUp        int            // the second from which the backlog was that of normal traffic
	lateGenerations int32          // of the group since then
	slowestStart    time.Duration  // from a late member's start to its first record done
	partitions      []simPartition // as they were when the ideal group had drained
}

func (r drainResult) ratio() float64 { return float64(r.drain) / float64(r.idealDrain) }

func (r drainResult) String() string {
	if r.idealDrain == 0 {
		return fmt.Sprintf("ran until a record had waited %.0f s", r.longestWait.Seconds())
	}
	drain := fmt.Sprintf("drains in %.2fx", r.ratio())
	if r.drain == 0 {
		drain = fmt.Sprintf("has not drained in %dx", max(*stickyLimit, 1))
	}
	return fmt.Sprintf("%s the ideal %d s; longest wait %.0f s", drain, r.idealDrain, r.longestWait.Seconds())
}

// runSticky may stop once a record has waited long enough, since the longest
// wait can only grow.
func runSticky(t *testing.T, sc scenario, enough time.Duration) (r drainResult) {
	kmontest.Virtual(t, func(t *testing.T) {
		s := newSimulation(t, sc, false)
		s.runPeak(&r, func(second int) bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			r.longestWait = s.longestWait
			if *stickyLimit == 0 && r.longestWait >= enough {
				return true
			}
			pastLimit := second >= peakEnd+max(*stickyLimit, 1)*r.idealDrain
			return r.idealDrain > 0 && (r.drain > 0 || pastLimit)
		})
	})
	return r
}

// runLeveling runs the peak, the drain and some normal traffic, and lets the group finish.
func runLeveling(t *testing.T, sc scenario) (r drainResult) {
	kmontest.Virtual(t, func(t *testing.T) {
		s := newSimulation(t, sc, true)
		s.runPeak(&r, func(second int) bool { return r.caughtUp > 0 && second >= r.caughtUp+secondsAfterDrain })
		for waited := 0; s.backlog() > 0 && waited < maxDrainSeconds; waited++ {
			time.Sleep(time.Second)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		r.longestWait = s.longestWait
		r.repeated = s.repeated
		r.lost = s.skipped
		for i := range s.partitions {
			r.lost += s.partitions[i].produced - s.partitions[i].consumed
			r.moves += s.partitions[i].ownerChanges
		}
		for _, m := range s.members[len(sc.speeds):] {
			require.False(t, m.firstWork.IsZero(), "a new member never got work")
			r.slowestStart = max(r.slowestStart, m.firstWork.Sub(m.joined))
		}
	})
	return r
}

// runPeak produces the standard peak and fills in r, until done returns true.
func (s *simulation) runPeak(r *drainResult, done func(second int) bool) {
	var (
		ideal         = newIdealGroup(s.partitions)
		highest       float64 // of the ideal group's backlogs
		lastRebalance time.Time
		generation    int32
	)
	r.shortestGap = time.Hour
	for second := 0; !done(second); second++ {
		require.Less(s.t, second, peakEnd+maxDrainSeconds, "the group never caught up")
		if s.eachSecond != nil {
			s.eachSecond(s, second)
		}
		idealBacklog := ideal.advance(s.load(second), s.presentSpeeds())
		highest = max(highest, idealBacklog)
		s.produce(s.load(second))

		if status := s.status(); status.LastRebalance.After(lastRebalance) {
			r.shortestGap = min(r.shortestGap, status.LastRebalance.Sub(lastRebalance))
			r.rebalances = append(r.rebalances, second)
			lastRebalance = status.LastRebalance
		}
		sincePeak := second + 1 - peakEnd
		backlog := s.backlog()
		if sincePeak <= 0 {
			continue
		}
		if r.idealDrain == 0 && idealBacklog <= drainedAt*highest {
			r.idealDrain = sincePeak
			r.partitions = s.snapshot()
		}
		if r.drain == 0 && backlog <= drainedAt*highest {
			r.drain = sincePeak
		}
		bothDrained := r.drain > 0 && r.idealDrain > 0
		if r.caughtUp == 0 && bothDrained && backlog <= s.load(second) {
			r.caughtUp = second
			generation = s.Kfake().GroupInfo(groupID).Epoch
		}
	}
	r.lateGenerations = s.Kfake().GroupInfo(groupID).Epoch - generation
}

func (s *simulation) presentSpeeds() (speeds []float64) {
	for _, m := range s.members {
		if m.Context().Err() == nil {
			speeds = append(speeds, m.speed)
		}
	}
	return speeds
}

func (s *simulation) snapshot() []simPartition {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.partitions)
}

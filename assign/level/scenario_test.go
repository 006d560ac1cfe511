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
	peakStart, peakEnd = 60, 360
	peakLoad, calmLoad = 1.3, 0.5
	// drainedAt is the share of the bound's highest backlog that counts as drained.
	drainedAt = 0.05
	// patience is the longest that a drain is followed.
	patience = 7200
	// calmSpell is how long a group that has caught up is watched.
	calmSpell = 90
)

var stickyPatience = flag.Int("sticky-patience", 0,
	"how many times the bound's drain time to follow cooperative-sticky for; 0 is only as long as the targets need")

const recordCost = 500 * time.Millisecond

// A scenario is a group and its traffic.
type scenario struct {
	speeds      []float64 // of the first members
	streams     []stream
	pollRecords int
	peak        float64
	memberOpts  func(member int) []kgo.Opt
	monitored   bool
	// habits tells where a member, by the order of joining, departs from the manual.
	habits func(member int) habits
	// afterPoll is called while a member still holds a rebalance up.
	afterPoll func(context.Context)
	// script is called each second, before that second's records are sent.
	script func(s *simulation, second int)
}

// The zero habits are those that the manual recommends.
type habits struct {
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
		streams:     streamsOf("orders", partitions, recordCost, 1),
		pollRecords: 2,
		peak:        peakLoad,
	}
}

func streamsOf(topic string, partitions int, cost time.Duration, share float64) []stream {
	streams := make([]stream, partitions)
	for p := range streams {
		streams[p] = stream{topic: topic, partition: int32(p), cost: cost, share: share / float64(partitions)}
	}
	return streams
}

func (sc scenario) with(change func(*scenario)) scenario {
	change(&sc)
	return sc
}

func (sc scenario) topics() (topics []string) {
	for i := range sc.streams {
		topics = append(topics, sc.streams[i].topic)
	}
	return slices.Compact(topics)
}

// load is in members of speed 1.
func (sc scenario) load(second int) float64 {
	var capacity float64
	for _, speed := range sc.speeds {
		capacity += speed
	}
	if peakStart <= second && second < peakEnd {
		return sc.peak * capacity
	}
	return calmLoad * capacity
}

// A fluidBound is the least backlog that any balancer could have: for every k,
// the k busiest partitions can use at most the k fastest members.
type fluidBound struct {
	shares []float64 // largest first
	queues []float64 // by k
}

func newFluidBound(streams []stream) *fluidBound {
	f := &fluidBound{queues: make([]float64, len(streams))}
	for i := range streams {
		f.shares = append(f.shares, streams[i].share)
	}
	slices.SortFunc(f.shares, descending)
	return f
}

func descending(a, b float64) int { return cmp.Compare(b, a) }

// advance lets a second pass and returns the backlog.
func (f *fluidBound) advance(load float64, speeds []float64) float64 {
	slices.SortFunc(speeds, descending)
	var growth float64
	for k, share := range f.shares {
		growth += load * share
		if k < len(speeds) {
			growth -= speeds[k]
		}
		f.queues[k] = max(f.queues[k]+growth, 0)
	}
	return slices.Max(f.queues)
}

// An outcome is what one balancer made of a scenario.
type outcome struct {
	drain, boundDrain int // seconds from the peak's end
	longestWait       time.Duration
	repeated          int
	lost              int64
	rebalances        []int // the seconds in which leveling ones began
	moves             int
	leastGap          time.Duration // between two of them
	caughtUp          int           // the second from which the backlog was that of a calm group
	lateGenerations   int32         // of the group since then
	slowestStart      time.Duration // from a late member's start to its first record done
	streams           []stream      // as they were when the bound had drained
}

func (o outcome) ratio() float64 { return float64(o.drain) / float64(o.boundDrain) }

func (o outcome) String() string {
	if o.boundDrain == 0 {
		return fmt.Sprintf("was followed until a record had waited %.0f s", o.longestWait.Seconds())
	}
	drain := fmt.Sprintf("drains in %.2fx", o.ratio())
	if o.drain == 0 {
		drain = fmt.Sprintf("has not drained in %dx", max(*stickyPatience, 1))
	}
	return fmt.Sprintf("%s the bound's %d s; longest wait %.0f s", drain, o.boundDrain, o.longestWait.Seconds())
}

// playSticky may stop once a record has waited long enough, since the longest
// wait can only grow.
func playSticky(t *testing.T, sc scenario, enough time.Duration) (o outcome) {
	kmontest.Virtual(t, func(t *testing.T) {
		s := newSimulation(t, sc, false)
		s.follow(&o, func(second int) bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			o.longestWait = s.longestWait
			if *stickyPatience == 0 && o.longestWait >= enough {
				return true
			}
			return o.boundDrain > 0 && (o.drain > 0 || second >= peakEnd+max(*stickyPatience, 1)*o.boundDrain)
		})
	})
	return o
}

// playLeveling runs the peak, the drain and a calm spell, and lets the group finish.
func playLeveling(t *testing.T, sc scenario) (o outcome) {
	kmontest.Virtual(t, func(t *testing.T) {
		s := newSimulation(t, sc, true)
		s.follow(&o, func(second int) bool { return o.caughtUp > 0 && second >= o.caughtUp+calmSpell })
		for waited := 0; s.backlog() > 0 && waited < patience; waited++ {
			time.Sleep(time.Second)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		o.longestWait = s.longestWait
		o.repeated = s.repeated
		o.lost = s.skipped
		for i := range s.streams {
			o.lost += s.streams[i].produced - s.streams[i].consumed
			o.moves += s.streams[i].handovers
		}
		for _, m := range s.members[len(sc.speeds):] {
			require.False(t, m.firstWork.IsZero(), "a new member never got work")
			o.slowestStart = max(o.slowestStart, m.firstWork.Sub(m.joined))
		}
	})
	return o
}

func (s *simulation) follow(o *outcome, done func(second int) bool) {
	var (
		bound, highest = newFluidBound(s.streams), 0.0
		lastRebalance  time.Time
		generation     int32
	)
	o.leastGap = time.Hour
	for second := 0; !done(second); second++ {
		require.Less(s.t, second, peakEnd+patience, "the group never caught up")
		if s.script != nil {
			s.script(s, second)
		}
		least := bound.advance(s.load(second), s.presentSpeeds())
		highest = max(highest, least)
		s.feed(s.load(second))

		if status := s.status(); status.LastRebalance.After(lastRebalance) {
			o.leastGap = min(o.leastGap, status.LastRebalance.Sub(lastRebalance))
			o.rebalances = append(o.rebalances, second)
			lastRebalance = status.LastRebalance
		}
		sincePeak, backlog := second+1-peakEnd, s.backlog()
		if sincePeak <= 0 {
			continue
		}
		if o.boundDrain == 0 && least <= drainedAt*highest {
			o.boundDrain = sincePeak
			o.streams = s.snapshot()
		}
		if o.drain == 0 && backlog <= drainedAt*highest {
			o.drain = sincePeak
		}
		if o.caughtUp == 0 && o.drain > 0 && o.boundDrain > 0 && backlog <= s.load(second) {
			o.caughtUp = second
			generation = s.Kfake().GroupInfo(groupID).Epoch
		}
	}
	o.lateGenerations = s.Kfake().GroupInfo(groupID).Epoch - generation
}

func (s *simulation) presentSpeeds() (speeds []float64) {
	for _, m := range s.members {
		if m.Context().Err() == nil {
			speeds = append(speeds, m.speed)
		}
	}
	return speeds
}

func (s *simulation) snapshot() []stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.streams)
}

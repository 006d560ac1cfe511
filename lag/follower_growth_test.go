package lag

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/causes"
)

// A growthPhase is a time of steady rates, in records per second.
type growthPhase struct {
	minutes  int
	traffic  []float64 // for each partition that the consumer owns
	capacity float64   // of the loop, or of each partition's worker
}

// A growthCase is a consumer's history, in whose last phase the backlog grows.
type growthCase struct {
	phases []growthPhase
	// workers gives each partition its own, which pauses the partition while it is behind.
	workers bool
	// batchEvery and commitEvery are in seconds. They make the end and the progress move in steps.
	batchEvery, commitEvery int
	// settleMinutes is how long after the last phase began the cause must be right, if not 5.
	settleMinutes int

	want string
	hot  []int32
}

func evenTraffic(partitions int, each float64) []float64 {
	return slices.Repeat([]float64{each}, partitions)
}

// growthSimulation is a consumer whose partitions' ends are renewed only every 30 s
// or so while they have a backlog.
type growthSimulation struct {
	growthCase
	rng     *rand.Rand
	history growthHistory
	logs    []*simulatedLog
	seconds int
	turn    int // the partition that a single loop is working on
}

type simulatedLog struct {
	*followedPartition
	unsent, end, done float64
	renewAt           int
}

func (s *growthSimulation) tick(phase growthPhase) {
	s.seconds += 2
	now := second(s.seconds)
	for i := len(s.logs); i < len(phase.traffic); i++ {
		p := newFollowedPartition(nil, now)
		p.Topic = "orders"
		p.Index = int32(i)
		// The offsets pass a multiple of 2^32 during the run.
		const start = 1<<33 - 5000
		unsent := phase.traffic[i] * float64((s.seconds-2)%max(s.batchEvery, 2))
		s.logs = append(s.logs, &simulatedLog{followedPartition: p, unsent: unsent, end: start, done: start})
	}
	s.logs = s.logs[:len(phase.traffic)]
	for i, log := range s.logs {
		log.unsent += 2 * phase.traffic[i] * (0.7 + 0.6*s.rng.Float64())
		if s.seconds%max(s.batchEvery, 2) == 0 {
			log.end += log.unsent
			log.unsent = 0
		}
	}
	s.work(2 * phase.capacity)

	var partitions []*followedPartition
	for _, log := range s.logs {
		caughtUp := log.end-log.done < 1
		log.Fetching = caughtUp
		log.Paused = s.workers && !caughtUp
		if int64(log.done) >= log.End || s.seconds >= log.renewAt {
			log.renewAt = s.seconds + 25 + s.rng.IntN(15)
			log.End = int64(log.end)
			log.At = now
			log.endSpeed.Observe(log.End, now)
		}
		if s.seconds%max(s.commitEvery, 2) == 0 {
			log.Position = int64(log.done)
		}
		partitions = append(partitions, log.followedPartition)
	}
	s.history.observe(partitions, now)
}

func (s *growthSimulation) work(budget float64) {
	if s.workers {
		for _, log := range s.logs {
			log.done = min(log.done+budget, log.end)
		}
		return
	}
	for range s.logs {
		log := s.logs[s.turn%len(s.logs)]
		handled := min(budget, log.end-log.done)
		log.done += handled
		budget -= handled
		if budget > 0 || s.seconds%120 == 0 {
			s.turn++
		}
	}
}

func (s *growthSimulation) explain() *Growth {
	return s.history.explain(s.history.partitions)
}

func (s *growthSimulation) run(phase growthPhase) {
	for range 30 * phase.minutes {
		s.tick(phase)
	}
}

func newGrowthSimulation(c growthCase, seed uint64) *growthSimulation {
	rng := rand.New(rand.NewPCG(seed, 0))
	return &growthSimulation{growthCase: c, rng: rng, seconds: 2 * rng.IntN(300)}
}

func growthCases() map[string]growthCase {
	calm := growthPhase{20, evenTraffic(6, 10), 100}
	calmWorkers := growthPhase{20, evenTraffic(6, 10), 20}
	skewed := func(busiest float64) []float64 { return []float64{10, 10, busiest, 10, 10, 10} }
	after := func(phases ...growthPhase) []growthPhase { return append([]growthPhase{calm}, phases...) }
	return map[string]growthCase{
		"never fast enough":         {phases: []growthPhase{{60, evenTraffic(6, 10), 40}}, want: causes.TooSlow},
		"never, with batches":       {phases: []growthPhase{{60, evenTraffic(6, 10), 40}}, batchEvery: 180, want: causes.TooSlow},
		"in turn, and far too slow": {phases: []growthPhase{{60, evenTraffic(2, 50), 20}}, want: causes.TooSlow},
		"its only partition":        {phases: []growthPhase{{20, []float64{50}, 100}, {60, []float64{200}, 100}}, want: causes.MoreTraffic},

		"more traffic, for hours":       {phases: after(growthPhase{300, evenTraffic(6, 30), 100}), want: causes.MoreTraffic},
		"a little more than it can":     {phases: after(growthPhase{60, evenTraffic(6, 18), 100}), settleMinutes: 7, want: causes.MoreTraffic},
		"partitions gained":             {phases: after(growthPhase{60, evenTraffic(12, 10), 100}), want: causes.MoreTraffic},
		"more traffic for workers":      {phases: []growthPhase{calmWorkers, {60, evenTraffic(6, 30), 20}}, workers: true, want: causes.MoreTraffic},
		"more traffic in batches":       {phases: after(growthPhase{60, evenTraffic(6, 30), 100}), batchEvery: 120, settleMinutes: 8, want: causes.MoreTraffic},
		"more traffic, rare commits":    {phases: after(growthPhase{60, evenTraffic(6, 30), 100}), commitEvery: 600, settleMinutes: 10, want: causes.MoreTraffic},
		"both, but mostly more traffic": {phases: after(growthPhase{60, evenTraffic(6, 30), 45}), want: causes.MoreTraffic},

		"slower, for hours":        {phases: after(growthPhase{300, evenTraffic(6, 10), 30}), want: causes.SlowerHandling},
		"a little slower":          {phases: after(growthPhase{60, evenTraffic(6, 10), 50}), want: causes.SlowerHandling},
		"slower, with batches":     {phases: after(growthPhase{60, evenTraffic(6, 10), 30}), batchEvery: 120, want: causes.SlowerHandling},
		"slower, with commits":     {phases: after(growthPhase{60, evenTraffic(6, 10), 30}), commitEvery: 60, want: causes.SlowerHandling},
		"slower workers":           {phases: []growthPhase{calmWorkers, {60, evenTraffic(6, 10), 5}}, workers: true, want: causes.SlowerHandling},
		"slower, partitions lost":  {phases: after(growthPhase{60, evenTraffic(3, 10), 15}), want: causes.SlowerHandling},
		"both, but mostly slower":  {phases: after(growthPhase{60, evenTraffic(6, 12), 20}), want: causes.SlowerHandling},
		"slower after a rise":      {phases: after(growthPhase{5, evenTraffic(6, 16), 100}, growthPhase{60, evenTraffic(6, 16), 70}), want: causes.SlowerHandling},
		"slower, with an old skew": {phases: []growthPhase{{20, skewed(200), 300}, {60, skewed(200), 100}}, want: causes.SlowerHandling},
		"slower, after a lull": {
			phases: after(growthPhase{90, evenTraffic(6, 10), 30}, growthPhase{12, evenTraffic(6, 1), 30}, growthPhase{60, evenTraffic(6, 10), 30}),
			want:   causes.SlowerHandling,
		},
		"slower, after an earlier incident": {
			phases: after(growthPhase{20, evenTraffic(6, 30), 100}, growthPhase{60, evenTraffic(6, 10), 100}, growthPhase{60, evenTraffic(6, 10), 30}),
			want:   causes.SlowerHandling,
		},
		"workers with fewer, busier partitions": {phases: []growthPhase{calmWorkers, {60, evenTraffic(2, 25), 20}}, workers: true, want: causes.TooSlow},

		"hot":                {phases: after(growthPhase{120, skewed(200), 100}), want: causes.HotPartition, hot: []int32{2}},
		"hot from the start": {phases: []growthPhase{{60, skewed(200), 100}}, want: causes.HotPartition, hot: []int32{2}},
		"hot for its worker": {phases: []growthPhase{calmWorkers, {60, skewed(40), 20}}, workers: true, want: causes.HotPartition, hot: []int32{2}},
		"two hot":            {phases: after(growthPhase{60, []float64{200, 5, 5, 200, 5, 5}, 100}), want: causes.HotPartition, hot: []int32{0, 3}},

		"busy, but a member could take it": {phases: after(growthPhase{60, skewed(70), 100}), want: causes.MoreTraffic},
		"busy, and the rest is too much":   {phases: after(growthPhase{60, []float64{150, 40, 40, 40, 40, 40}, 100}), want: causes.MoreTraffic},
	}
}

func TestGrowthHasTheRightCauseAndKeepsIt(t *testing.T) {
	for name, c := range growthCases() {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(20) {
				s := newGrowthSimulation(c, seed)
				last := c.phases[len(c.phases)-1]
				for _, phase := range c.phases[:len(c.phases)-1] {
					s.run(phase)
				}
				for tick := range 30 * last.minutes {
					s.tick(last)
					if tick < 30*max(c.settleMinutes, 5) || tick%15 != 0 {
						continue
					}
					growth := s.explain()
					var hot []int32
					for _, p := range growth.Hot {
						hot = append(hot, p.Partition)
					}
					require.Equal(t, c.want, growth.Cause, "seed %d, minute %d: %v, then %v", seed, tick/30, growth.Before, growth.Now)
					require.Equal(t, c.hot, hot, "seed %d, minute %d", seed, tick/30)
				}
				require.True(t, slices.ContainsFunc(s.logs, func(log *simulatedLog) bool { return log.end-log.done > 1000 }), "no backlog")
			}
		})
	}
}

func TestTheRatesBeforeDoNotDrift(t *testing.T) {
	s := newGrowthSimulation(growthCase{}, 1)
	s.run(growthPhase{20, evenTraffic(3, 20), 100})
	s.run(growthPhase{6, evenTraffic(6, 30), 100})
	before := *s.explain().Before
	assert.InDelta(t, 60, before.ProduceRate, 2)
	assert.InDelta(t, 60, before.ConsumeRate, 2)
	assert.Equal(t, 3, before.Partitions)

	s.run(growthPhase{600, evenTraffic(6, 30), 100})
	growth := s.explain()
	assert.Equal(t, before, *growth.Before)
	assert.InDelta(t, 180, growth.Now.ProduceRate, 5)
	assert.InDelta(t, 100, growth.Now.ConsumeRate, 1)
	assert.Equal(t, 6, growth.Now.Partitions)
}

func TestEqualChangesDoNotTakeTurnsAsTheCause(t *testing.T) {
	for seed := range uint64(20) {
		s := newGrowthSimulation(growthCase{}, seed)
		s.run(growthPhase{20, evenTraffic(6, 10), 100})
		s.run(growthPhase{5, evenTraffic(6, 15), 30})
		first := s.explain().Cause
		require.NotEqual(t, causes.TooSlow, first)
		for range 120 {
			s.run(growthPhase{1, evenTraffic(6, 15), 30})
			require.Equal(t, first, s.explain().Cause, "seed %d", seed)
		}
	}
}

func TestAHotPartitionOutlastsARebalanceButNotItsLoss(t *testing.T) {
	s := newGrowthSimulation(growthCase{}, 1)
	traffic := []float64{10, 10, 200}
	s.run(growthPhase{10, traffic, 100})
	require.Equal(t, causes.HotPartition, s.explain().Cause)

	s.history.observe(nil, second(s.seconds))
	for _, log := range s.logs {
		log.followedPartition = new(*log.followedPartition)
	}
	for range 5 {
		s.run(growthPhase{1, traffic, 100})
		require.Equal(t, causes.HotPartition, s.explain().Cause)
	}

	s.tick(growthPhase{traffic: traffic[:2], capacity: 100})
	assert.Equal(t, causes.TooSlow, s.explain().Cause)
	assert.Empty(t, s.explain().Hot)
}

func TestPartitionsThatArePausedForGoodOrUnknownAreLeftOutOfTheRates(t *testing.T) {
	var history growthHistory
	working, paused, unknown := newFollowedPartition(nil, second(0)), newFollowedPartition(nil, second(0)), newFollowedPartition(nil, second(0))
	partitions := []*followedPartition{working, paused, unknown}
	for at := int64(0); at < 3600; at += 2 {
		now := second(int(at))
		working.Reading = position.Reading{Index: 0, Position: 10 * at, End: 20 * at, At: now}
		paused.Reading = position.Reading{Index: 1, End: 500 * at, At: now, Paused: true}
		unknown.Reading = position.Reading{Index: 2, Position: position.Unknown, End: 500 * at, At: now}
		history.observe(partitions, now)
	}
	want := &Growth{Cause: causes.TooSlow, Now: &Rates{ProduceRate: 20, ConsumeRate: 10, Partitions: 3}}
	assert.Equal(t, want, history.explain(partitions))
}

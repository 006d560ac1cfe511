package lag

import (
	"math/rand/v2"
	"slices"
	"sort"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"

	"example.com/kmon/internal/side"
	"example.com/kmon/internal/wire"
)

// A scenario gives a partition's offsets at each second.
type scenario struct {
	end       func(s int64) int64
	commit    func(s int64) int64
	ownership func(s int64) ownership // nil for always owned
	denied    bool                    // whether peeks fail with TOPIC_AUTHORIZATION_FAILED
	limit     time.Duration           // of time lag; 0 for none
}

func clockAt(s int64) time.Time { return time.Unix(1e9+s, 0) }

// written returns the second in which an offset was written, up to a day before the scenario began.
func (sc scenario) written(offset, now int64) int64 {
	return int64(sort.Search(int(now+86400), func(i int) bool { return sc.end(int64(i)-86400) > offset })) - 86400
}

// run samples the scenario, and returns how many peeks that took.
func (sc scenario) run(interval, length int64, each func(s int64, p Partition)) (peeks int) {
	var partition watchedPartition
	member := new(watchedMember)
	timestamps := new(topicTimestamps)
	every := time.Duration(interval) * time.Second
	for s := int64(0); s <= length; s += interval {
		sample := offsetSample{at: clockAt(s), commit: sc.commit(s), stableEnd: sc.end(s), end: sc.end(s), member: member}
		sample.maxTimeLag = sc.limit
		sample.timestamps = timestamps
		if sc.ownership != nil {
			sample.ownership = sc.ownership(s)
		}
		partition.observe(uint64(s), sample, every)
		for search := partition.searchToPeekFor(every); search != nil; search = partition.searchToPeekFor(every) {
			mark := wire.Mark{Offset: search.next, Millis: clockAt(sc.written(search.next, s)).UnixMilli()}
			stamps := wire.Stamps{Marks: []wire.Mark{mark}, Last: mark}
			got := side.PeekResult{Sent: 100, Batches: wire.Batches{Count: 1, Records: 1, Next: search.next + 1, Stamps: stamps}}
			peeks++
			if sc.denied {
				got = side.PeekResult{Cause: "TOPIC_AUTHORIZATION_FAILED"}
			}
			search.recordPeek(side.Span{Offset: search.next}, got, 100, &sample)
		}
		partition.evaluate(every)
		each(s, partition.report("", time.Time{}))
	}
	return peeks
}

// statuses returns the statuses that the scenario goes through, and the last report.
func (sc scenario) statuses(interval, length int64) (seen []Status, last Partition) {
	sc.run(interval, length, func(_ int64, p Partition) {
		seen = append(seen, p.Status)
		last = p
	})
	return slices.Compact(seen), last
}

// steadyRate is a log end that has moved at one speed since before the scenario began.
func steadyRate(perSecond int64) func(int64) int64 {
	return func(s int64) int64 { return perSecond * max(s+1000, 0) }
}

// stepAt is an offset that changes once.
func stepAt(at, before, after int64) func(int64) int64 {
	return func(s int64) int64 {
		if s < at {
			return before
		}
		return after
	}
}

// commitEvery commits, every so often, what was there a second before.
func commitEvery(every int64, end func(int64) int64) func(int64) int64 {
	return func(s int64) int64 { return end(s/every*every - 1) }
}

// ownershipBetween is a partition that is owned, except from one second until another.
func ownershipBetween(from, to int64, during ownership) func(int64) ownership {
	return func(s int64) ownership {
		if from <= s && s < to {
			return during
		}
		return owned
	}
}

func TestAHealthyWatchedGroupStaysOK(t *testing.T) {
	const hour = 3600
	steady := steadyRate(200)
	late := stepAt(6*hour, 100, 101)
	bursts := func(s int64) int64 { return max(s, 0) / 600 * 50_000 }
	everyMinute := func(s int64) int64 { return steady(s / 60 * 60) }
	paused := func(s int64) int64 {
		if 600 <= s && s < 780 {
			s = 600
		}
		return steady(s - 5)
	}
	for name, sc := range map[string]scenario{
		"commits 5 s apart":             {end: steady, commit: commitEvery(5, steady)},
		"commits 60 s apart":            {end: steady, commit: commitEvery(60, steady)},
		"the same without Read":         {end: steady, commit: commitEvery(60, steady), denied: true},
		"bursts":                        {end: bursts, commit: func(s int64) int64 { return max(bursts(s)-max(50_000-s%600*250, 0), 0) }},
		"a record after six idle hours": {end: late, commit: commitEvery(60, late)},
		"empty during a deploy":         {end: steady, commit: paused, ownership: ownershipBetween(600, 780, noMembers)},
		"rebalancing during a deploy":   {end: steady, commit: paused, ownership: ownershipBetween(600, 780, rebalancing)},
		"began at the end":              {end: late, commit: stepAt(6*hour+60, noCommit, 101)},
		"assigns itself":                {end: steady, commit: everyMinute, ownership: ownershipBetween(0, 8*hour, noMembers)},
	} {
		for _, interval := range []int64{5, 15, 59, 60, 61, 601} {
			seen, _ := sc.statuses(interval, 7*hour)
			require.Equal(t, []Status{OK}, seen, "%s, sampled every %d s", name, interval)
		}
	}
}

func TestAWatchedPartitionInTrouble(t *testing.T) {
	steady := steadyRate(200)
	always := func(n int64) func(int64) int64 { return stepAt(0, n, n) }
	half := func(s int64) int64 { return steady(0) + s/5*5*100 }
	stopsAt120 := func(s int64) int64 { return steady(min(s, 120)) }
	for name, c := range map[string]struct {
		scenario
		want  []Status
		cause string
	}{
		"reads half of what is written": {scenario{end: steady, commit: half}, []Status{OK, FallingBehind}, ""},
		"the same without Read":         {scenario{end: steady, commit: half, denied: true}, []Status{OK, FallingBehind}, ""},
		"stops committing":              {scenario{end: steady, commit: stopsAt120}, []Status{OK, Stalled}, "not_committing"},
		"one stuck record":              {scenario{end: stepAt(60, 100, 101), commit: always(100)}, []Status{OK, Stalled}, "not_committing"},
		"stuck without Read":            {scenario{end: steady, commit: stopsAt120, denied: true}, []Status{OK, Stalled}, "offsets_only"},
		"stuck before the watch began":  {scenario{end: always(101), commit: always(100)}, []Status{Unknown, Stalled}, "not_committing"},
		"never commits":                 {scenario{end: stepAt(60, 100, 101), commit: always(noCommit)}, []Status{OK, Stalled}, "no_commit"},
		"rebalances for ever": {
			scenario{end: steady, commit: stopsAt120, ownership: ownershipBetween(120, 1e6, rebalancing)},
			[]Status{OK, Stalled}, "rebalancing",
		},
		"restarts while stalled": {
			scenario{end: steady, commit: stopsAt120, ownership: ownershipBetween(900, 930, noMembers)},
			[]Status{OK, Stalled}, "not_committing",
		},
		"dies": {
			scenario{end: steady, commit: stopsAt120, ownership: ownershipBetween(120, 1e6, noMembers)},
			[]Status{OK, Stopped}, "no_members",
		},
		"died long ago": {
			scenario{end: always(101), commit: always(100), ownership: ownershipBetween(0, 1e6, noMembers)},
			[]Status{Stopped}, "no_members",
		},
		"drops the topic": {
			scenario{end: steady, commit: stopsAt120, ownership: ownershipBetween(120, 1e6, unassigned)},
			[]Status{OK, Stopped}, "unassigned",
		},
		"dies and comes back": {scenario{
			end: stepAt(60, 100, 200), commit: stepAt(1020, 100, 200), ownership: ownershipBetween(60, 900, noMembers),
		}, []Status{OK, Stopped, OK}, ""},
		"rewinds and catches up": {scenario{
			end: always(1000), commit: func(s int64) int64 { return min(stepAt(120, 1000, s)(s), 1000) },
		}, []Status{OK, Rewound, OK}, ""},
	} {
		for _, interval := range []int64{15, 60} {
			seen, last := c.statuses(interval, 1800)
			require.Equal(t, c.want, seen, "%s, sampled every %d s", name, interval)
			require.Equal(t, c.cause, last.Cause, name)
			require.Equal(t, last.Status == OK, last.Since.IsZero(), name)
		}
	}
}

func TestAWatcherLearnsALongCommitInterval(t *testing.T) {
	steady := steadyRate(10)
	stalls := 0
	scenario{end: steady, commit: commitEvery(600, steady)}.run(15, 7200, func(s int64, p Partition) {
		if s >= 1200 {
			require.Equal(t, OK, p.Status, "at %d s", s)
		} else if p.Status == Stalled {
			stalls++
		}
	})
	require.Positive(t, stalls, "until it is learned, the long commit interval looks like a stall")
}

func TestWatchedTimeLagIsWithinAnIntervalOfTheTruth(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		ends, commits := []int64{0}, []int64{0}
		for s := range 3000 {
			ends = append(ends, ends[s]+random.Int64N(500)*max(random.Int64N(20)-18, 0))
			commits = append(commits, min(commits[s]+random.Int64N(30), ends[s+1]))
		}
		sc := scenario{end: func(s int64) int64 { return ends[max(s, 0)] }, commit: func(s int64) int64 { return commits[s] }}
		interval := 1 + random.Int64N(60)
		sc.run(interval, 3000, func(s int64, p Partition) {
			require.NotNil(t, p.TimeLag, "seed %d", seed)
			require.InDelta(t, s-sc.written(commits[s], s), float64(*p.TimeLag), float64(interval), "seed %d at %d s", seed, s)
		})
	}
}

func TestAWaitNearALongLimitIsKnownToAnIntervalWithoutTimestamps(t *testing.T) {
	const limit, troubleAt = 3600, 600
	steady := steadyRate(200)
	for percent := int64(0); percent < 80; percent += 7 {
		commit := func(s int64) int64 { return steady(min(s, troubleAt) + max(s-troubleAt, 0)*percent/100) }
		sc := scenario{end: steady, commit: commit, denied: true, limit: limit * time.Second}
		nearLimit := 0
		sc.run(15, 6*limit, func(s int64, p Partition) {
			truth := Seconds(s - sc.written(commit(s), s))
			if truth < limit-60 || truth > limit+60 {
				return
			}
			nearLimit++
			require.LessOrEqual(t, p.Uncommitted.Waited, truth, "at %d%% of the rate", percent)
			require.GreaterOrEqual(t, p.Uncommitted.Waited, truth-15, "at %d%% of the rate", percent)
		})
		require.Positive(t, nearLimit, "at %d%% of the rate", percent)
	}
}

func TestAWatcherPeeksOnlyWhenItMust(t *testing.T) {
	steady := steadyRate(200)
	ignore := func(int64, Partition) {}
	require.Equal(t, 1, scenario{end: steady, commit: commitEvery(5, steady)}.run(15, 3600, ignore), "at the start only")
	require.Equal(t, 1, scenario{end: steady, commit: stepAt(0, 5, 5)}.run(15, 3600, ignore), "the commit never moves")
	require.Equal(t, 13, scenario{end: steady, commit: stepAt(0, 5, 5), denied: true}.run(15, 3600, ignore), "every 5 min")
}

func TestWatchedValuesAreNeverNegativeAndHistoryStaysSmall(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 1))
		var partition watchedPartition
		var end int64
		for s := range int64(1000) {
			end = max(end+random.Int64N(100)-int64(seed%3), 0)
			sample := offsetSample{
				at:        clockAt(s),
				end:       end,
				stableEnd: max(end-random.Int64N(20), 0),
				start:     random.Int64N(50),
				commit:    random.Int64N(end>>(seed%2*8)+40) - 1, // far behind for odd seeds
				member:    new(watchedMember),
			}
			partition.observe(uint64(s), sample, time.Second)
			partition.evaluate(time.Second)
			p := partition.report("", time.Time{})
			switch {
			case sample.commit > sample.end:
				require.Nil(t, p.Lag, "seed %d", seed)
				require.NotEqual(t, OK, p.Status, "seed %d", seed)
			case sample.commit > sample.stableEnd:
				require.Equal(t, max(sample.end-max(sample.commit, sample.start), 0), *p.Lag, "seed %d", seed)
			default:
				require.Equal(t, max(sample.stableEnd-max(sample.commit, sample.start), 0), *p.Lag, "seed %d", seed)
			}
			require.True(t, p.Lead == nil || *p.Lead >= 0, "seed %d", seed)
			require.True(t, p.TimeLag == nil || *p.TimeLag >= 0, "seed %d", seed)
			size := int(unsafe.Sizeof(partition)+unsafe.Sizeof(*partition.firstNewRecord)) + partition.timeline.HeapBytes()
			require.LessOrEqual(t, size, 2000)
		}
	}
}

func TestAWatchedSampleGoesStaleAndIsNeverReplacedByAnOlderOne(t *testing.T) {
	var partition watchedPartition
	partition.observe(2, offsetSample{at: clockAt(10), commit: 3, stableEnd: 10, end: 10, member: new(watchedMember)}, time.Second)
	partition.observe(1, offsetSample{at: clockAt(11), commit: 1, stableEnd: 10, end: 10, member: new(watchedMember)}, time.Second)
	partition.fail(1, "no_response")
	partition.evaluate(time.Second)
	require.Equal(t, int64(7), *partition.report("", clockAt(10)).Lag)
	require.Equal(t, Partition{Status: Unknown, Cause: "stale"}, partition.report("", clockAt(11)))
}

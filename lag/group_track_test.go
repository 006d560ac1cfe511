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

// A watchStory gives a partition's offsets at each second.
type watchStory struct {
	end, commit func(s int64) int64
	custody     func(s int64) custody // nil for always owned
	denied      bool                  // whether peeks are
}

func watchTime(s int64) time.Time { return time.Unix(1e9+s, 0) }

// written returns the second in which an offset was written, up to a day before the story began.
func (y watchStory) written(offset, now int64) int64 {
	return int64(sort.Search(int(now+86400), func(i int) bool { return y.end(int64(i)-86400) > offset })) - 86400
}

// play samples the story, and returns how many peeks that took.
func (y watchStory) play(interval, length int64, each func(s int64, p Partition)) (peeks int) {
	var t track
	every := time.Duration(interval) * time.Second
	for s := int64(0); s <= length; s += interval {
		r := reading{at: watchTime(s), commit: y.commit(s), stable: y.end(s), end: y.end(s)}
		if y.custody != nil {
			r.custody = y.custody(s)
		}
		t.see(uint64(s), r, every)
		for b := t.wantsPeek(every); b != nil; b = t.wantsPeek(every) {
			mark := wire.Mark{Offset: b.next, Millis: watchTime(y.written(b.next, s)).UnixMilli()}
			got := side.Peeked{Batches: wire.Batches{Count: 1, Records: 1, Next: b.next + 1, Stamps: wire.Stamps{Marks: []wire.Mark{mark}, Last: mark}}}
			peeks++
			if y.denied {
				got = side.Peeked{Cause: "TOPIC_AUTHORIZATION_FAILED"}
			}
			b.take(side.Span{Offset: b.next}, got, 100, r)
		}
		t.judge(every)
		each(s, t.report("", time.Time{}))
	}
	return peeks
}

// statuses returns the statuses that the story goes through, and the last report.
func (y watchStory) statuses(interval, length int64) (seen []Status, last Partition) {
	y.play(interval, length, func(_ int64, p Partition) {
		seen = append(seen, p.Status)
		last = p
	})
	return slices.Compact(seen), last
}

func watchRate(perSecond int64) func(int64) int64 {
	return func(s int64) int64 { return perSecond * max(s+1000, 0) }
}

func watchStep(at, before, after int64) func(int64) int64 {
	return func(s int64) int64 {
		if s < at {
			return before
		}
		return after
	}
}

// watchCommits commits, every so often, what was there a second before.
func watchCommits(every int64, end func(int64) int64) func(int64) int64 {
	return func(s int64) int64 { return end(s/every*every - 1) }
}

func watchBetween(from, to int64, c custody) func(int64) custody {
	return func(s int64) custody {
		if from <= s && s < to {
			return c
		}
		return owned
	}
}

func TestAHealthyWatchedGroupStaysOK(t *testing.T) {
	const hour = 3600
	steady, late := watchRate(200), watchStep(6*hour, 100, 101)
	bursts := func(s int64) int64 { return max(s, 0) / 600 * 50_000 }
	paused := func(s int64) int64 {
		if 600 <= s && s < 780 {
			s = 600
		}
		return steady(s - 5)
	}
	for name, story := range map[string]watchStory{
		"commits 5 s apart":             {end: steady, commit: watchCommits(5, steady)},
		"commits 60 s apart":            {end: steady, commit: watchCommits(60, steady)},
		"the same without Read":         {end: steady, commit: watchCommits(60, steady), denied: true},
		"bursts":                        {end: bursts, commit: func(s int64) int64 { return max(bursts(s)-max(50_000-s%600*250, 0), 0) }},
		"a record after six idle hours": {end: late, commit: watchCommits(60, late)},
		"empty during a deploy":         {end: steady, commit: paused, custody: watchBetween(600, 780, noMembers)},
		"rebalancing during a deploy":   {end: steady, commit: paused, custody: watchBetween(600, 780, rebalancing)},
		"began at the end":              {end: late, commit: watchStep(6*hour+60, noCommit, 101)},
		"assigns itself":                {end: steady, commit: func(s int64) int64 { return steady(s / 60 * 60) }, custody: watchBetween(0, 8*hour, noMembers)},
	} {
		for _, interval := range []int64{5, 15, 59, 60, 61, 601} {
			seen, _ := story.statuses(interval, 7*hour)
			require.Equal(t, []Status{OK}, seen, "%s, sampled every %d s", name, interval)
		}
	}
}

func TestAWatchedPartitionInTrouble(t *testing.T) {
	steady, always := watchRate(200), func(n int64) func(int64) int64 { return watchStep(0, n, n) }
	half := func(s int64) int64 { return steady(0) + s/5*5*100 }
	halting := func(s int64) int64 { return steady(min(s, 120)) }
	for name, c := range map[string]struct {
		watchStory
		want  []Status
		cause string
	}{
		"reads half of what is written": {watchStory{end: steady, commit: half}, []Status{OK, FallingBehind}, ""},
		"the same without Read":         {watchStory{end: steady, commit: half, denied: true}, []Status{OK, FallingBehind}, ""},
		"stops committing":              {watchStory{end: steady, commit: halting}, []Status{OK, Stalled}, "not_committing"},
		"one stuck record":              {watchStory{end: watchStep(60, 100, 101), commit: always(100)}, []Status{OK, Stalled}, "not_committing"},
		"stuck without Read":            {watchStory{end: steady, commit: halting, denied: true}, []Status{OK, Stalled}, "offsets_only"},
		"stuck before the watch began":  {watchStory{end: always(101), commit: always(100)}, []Status{Unknown, Stalled}, "not_committing"},
		"never commits":                 {watchStory{end: watchStep(60, 100, 101), commit: always(noCommit)}, []Status{OK, Stalled}, "no_commit"},
		"rebalances for ever":           {watchStory{end: steady, commit: halting, custody: watchBetween(120, 1e6, rebalancing)}, []Status{OK, Stalled}, "rebalancing"},
		"restarts while stalled":        {watchStory{end: steady, commit: halting, custody: watchBetween(900, 930, noMembers)}, []Status{OK, Stalled}, "not_committing"},
		"dies":                          {watchStory{end: steady, commit: halting, custody: watchBetween(120, 1e6, noMembers)}, []Status{OK, Stopped}, "no_members"},
		"died long ago":                 {watchStory{end: always(101), commit: always(100), custody: watchBetween(0, 1e6, noMembers)}, []Status{Stopped}, "no_members"},
		"drops the topic":               {watchStory{end: steady, commit: halting, custody: watchBetween(120, 1e6, unassigned)}, []Status{OK, Stopped}, "unassigned"},
		"dies and comes back": {watchStory{
			end: watchStep(60, 100, 200), commit: watchStep(1020, 100, 200), custody: watchBetween(60, 900, noMembers),
		}, []Status{OK, Stopped, OK}, ""},
		"goes back and regains its place": {watchStory{
			end: always(1000), commit: func(s int64) int64 { return min(watchStep(120, 1000, s)(s), 1000) },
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

func TestAWatcherLearnsASlowRhythmOfCommits(t *testing.T) {
	steady, stalls := watchRate(10), 0
	watchStory{end: steady, commit: watchCommits(600, steady)}.play(15, 7200, func(s int64, p Partition) {
		if s >= 1200 {
			require.Equal(t, OK, p.Status, "at %d s", s)
		} else if p.Status == Stalled {
			stalls++
		}
	})
	require.Positive(t, stalls, "until it is learned, the rhythm looks like a stall")
}

func TestWatchedTimeLagIsWithinAnIntervalOfTheTruth(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		ends, commits := []int64{0}, []int64{0}
		for s := range 3000 {
			ends = append(ends, ends[s]+random.Int64N(500)*max(random.Int64N(20)-18, 0))
			commits = append(commits, min(commits[s]+random.Int64N(30), ends[s+1]))
		}
		story := watchStory{end: func(s int64) int64 { return ends[max(s, 0)] }, commit: func(s int64) int64 { return commits[s] }}
		interval := 1 + random.Int64N(60)
		story.play(interval, 3000, func(s int64, p Partition) {
			require.NotNil(t, p.TimeLag, "seed %d", seed)
			require.InDelta(t, s-story.written(commits[s], s), float64(*p.TimeLag), float64(interval), "seed %d at %d s", seed, s)
		})
	}
}

func TestAWatcherPeeksOnlyWhenItMust(t *testing.T) {
	steady, ignore := watchRate(200), func(int64, Partition) {}
	require.Equal(t, 1, watchStory{end: steady, commit: watchCommits(5, steady)}.play(15, 3600, ignore), "at the start only")
	require.Equal(t, 1, watchStory{end: steady, commit: watchStep(0, 5, 5)}.play(15, 3600, ignore), "the commit never moves")
	require.Equal(t, 13, watchStory{end: steady, commit: watchStep(0, 5, 5), denied: true}.play(15, 3600, ignore), "every 5 min")
}

func TestWatchedValuesAreNeverNegativeAndHistoryStaysSmall(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 1))
		var k track
		var end int64
		for s := range int64(1000) {
			end = max(end+random.Int64N(100)-int64(seed%3), 0)
			r := reading{at: watchTime(s), end: end, stable: end - random.Int64N(20), start: random.Int64N(50), commit: random.Int64N(end>>(seed%2*8)+40) - 1}
			k.see(uint64(s), r, time.Second)
			k.judge(time.Second)
			p := k.report("", time.Time{})
			require.Equal(t, max(r.stable-max(r.commit, r.start), 0), *p.Lag, "seed %d", seed)
			require.True(t, p.Lead == nil || *p.Lead >= 0, "seed %d", seed)
			require.True(t, p.TimeLag == nil || *p.TimeLag >= 0, "seed %d", seed)
			require.LessOrEqual(t, int(unsafe.Sizeof(k)+unsafe.Sizeof(*k.due))+cap(k.timeline.packed), 2000)
		}
	}
}

func TestAWatchedReadingGoesStaleAndIsNeverReplacedByAnOlder(t *testing.T) {
	var k track
	k.see(2, reading{at: watchTime(10), commit: 3, stable: 10, end: 10}, time.Second)
	k.see(1, reading{at: watchTime(11), commit: 1, stable: 10, end: 10}, time.Second)
	k.fail(1, "no_response")
	k.judge(time.Second)
	require.Equal(t, int64(7), *k.report("", watchTime(10)).Lag)
	require.Equal(t, Partition{Status: Unknown, Cause: "stale"}, k.report("", watchTime(11)))
}

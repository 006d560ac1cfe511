package estimate

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// twoSteps has the end at 100 until second 10, at 200 from second 20 to 30, and at 300 from second 40.
func twoSteps() *Timeline {
	var line Timeline
	for i, end := range []int64{100, 100, 200, 200, 300} {
		line.Observe(end, second(10*i), 0)
	}
	return &line
}

func TestWrittenAt(t *testing.T) {
	var none time.Time
	for name, c := range map[string]struct {
		offset    int64
		timestamp time.Time
		want      time.Time
	}{
		"the first of a step":                  {100, none, second(10)},
		"the middle of a step":                 {250, none, second(35)},
		"a timestamp within the window":        {150, second(12), second(12)},
		"a timestamp that is too early":        {250, second(-500), second(30)},
		"a timestamp that is too late":         {150, second(500), second(20)},
		"older than the timeline":              {99, none, none},
		"older, with a timestamp":              {99, second(-500), second(-500)},
		"older, with a timestamp that is late": {99, second(500), second(0)},
		"not written yet":                      {300, second(40), none},
	} {
		assert.Equal(t, c.want, twoSteps().WrittenAt(c.offset, c.timestamp), name)
	}
}

func TestATimelineForgetsWhatIsNoLongerNeeded(t *testing.T) {
	line := twoSteps()
	line.Observe(300, second(50), 250)
	assert.Equal(t, second(35), line.WrittenAt(250, time.Time{}))
	assert.Zero(t, line.WrittenAt(150, time.Time{}))
}

func TestATruncatedLogHasItsOffsetsWrittenAgain(t *testing.T) {
	line := twoSteps()
	line.Observe(200, second(50), 0)
	assert.Zero(t, line.WrittenAt(250, time.Time{}))
	line.Observe(300, second(60), 0)
	assert.Equal(t, second(55), line.WrittenAt(250, time.Time{}))
}

func TestABurstAfterDaysOfIdlenessIsYoung(t *testing.T) {
	var line Timeline
	const idle = 75 * 3600
	for at := 0; at <= idle; at += 30 {
		line.Observe(100, second(at), 100)
	}
	line.Observe(50_100, second(idle+30), 100)
	assert.Equal(t, second(idle), line.WrittenAt(100, time.Time{}))
	assert.Equal(t, second(idle+15), line.WrittenAt(25_100, time.Time{}))
	assert.Zero(t, line.WrittenAt(99, time.Time{}), "older than the timeline")
}

func TestPackingKeepsAnyValuesExactly(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	anySize := func() int64 { return int64(rng.Uint64()) >> rng.IntN(64) }
	var line Timeline
	for range 200 {
		want := make([]observedEnd, 1+rng.IntN(MaxEnds))
		for i := range want {
			want[i] = observedEnd{offset: anySize(), firstSeen: anySize(), lastSeen: anySize()}
		}
		line.pack(want)
		require.Equal(t, want, slices.Collect(line.unpack()))
	}
}

func TestAFullTimelineGoesOnWithoutAllocating(t *testing.T) {
	var line Timeline
	var at int
	observe := func() {
		at++
		line.Observe(int64(at), second(at), 0)
	}
	for range 1000 {
		observe()
	}
	assert.Len(t, slices.Collect(line.unpack()), MaxEnds)
	assert.Zero(t, testing.AllocsPerRun(100, observe))
}

func TestATimelineStaysSmallAndBoundsTheTrueTime(t *testing.T) {
	for seed := range uint64(5) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var line Timeline
		var writtenAt []int // by offset
		for at := range 5000 {
			for range rng.IntN(3) {
				writtenAt = append(writtenAt, at)
			}
			line.Observe(int64(len(writtenAt)), second(at), 0)
		}
		assert.LessOrEqual(t, line.HeapBytes(), 256, "seed %d", seed)

		for offset, at := range writtenAt {
			require.Equal(t, second(at), line.WrittenAt(int64(offset), second(at)), "seed %d: a true timestamp is kept", seed)
			if offset > 2 { // the first few may be older than the timeline
				corrected := line.WrittenAt(int64(offset), second(-1e6))
				require.WithinDuration(t, second(at), corrected, 400*time.Second, "seed %d: a false one is corrected", seed)
			}
		}
	}
}

func TestThinningKeepsWhenTheOldestRecordCame(t *testing.T) {
	var line Timeline
	const oldest = 100
	for at := range 7200 {
		line.Observe(int64(at), second(at), min(int64(at), oldest))
	}
	require.Len(t, slices.Collect(line.unpack()), MaxEnds)
	assert.True(t, line.Window(oldest).AtMost(time.Second))
}

func TestATimelineForALimitGrowsOnlyWhileItsBacklogIsOld(t *testing.T) {
	var line Timeline
	var at int
	observeBehind := func(seconds int, limit time.Duration) {
		at++
		line.ObserveForLimit(int64(at), second(at), int64(at-seconds), limit)
	}
	count := func() int { return len(slices.Collect(line.unpack())) }
	for range 1000 {
		observeBehind(200, time.Hour)
	}
	assert.LessOrEqual(t, count(), MaxEnds)

	for range 4000 {
		observeBehind(1e6, time.Hour)
	}
	assert.Equal(t, int(time.Hour/limitStep), count())
	assert.Zero(t, testing.AllocsPerRun(100, func() { observeBehind(1e6, time.Hour) }))

	for range 6000 {
		observeBehind(1e6, 1000*time.Hour)
	}
	assert.Equal(t, maxEndsForLimit, count())
	assert.LessOrEqual(t, line.HeapBytes(), 8<<10)

	observeBehind(0, time.Hour)
	assert.LessOrEqual(t, line.HeapBytes(), smallPackedBytes)
}

package lag

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/internal/bridge/position"
)

func second(n int) time.Time { return time.Unix(1e9+int64(n), 0) }

func TestNoReadingsMakeAValueNegative(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		offset := func() int64 { return rng.Int64N(1001) - 1 }
		p, known := newProgress(nil, second(0)), 0
		for i := range 100 {
			now := second(10 * i)
			skipped := p.update(position.Reading{
				Position: offset(), Committed: offset(), CommitKnown: true, Start: offset(), End: offset() + 1,
				At: now.Add(-time.Duration(rng.IntN(60)) * time.Second), Written: second(rng.IntN(2000)),
				Skipped: rng.Int64N(10), SkippedTo: offset(), Tenure: rng.Int32N(2), OfEarlier: rng.IntN(2) == 0,
			}, now)
			require.GreaterOrEqual(t, skipped, int64(0), "seed %d", seed)

			r := p.report(time.Minute, now)
			require.Equal(t, r.Lag == nil, r.Status == Unknown, "seed %d", seed)
			for _, v := range []*int64{r.Lag, r.CommittedLag, r.Lead, r.Start, r.End, r.Position, r.Committed} {
				require.True(t, v == nil || *v >= 0, "seed %d", seed)
			}
			for _, v := range []*Seconds{r.TimeLag, r.CatchUpIn, r.OvertakenIn} {
				require.True(t, v == nil || *v >= 0, "seed %d", seed)
			}
			if r.Lag != nil {
				known++
			}
		}
		require.Greater(t, known, 50)
	}
}

func TestACommitBeyondTheEndIsNoLag(t *testing.T) {
	p := newProgress(nil, second(0))
	p.update(position.Reading{Position: 1030, Committed: 1030, CommitKnown: true, End: 1000, At: second(0)}, second(1))
	r := p.report(time.Minute, second(1))
	assert.Equal(t, []*int64{new(int64(0)), new(int64(0))}, []*int64{r.Lag, r.CommittedLag})
}

func TestABurstAfterDaysOfIdlenessIsYoung(t *testing.T) {
	var line timeline
	const idle = 75 * 3600
	for at := 0; at <= idle; at += 30 {
		line.see(100, second(at), 100)
	}
	line.see(50_100, second(idle+30), 100)
	assert.Equal(t, second(idle), line.written(100, time.Time{}))
	assert.Equal(t, second(idle+15), line.written(25_100, time.Time{}))
	assert.Zero(t, line.written(99, time.Time{}), "older than all sightings")
}

func TestPackingKeepsAnySightingsExactly(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	anySize := func() int64 { return int64(rng.Uint64()) >> rng.IntN(64) }
	var line timeline
	for range 200 {
		want := make([]sighting, 1+rng.IntN(maxSightings))
		for i := range want {
			want[i] = sighting{anySize(), anySize(), anySize()}
		}
		line.pack(want)
		require.Equal(t, want, slices.Collect(line.sightings()))
	}
}

func TestAFullTimelineGoesOnWithoutAllocating(t *testing.T) {
	var line timeline
	var at int
	see := func() { at++; line.see(int64(at), second(at), 0) }
	for range 1000 {
		see()
	}
	assert.Len(t, slices.Collect(line.sightings()), maxSightings)
	assert.Zero(t, testing.AllocsPerRun(100, see))
}

func TestATimelineStaysSmallAndBoundsTheTruth(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	var line timeline
	var writtenAt []int // by offset
	for at := range 5000 {
		for range rng.IntN(3) {
			writtenAt = append(writtenAt, at)
		}
		line.see(int64(len(writtenAt)), second(at), 0)
	}
	assert.Less(t, int(unsafe.Sizeof(progress{})+unsafe.Sizeof(*retention{}.advances))+cap(line.packed), 1000)
	for offset, at := range writtenAt {
		require.Equal(t, second(at), line.written(int64(offset), second(at)), "a true timestamp is believed")
		if offset > 2 {
			require.WithinDuration(t, second(at), line.written(int64(offset), second(-1e6)), 400*time.Second, "a false one is not")
		}
	}
}

func TestATrendGoesByLowPoints(t *testing.T) {
	for name, c := range map[string]struct {
		backlog func(at int) int
		from    int // the first second at which it rises, or 0
	}{
		"steady growth":       {func(at int) int { return at }, 300},
		"growth after a calm": {func(at int) int { return max(at-250, 0) }, 550},
		"a rising sawtooth":   {func(at int) int { return at + 50*(at%60) }, 300},
		"ever higher peaks":   {func(at int) int { return at * (at % 60) }, 0},
		"a step":              {func(at int) int { return 1000 * min(at/120, 1) }, 0},
		"catching up":         {func(at int) int { return 10_000 - at + 50*(at%60) }, 0},
	} {
		var tr trend
		var from int
		for at := 0; at < 1200 && from == 0; at++ {
			tr.see(int64(c.backlog(at)), second(at), trendSpan)
			if tr.rising() {
				from = at
			}
		}
		assert.Equal(t, c.from, from, name)
	}
}

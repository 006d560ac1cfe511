package lag

import (
	"math/rand/v2"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/internal/bridge/position"
)

func second(n int) time.Time { return time.Unix(1e9+int64(n), 0) }

func newTestConsumer() *followedConsumer {
	return newFollowedConsumer(position.Consumer{CommitInterval: 5 * time.Second}, thresholds{grace: 30 * time.Second, stuck: 5 * time.Minute})
}

func TestNoReadingsMakeAValueNegative(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		offset := func() int64 { return rng.Int64N(1001) - 1 }
		p := newFollowedPartition(nil, second(0))
		c := newTestConsumer()
		known := 0
		for i := range 100 {
			now := second(10 * i)
			changed := p.update(position.Reading{
				Position: offset(), Committed: offset(), CommitKnown: true, Start: offset(), End: offset() + 1,
				At: now.Add(-time.Duration(rng.IntN(60)) * time.Second), Written: second(rng.IntN(2000)),
				Skipped: &position.Skipped{Count: rng.Int64N(10), To: offset()}, Serial: rng.Int32N(2), OfEarlier: rng.IntN(2) == 0,
			}, &c.habit, now)
			require.GreaterOrEqual(t, changed.skipped, int64(0), "seed %d", seed)

			r := c.reportPartition(p, now)
			require.False(t, r.Lag == nil && r.Status == OK, "seed %d", seed)
			if s := r.Stages; s != nil {
				require.Equal(t, *r.Lag, s.Buffer+s.Broker, "seed %d", seed)
				require.GreaterOrEqual(t, min(s.Application, s.Buffer, s.Broker, s.Held), int64(0), "seed %d", seed)
			}
			for _, v := range []*int64{r.Lag, r.CommittedLag, r.Lead, r.Start, r.End, r.Position, r.Committed, r.Offset} {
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
	p := newFollowedPartition(nil, second(0))
	p.update(position.Reading{Position: 1030, Committed: 1030, CommitKnown: true, End: 1000, At: second(0)}, new(habit), second(1))
	r := p.report(second(1))
	assert.Equal(t, []*int64{new(int64(0)), new(int64(0))}, []*int64{r.Lag, r.CommittedLag})
}

func TestAFollowedPartitionWithFullHistoryStaysSmall(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	var p followedPartition
	var end int64
	for at := range 5000 {
		end += int64(rng.IntN(3))
		p.timeline.Observe(end, second(at), 0)
		p.retention.Observe(end, end, second(at))
	}
	assert.Less(t, int(unsafe.Sizeof(p))+p.retention.HeapBytes()+p.timeline.HeapBytes(), 1000)
}

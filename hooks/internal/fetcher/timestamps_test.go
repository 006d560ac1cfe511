package fetcher

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/internal/wire"
)

// oneBatch returns the stamps of an answer whose records were written at these seconds.
func oneBatch(first, last, firstSecond, lastSecond int64) *wire.Stamps {
	return &wire.Stamps{Marks: []wire.Mark{{Offset: first, Millis: firstSecond * 1000}}, Last: wire.Mark{Offset: last, Millis: lastSecond * 1000}}
}

func TestTimestampsOfEarlierAnswers(t *testing.T) {
	var kept timestamps
	kept.add(0, oneBatch(0, 10, 100, 110))
	kept.add(11, oneBatch(13, 13, 500, 500)) // after two markers
	kept.add(14, oneBatch(14, 20, 600, 600))
	for offset, want := range map[int64]wire.Mark{
		0:  {Offset: 0, Millis: 100_000},
		5:  {Offset: 5, Millis: 105_000},
		11: {Offset: 13, Millis: 500_000},
		17: {Offset: 17, Millis: 600_000},
		21: {Offset: 21},
	} {
		got, _ := kept.find(offset)
		assert.Equal(t, want, got)
	}

	kept.add(5, oneBatch(0, 10, 100, 110))
	got, _ := kept.find(14)
	assert.Zero(t, got.Millis, "the records after a seek have yet to come again")
	kept.forgetBefore(11)
	assert.Empty(t, kept.stamps)
}

func TestTheTimestampOfAStuckRecordStaysWhileMemoryIsBounded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var kept timestamps
	kept.add(0, oneBatch(0, 100, 1000, 1100))
	next := int64(101)
	second := int64(1100)
	for range 5000 {
		kept.forgetBefore(40)
		last := next + random.Int64N(50)
		second += random.Int64N(20)
		kept.add(next, oneBatch(next, last, second, second))
		next = last + 1
		require.LessOrEqual(t, len(kept.stamps), maxStamps)
	}
	require.Len(t, kept.stamps, maxStamps)
	got, _ := kept.find(40)
	assert.Equal(t, wire.Mark{Offset: 40, Millis: 1_040_000}, got)
}

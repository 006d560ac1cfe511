package canary

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (tracker *recordTracker) write(sequence uint64, offset int64) anomalies {
	return tracker.acknowledge(tracker.send(sequence, true, &sendTimes{count: 1}), offset, time.Now())
}

func TestATruncatedLogLosesRecordsThatWereAlreadyRead(t *testing.T) {
	var tracker recordTracker
	for offset := range int64(5) {
		tracker.write(uint64(offset+1), offset)
		tracker.read(uint64(offset+1), offset)
	}
	tracker.position = 5

	assert.Equal(t, anomalies{lost: 2}, tracker.write(6, 3))
	assert.Equal(t, int64(3), tracker.position, "the reader goes back for the new record")
	assert.Zero(t, tracker.write(7, 4), "each loss counts once")
	_, found := tracker.read(3, 2)
	assert.Zero(t, found, "reading an offset again is no repeat")
}

func TestRecordsInFlightTogetherMayLandInEitherOrder(t *testing.T) {
	var tracker recordTracker
	first, second := tracker.send(1, true, &sendTimes{count: 1}), tracker.send(2, true, &sendTimes{count: 1})
	assert.Zero(t, tracker.acknowledge(first, 1, time.Now()))
	assert.Zero(t, tracker.acknowledge(second, 0, time.Now()))
	for offset, tracked := range []*trackedRecord{second, first} {
		got, found := tracker.read(tracked.sequence, int64(offset))
		assert.Same(t, tracked, got)
		assert.Zero(t, found)
	}
}

func TestATrackerThatIsNotReadStaysSmallAndFindsNoLoss(t *testing.T) {
	var tracker recordTracker
	for offset := range int64(10 * maxTracked) {
		require.Zero(t, tracker.write(uint64(offset+1), offset))
	}
	assert.Len(t, tracker.records, maxTracked)
	assert.Zero(t, tracker.findLost(time.Now(), 0))
	assert.Zero(t, tracker.findLost(time.Now().Add(time.Hour), 0))
}

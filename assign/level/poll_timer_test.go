package level

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// timePolls takes a snapshot each second. polled has the number of records that
// the member polled before each.
func timePolls(buffered bool, polled ...int64) *pollTimer {
	var (
		timer    pollTimer
		position int64
	)
	for second, records := range polled {
		position += records
		timer.add(clientSnapshot{
			at:          time.Unix(int64(1+second), 0),
			uncommitted: offsets{partitionA(0): position},
			commits:     offsets{partitionA(0): 0},
			hasBuffered: buffered,
		})
	}
	return &timer
}

func TestTheLongestPoll(t *testing.T) {
	for name, test := range map[string]struct {
		polled []int64
		want   time.Duration
	}{
		"steady polls":                    {[]int64{10, 10, 10, 10}, time.Second},
		"one that has ended":              {[]int64{10, 0, 0, 0, 10, 10, 10}, 4 * time.Second},
		"one that drags on":               {[]int64{10, 10, 0, 0, 0, 0, 0}, 5 * time.Second},
		"a huge one that has just begun":  {[]int64{10, 10, 10, 3000}, 5 * time.Minute},
		"the first is not taken as short": {[]int64{10, 0}, pollWindow},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, test.want, timePolls(true, test.polled...).longest())
		})
	}
}

func TestAPollFromAnUnknownOffsetIsNotTakenAsShort(t *testing.T) {
	timer := timePolls(true, 10, 10, 10)
	next := timer.last
	next.at = next.at.Add(time.Second)
	next.uncommitted = offsets{partitionA(0): 30, partitionA(1): 5000}
	timer.add(next)
	assert.Equal(t, pollWindow, timer.longest())
}

func TestWaitingForRecordsIsNotALongPoll(t *testing.T) {
	timer := timePolls(false, 10, 10, 10)
	for range 20 {
		timer.add(clientSnapshot{at: timer.last.at.Add(time.Second), commits: offsets{partitionA(0): 30}})
	}
	assert.Equal(t, time.Second, timer.longest())
	assert.False(t, timer.isBusy())
}

func TestBusyTakesMostOfTheRecentSnapshots(t *testing.T) {
	assert.False(t, timePolls(true, make([]int64, busySnapshots-1)...).isBusy())
	assert.True(t, timePolls(true, make([]int64, busySnapshots)...).isBusy())
}

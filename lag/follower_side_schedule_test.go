package lag

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/kmon/internal/timing"
)

func TestSideQueriesBackOffOnlyWhileNothingIsAnswered(t *testing.T) {
	var schedule sideSchedule
	now := second(0)
	assertPause := func(anyAnswered, anyFailed bool, seconds int) {
		t.Helper()
		schedule.finish(anyAnswered, anyFailed, timing.DefaultGrace, now)
		pause := time.Duration(seconds) * time.Second
		assert.WithinRange(t, schedule.notBefore, now.Add(pause), now.Add(pause+pause/6))
		now = schedule.notBefore
	}

	for _, seconds := range []int{5, 10, 20, 40, 80, 160} {
		assertPause(false, true, seconds)
	}
	for range 100 {
		assertPause(false, true, 300)
	}
	assertPause(true, true, 30)
	assert.Equal(t, second(0), schedule.failingSince)

	assertPause(true, false, 5)
	assert.Zero(t, schedule.failingSince)
	assertPause(false, true, 5)
}

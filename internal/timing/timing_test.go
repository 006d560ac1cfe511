package timing_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/kmon/internal/timing"
)

var never time.Time

func at(seconds int) time.Time { return time.Unix(int64(1000+seconds), 0) }

func TestZeroTimeMeansNever(t *testing.T) {
	assert.Equal(t, at(1), timing.Earliest(at(2), at(1)))
	assert.Equal(t, at(1), timing.Earliest(at(1), at(2)))
	assert.Equal(t, at(2), timing.Earliest(never, at(2)))
	assert.Equal(t, at(2), timing.Earliest(at(2), never))
	assert.Equal(t, at(3), timing.Latest(at(1), never, at(3), at(2)))
	assert.Zero(t, timing.Latest())
}

func TestHoldSinceKeepsTheStartOfTheCurrentRun(t *testing.T) {
	var since time.Time
	for second, step := range []struct {
		holds bool
		want  time.Time
	}{{false, never}, {true, at(1)}, {true, at(1)}, {false, never}, {true, at(4)}} {
		timing.HoldSince(&since, step.holds, at(second))
		assert.Equal(t, step.want, since)
	}
}

func TestStreakKeepsFailing(t *testing.T) {
	for name, c := range map[string]struct {
		failures []int
		now      int
		want     bool
	}{
		"no failure":                       {nil, 40, false},
		"one failure and then silence":     {[]int{0}, 35, false},
		"failures within the grace period": {[]int{0, 29}, 35, false},
		"failures that span it":            {[]int{0, 30}, 35, true},
		"the last failure is too old":      {[]int{0, 30}, 71, false},
		"a long pause starts a new streak": {[]int{0, 41}, 41, false},
	} {
		var s timing.Streak
		for _, second := range c.failures {
			s.Fail("timeout", at(second), at(second), timing.FailureTTL)
		}
		assert.Equal(t, c.want, s.KeepsFailing(timing.DefaultGrace, at(c.now)), name)
		s.Reset()
		assert.False(t, s.Active(), name)
	}
	assert.False(t, (*timing.Streak)(nil).Spans(0))
}

package estimate

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// second returns the time n seconds into a test.
func second(n int) time.Time { return time.Unix(1e9+int64(n), 0) }

func TestInstantsKeepDifferences(t *testing.T) {
	assert.Zero(t, InstantOf(time.Time{}))
	for _, at := range []time.Time{second(0), time.Now()} {
		earlier := InstantOf(at)
		later := InstantOf(at.Add(time.Minute))
		assert.NotZero(t, earlier)
		assert.Equal(t, time.Minute, later.Sub(earlier))
		assert.Equal(t, later, earlier.Add(time.Minute))
	}
}

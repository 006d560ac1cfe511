package suspension_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/kmon/internal/suspension"
)

func TestOnlyALongGapIsASuspension(t *testing.T) {
	for name, c := range map[string]struct{ period, gap, want time.Duration }{
		"on time":                       {time.Second, time.Second, 0},
		"two runs missed":               {time.Second, 3 * time.Second, 0},
		"three runs missed":             {time.Second, 4 * time.Second, 4 * time.Second},
		"a fast loop, briefly held":     {10 * time.Millisecond, time.Second, 0},
		"a fast loop, held for a while": {10 * time.Millisecond, time.Minute, time.Minute},
	} {
		var detector suspension.Detector
		start := time.Unix(1e9, 0)
		assert.Zero(t, detector.Check(start, c.period), "%s: the first run follows no other", name)
		assert.Equal(t, c.want, detector.Check(start.Add(c.gap), c.period), name)
		assert.Equal(t, c.want == 0, detector.ResumedAt.IsZero(), name)
	}
}

package task_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/otel"

	"example.com/kmon/internal/task"
)

func TestLoopsRunUntilTheContextEnds(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		loop     func(context.Context, time.Duration, func())
		workTime time.Duration
		want     []time.Duration
	}{
		"Every":                 {task.Every, 0, []time.Duration{10 * s, 20 * s, 30 * s, 40 * s}},
		"NowAndEvery":           {task.NowAndEvery, 0, []time.Duration{0, 10 * s, 20 * s, 30 * s, 40 * s}},
		"slow work skips ticks": {task.NowAndEvery, 24 * s, []time.Duration{0, 24 * s}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 45*s)
				defer cancel()
				start := time.Now()
				var calls []time.Duration
				c.loop(ctx, 10*s, func() {
					calls = append(calls, time.Since(start))
					time.Sleep(c.workTime)
				})
				assert.Equal(t, c.want, calls)
			})
		})
	}
}

func TestSleepEndsWithTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		start := time.Now()
		assert.True(t, task.Sleep(ctx, 2*time.Second))
		assert.False(t, task.Sleep(ctx, 2*time.Second))
		assert.Equal(t, 3*time.Second, time.Since(start))
	})
}

func TestPanicGoesToTheErrorHandler(t *testing.T) {
	var reported error
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { reported = err }))
	task.Run("counting", func() { panic("out of range") })
	assert.EqualError(t, reported, "kmon: panic while counting: out of range")
}

package task_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/otel"

	"example.com/kmon/internal/task"
)

func TestGroupWaitsForNestedWorkAndSurvivesAPanic(t *testing.T) {
	var reported error
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { reported = err }))
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		group := task.Group{Doing: "counting"}
		group.Go(func() { panic("out of range") })
		group.Go(func() { time.Sleep(2 * time.Second) })
		group.Go(func() {
			time.Sleep(time.Second)
			group.Go(func() { time.Sleep(2 * time.Second) })
		})
		group.Wait()
		assert.Equal(t, 3*time.Second, time.Since(start))
	})
	assert.EqualError(t, reported, "kmon: panic while counting: out of range")
}

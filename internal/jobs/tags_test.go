package jobs

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/internal/stacktag"
	"example.com/kmon/internal/worklist"
)

func TestOnlyASlowAttemptGetsATagToItself(t *testing.T) {
	var tags tags
	tags.renew()
	tags.tick(nil, time.Second)
	slow := tags.begin()
	require.NotEqual(t, stacktag.None, slow)
	waiting := []worklist.Record{{Running: true, RunningSince: 1500 * time.Millisecond, Tag: slow}}

	tags.tick(waiting, 2*time.Second)
	assert.Equal(t, slow, tags.current, "it may have only just begun")
	tags.tick(waiting, 3*time.Second)
	later := tags.current
	assert.NotEqual(t, slow, later)
	tags.tick(waiting, 4*time.Second)
	assert.Equal(t, later, tags.current)

	tags.stop()
	assert.Equal(t, 1, tags.held, "the slow attempt still runs")
	tags.end(slow)
	assert.Zero(t, tags.held)
	free := stacktag.Take()
	defer free.Release()
	assert.Equal(t, slow, free)
}

func TestATrackerHoldsOnlyAFewTags(t *testing.T) {
	var tags tags
	tags.renew()
	var running []stacktag.Tag
	for now := range time.Duration(100) {
		running = append(running, tags.begin())
		tags.tick([]worklist.Record{{Running: true, Tag: tags.current}}, now)
	}
	assert.Equal(t, maxTags, tags.held)
	for _, tag := range running {
		tags.end(tag)
	}
	assert.Equal(t, 1, tags.held)
	tags.stop()
}

package jobs

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/internal/stacktag"
	"example.com/kmon/internal/worklist"
)

// countedTags counts attempts as a Tracker's shards do.
type countedTags struct {
	tags
	running [stacktag.Count]int
}

func newCountedTags() *countedTags {
	t := &countedTags{}
	t.attemptsUnder = func(tag stacktag.Tag) int { return t.running[tag] }
	t.renew()
	return t
}

func (t *countedTags) begin() stacktag.Tag {
	t.running[t.current()]++
	return t.current()
}

func (t *countedTags) end(tag stacktag.Tag) {
	t.running[tag]--
	t.ended(tag)
}

func TestOnlyASlowAttemptGetsATagToItself(t *testing.T) {
	tags := newCountedTags()
	tags.tick(nil, time.Second)
	slow := tags.begin()
	require.NotEqual(t, stacktag.None, slow)
	waiting := []worklist.Record{{Running: true, RunningSince: 1500 * time.Millisecond, Tag: slow}}

	tags.tick(waiting, 2*time.Second)
	assert.Equal(t, slow, tags.current(), "it may have only just begun")
	tags.tick(waiting, 3*time.Second)
	later := tags.current()
	assert.NotEqual(t, slow, later)
	tags.tick(waiting, 4*time.Second)
	assert.Equal(t, later, tags.current())

	tags.stop()
	assert.Equal(t, []stacktag.Tag{slow}, tags.replaced, "the slow attempt still runs")
	tags.end(slow)
	assert.Empty(t, tags.replaced)
	free := stacktag.Take()
	defer free.Release()
	assert.Equal(t, slow, free)
}

func TestATrackerHoldsOnlyAFewTags(t *testing.T) {
	tags := newCountedTags()
	var running []stacktag.Tag
	for now := range time.Duration(100) {
		running = append(running, tags.begin())
		tags.tick([]worklist.Record{{Running: true, Tag: tags.current()}}, now)
	}
	assert.Len(t, tags.replaced, maxTags-1)
	for _, tag := range running {
		tags.end(tag)
	}
	assert.Empty(t, tags.replaced)
	tags.stop()
}

package callers

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func listed(t testing.TB, learns bool) (*Owner, *Entry) {
	owner := new(Owner)
	if learns {
		LearnLoops(owner)
	}
	e := Add(owner, Client{Name: "billing"})
	t.Cleanup(e.Remove)
	return owner, e
}

// pollAt polls from a stack of its own for each depth.
//
//go:noinline
func pollAt(depth int, e *Entry) {
	if depth > 0 {
		pollAt(depth-1, e)
		return
	}
	e.PollStarted()
}

func TestClientsOfAllSourcesAreListedUntilRemoved(t *testing.T) {
	owner, e := listed(t, false)
	listed(t, false)
	assert.Equal(t, []Client{{Name: "billing", Own: true}, {Name: "billing"}}, Read(owner))
	e.Remove()
	assert.Equal(t, []Client{{Name: "billing"}}, Read(owner))
}

func TestPollsAreLookedAtOnlyOnRequest(t *testing.T) {
	owner, e := listed(t, false)
	e.Tick()
	e.PollStarted()
	assert.Empty(t, Read(owner)[0].Polls)
}

func TestALoopIsLookedAtOnceAPeriod(t *testing.T) {
	owner, e := listed(t, true)
	for range 3 {
		e.Tick()
		for range 100 {
			pollAt(0, e)
		}
	}
	polls := Read(owner)[0].Polls
	require.Len(t, polls, 1)
	assert.Contains(t, runtime.FuncForPC(polls[0].Stack[0]-1).Name(), "pollAt")
	assert.InDelta(t, 3, polls[0].LastLook, 2, "a stack that has moved costs another look")
}

func TestANewLoopIsSeenAtItsFirstPoll(t *testing.T) {
	owner, e := listed(t, true)
	pollAt(0, e)
	pollAt(1, e)
	assert.Len(t, Read(owner)[0].Polls, 2)
}

func TestLooksAndStacksAreBounded(t *testing.T) {
	owner, e := listed(t, true)
	for depth := range 100 {
		pollAt(depth, e)
	}
	var last []int64
	for _, poll := range Read(owner)[0].Polls {
		last = append(last, poll.LastLook)
	}
	assert.ElementsMatch(t, []int64{13, 14, 15, 16}, last)
}

func TestALookAllocatesNothing(t *testing.T) {
	_, e := listed(t, true)
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		e.Tick()
		e.PollStarted()
	}))
}

func BenchmarkPollStarted(b *testing.B) {
	_, e := listed(b, true)
	b.Run("as a rule", func(b *testing.B) {
		for b.Loop() {
			e.PollStarted()
		}
	})
	b.Run("with a look", func(b *testing.B) {
		for b.Loop() {
			e.Tick()
			pollAt(10, e)
		}
	})
}

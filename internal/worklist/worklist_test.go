package worklist_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/worklist"
)

const orders = "orders"

func offsetsAt(offset int64) worklist.Offsets {
	return worklist.Offsets{orders: {0: {Offset: offset}}}
}

func finishedOf(list *worklist.List, member *worklist.Member, now time.Duration) worklist.Offsets {
	finished := worklist.Offsets{}
	list.AddFinished(finished, list.Candidates(), member, now)
	return finished
}

func snapshotOf(now time.Duration, lists ...*worklist.List) (snapshot worklist.Snapshot) {
	for _, list := range lists {
		list.Describe(&snapshot, now)
	}
	snapshot.Sort()
	return snapshot
}

func tick(now time.Duration, lists ...*worklist.List) {
	var progress worklist.Progress
	for _, list := range lists {
		list.MoveProgress(&progress)
	}
	for _, list := range lists {
		list.Tick(progress, now)
	}
}

// A script gives a List events about partition 0, on a clock of its own.
type script struct {
	*worklist.List
	now  time.Duration
	jobs map[int64]*worklist.Job // the latest of each offset
}

func newScript(config worklist.Config) *script {
	config.FaultTTL = time.Minute
	if config.Limit == 0 {
		config.Limit = 1000
	}
	return &script{List: worklist.New(config, new(worklist.Totals)), jobs: map[int64]*worklist.Job{}}
}

func (s *script) add(offsets ...int64) {
	for _, offset := range offsets {
		job := s.Add(&kgo.Record{Topic: orders, Offset: offset}, s.now)
		s.jobs[offset] = &job
	}
}

func (s *script) finish(offsets ...int64) {
	for _, offset := range offsets {
		s.Finish(s.jobs[offset], s.now)
	}
}

func (s *script) fail(offset int64) {
	s.Began(s.jobs[offset], 0, s.now)
	s.Failed(s.jobs[offset], 0, "failure", s.now)
}

func (s *script) wait(d time.Duration) {
	s.now += d
	tick(s.now, s.List)
}

const absent = -1

func (s *script) finished(member *worklist.Member) int64 {
	if finished, ok := finishedOf(s.List, member, s.now)[orders][0]; ok {
		return finished.Offset
	}
	return absent
}

func (s *script) waiting(t *testing.T) worklist.Record {
	t.Helper()
	record, ok := s.Waiting(orders, 0, s.now)
	require.True(t, ok)
	return record
}

func TestFinishedHasTheEpochOfTheLastFinishedRecord(t *testing.T) {
	l := newScript(worklist.Config{})
	first := l.Add(&kgo.Record{Topic: orders, Offset: 4, LeaderEpoch: 2}, 0)
	second := l.Add(&kgo.Record{Topic: orders, Offset: 9, LeaderEpoch: 5}, 0)
	finished := func() kgo.EpochOffset { return finishedOf(l.List, nil, 0)[orders][0] }

	assert.Equal(t, kgo.EpochOffset{Epoch: 2, Offset: 4}, finished())
	l.Finish(&first, 0)
	assert.Equal(t, kgo.EpochOffset{Epoch: 2, Offset: 5}, finished())
	l.Finish(&second, 0)
	assert.Equal(t, kgo.EpochOffset{Epoch: 5, Offset: 10}, finished())
}

func TestADirectConsumersSeekShowsOnTheWire(t *testing.T) {
	s := newScript(worklist.Config{})
	s.Arrived(orders, 0, 0, 4, s.now)
	s.add(0, 1, 2)
	s.finish(0, 1, 2)
	require.EqualValues(t, 3, s.finished(nil))

	s.Arrived(orders, 0, 1, 4, s.now)
	s.add(3) // what is left of the earlier poll
	s.finish(3)
	assert.EqualValues(t, absent, s.finished(nil))
	s.add(1, 2)
	s.finish(1)
	assert.EqualValues(t, 2, s.finished(nil))
}

func TestRecordsPolledBeforeARebalanceDoNotPassThoseThatComeAgain(t *testing.T) {
	s := newScript(worklist.Config{})
	s.Arrived(orders, 0, 0, 4, s.now)
	s.add(0, 1)
	s.Gained(orders, 0, s.now)
	s.Arrived(orders, 0, 0, 4, s.now)

	// Another goroutine has polled 0 to 3 again by now.
	polledAgain := &worklist.Member{Polled: offsetsAt(4)}
	s.add(2, 3)
	s.finish(2, 3)
	assert.EqualValues(t, absent, s.finished(polledAgain))
	s.add(0, 1)
	assert.Zero(t, s.finished(polledAgain))
}

func TestAMissedAnswerDoesNotMakeLiveJobsVoid(t *testing.T) {
	s := newScript(worklist.Config{})
	s.Arrived(orders, 0, 0, 2, s.now)
	s.Gained(orders, 0, s.now)
	s.Missed()
	s.add(2, 3)
	s.Arrived(orders, 0, 4, 5, s.now)
	s.add(4)
	s.finish(3, 4)
	assert.EqualValues(t, 2, s.finished(nil))
}

func TestWithoutTheWireAnotherMembersCommitEndsAnOwnership(t *testing.T) {
	member := &worklist.Member{Polled: offsetsAt(21), Committed: offsetsAt(20), Unobserved: true}
	for name, c := range map[string]struct {
		regained bool
		oldest   int64
		finished int64
	}{
		"regained":                  {regained: true, oldest: 20, finished: absent},
		"its own commit has run on": {regained: false, oldest: 5, finished: 5},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(worklist.Config{})
			s.add(5)
			if c.regained {
				s.GainedSome()
			}
			s.add(20)
			assert.Equal(t, c.finished, s.finished(member))
			assert.Equal(t, c.oldest, s.waiting(t).Offset)
			assert.Equal(t, c.finished, s.finished(member), "it must not take the commit back either")
		})
	}
}

func TestARecordsWaitLeavesOutItsTurn(t *testing.T) {
	s := newScript(worklist.Config{})
	earlier := s.Add(&kgo.Record{Topic: orders, Partition: 1}, s.now)
	s.add(0, 1, 2)
	later := s.Add(&kgo.Record{Topic: orders, Partition: 2}, s.now)

	s.Finish(&earlier, s.now)
	s.wait(time.Minute)
	assert.Equal(t, time.Minute, s.waiting(t).Since, "a record of another partition was before it")
	s.Finish(&later, s.now)
	s.wait(time.Minute)
	assert.Equal(t, time.Minute, s.waiting(t).Since, "this one has overtaken it")

	s.fail(2)
	s.wait(time.Minute)
	s.finish(0)
	assert.Equal(t, 3*time.Minute, s.waiting(t).Since, "it has only now become the oldest")
	s.finish(1)
	assert.Equal(t, 2*time.Minute, s.waiting(t).Since, "it was first tried then")
	assert.Equal(t, 3*time.Minute, snapshotOf(s.now, s.List).Age)

	s.now += time.Hour
	s.Resumed(time.Hour, s.now)
	assert.Equal(t, time.Minute, s.now-s.waiting(t).Since)
}

func TestARecordThatIsGoneBackToKeepsItsAttempts(t *testing.T) {
	s := newScript(worklist.Config{})
	for attempt := range 5 {
		s.add(0, 1, 2)
		if attempt > 0 {
			assert.EqualValues(t, 1, s.waiting(t).Offset, "while the record before it is repeated")
		}
		s.finish(0)
		s.fail(1)
		s.wait(time.Minute)
	}
	assert.Equal(t, worklist.Record{Topic: orders, Offset: 1, Finished: 1, Attempts: 5, ErrorType: "failure"}, s.waiting(t))

	s.add(0, 2) // the application leaves it out
	assert.Equal(t, worklist.Record{Topic: orders, Since: s.now}, s.waiting(t))
}

func TestUnsafeCommits(t *testing.T) {
	commit := func(s *script, offset int64) { s.Committed(orders, 0, offset, s.now) }
	for name, c := range map[string]struct {
		events func(*script)
		passed int64
	}{
		"up to the unfinished record": {func(s *script) { s.add(4, 7); s.finish(4); commit(s, 7) }, absent},
		"past it":                     {func(s *script) { s.add(4, 7, 8); s.finish(4, 8); commit(s, 9) }, 7},
		"before it is added":          {func(s *script) { commit(s, 5); s.add(4); s.finish(4) }, 4},
		"a replay of committed ones":  {func(s *script) { s.add(4); s.finish(4); commit(s, 5); s.add(4) }, absent},
		"a replay from before any was added": {func(s *script) {
			commit(s, 5)
			s.Arrived(orders, 0, 0, 5, s.now)
			s.add(0)
		}, absent},
		"a job of an earlier ownership": {func(s *script) {
			s.Arrived(orders, 0, 0, 5, s.now)
			s.add(3)
			s.Gained(orders, 0, s.now)
			s.Arrived(orders, 0, 10, 15, s.now)
			s.add(4)
			commit(s, 10)
		}, absent},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(worklist.Config{})
			c.events(s)
			s.wait(time.Second)
			var want []worklist.UnsafeCommit
			if c.passed != absent {
				want = append(want, worklist.UnsafeCommit{Topic: orders, Offset: c.passed})
			}
			assert.Equal(t, want, snapshotOf(s.now, s.List).Unsafe)
		})
	}
}

func TestAnUnsafeCommitOutlastsItsRecord(t *testing.T) {
	s := newScript(worklist.Config{})
	s.add(0)
	s.Committed(orders, 0, 1, s.now)
	for range 10 {
		s.wait(30 * time.Second)
	}
	s.finish(0)
	s.wait(59 * time.Second)
	assert.Equal(t, []worklist.UnsafeCommit{{Topic: orders}}, snapshotOf(s.now, s.List).Unsafe)
	s.wait(time.Second)
	assert.Empty(t, snapshotOf(s.now, s.List).Unsafe)
}

func TestAShareGroupsRecordsComeInAnyOrder(t *testing.T) {
	s := newScript(worklist.Config{ShareGroup: true})
	s.add(5, 6, 2)
	assert.EqualValues(t, 3, snapshotOf(s.now, s.List).Unfinished)
	assert.EqualValues(t, absent, s.finished(nil))

	s.finish(6, 2)
	s.fail(5)
	s.add(5) // released, and delivered again
	assert.EqualValues(t, 1, snapshotOf(s.now, s.List).Unfinished)
	assert.Equal(t, 1, s.waiting(t).Attempts)
	s.finish(5)
	assert.Empty(t, snapshotOf(s.now, s.List).Waiting)
}

func TestPastTheLimitJobsAreOnlyCounted(t *testing.T) {
	s := newScript(worklist.Config{Limit: 2})
	s.add(0, 1, 2, 3)
	snapshot := snapshotOf(s.now, s.List)
	require.True(t, snapshot.OverLimit)
	assert.EqualValues(t, 4, snapshot.Unfinished)

	s.finish(0, 1, 3, 3)
	assert.EqualValues(t, 1, s.finished(nil))
	assert.Empty(t, snapshotOf(s.now, s.List).Waiting, "which record is left is not known")
	s.wait(time.Hour)
	assert.True(t, snapshotOf(s.now, s.List).OverLimit)

	s.finish(2)
	assert.EqualValues(t, 4, s.finished(nil))
	s.wait(time.Minute)
	assert.False(t, snapshotOf(s.now, s.List).OverLimit)
}

func TestAnUnusedTopicIsForgottenOnceItsJobsHaveFinished(t *testing.T) {
	s := newScript(worklist.Config{})
	unused := func(string) bool { return false }
	s.add(0)
	s.TopicsForgotten(unused)
	assert.Zero(t, s.finished(nil))
	s.finish(0)
	s.TopicsForgotten(unused)
	assert.EqualValues(t, absent, s.finished(nil))
}

func TestTheListsOfOneClientActAsOne(t *testing.T) {
	var totals worklist.Totals
	config := worklist.Config{Limit: 3, FaultTTL: time.Minute}
	even, odd := worklist.New(config, &totals), worklist.New(config, &totals)
	earlier := odd.Add(&kgo.Record{Topic: orders, Partition: 1}, 0)
	odd.Add(&kgo.Record{Topic: orders, Partition: 1, Offset: 1}, 0)
	even.Add(&kgo.Record{Topic: orders}, time.Second)
	require.False(t, snapshotOf(time.Second, odd, even).OverLimit)
	even.Add(&kgo.Record{Topic: orders, Offset: 1}, time.Second)

	odd.Finish(&earlier, 4*time.Second)
	tick(5*time.Second, odd, even)
	assert.Equal(t, worklist.Snapshot{
		Unfinished: 3,
		Age:        5 * time.Second,
		Waiting: []worklist.Record{
			{Topic: orders, Since: 5 * time.Second}, // it is waiting its turn behind the other list's jobs
			{Topic: orders, Partition: 1, Offset: 1, Finished: 1, Since: 5 * time.Second},
		},
		OverLimit:      true,
		OverLimitSince: time.Second,
	}, snapshotOf(5*time.Second, odd, even))
}

func TestWorkOnALostPartitionIsStillProgress(t *testing.T) {
	s := newScript(worklist.Config{})
	s.Arrived(orders, 0, 0, 2, s.now)
	s.add(0, 1)
	s.Gained(orders, 0, s.now)
	s.Arrived(orders, 0, 2, 3, s.now)
	s.add(2)

	s.finish(0)
	s.wait(time.Minute)
	assert.Equal(t, time.Minute, s.waiting(t).Since)
	s.finish(0)
	s.wait(time.Minute)
	assert.Equal(t, time.Minute, s.waiting(t).Since, "the same job again is none")
}

func TestARecordThatDoesNotComeAgainHoldsNothingUp(t *testing.T) {
	for name, c := range map[string]struct {
		running  bool
		finished int64
	}{"failed": {false, 4}, "still running": {true, 1}} {
		t.Run(name, func(t *testing.T) {
			s := newScript(worklist.Config{})
			s.add(0, 1, 2, 3)
			s.finish(0)
			s.fail(1)
			if c.running {
				s.Began(s.jobs[1], 0, s.now)
			}
			s.Arrived(orders, 0, 1, 4, s.now)
			s.add(2, 3)
			s.finish(2, 3)
			assert.Equal(t, c.finished, s.finished(nil))
			assert.Equal(t, c.running, len(snapshotOf(s.now, s.List).Waiting) > 0)
		})
	}
}

func TestARecordThatWillComeAgainWaitsOnlyIfItWasTried(t *testing.T) {
	s := newScript(worklist.Config{})
	s.add(0, 1)
	s.Arrived(orders, 0, 0, 2, s.now)
	assert.Empty(t, snapshotOf(s.now, s.List).Waiting)
	s.fail(0)
	assert.Equal(t, 1, s.waiting(t).Attempts)
}

func TestALateJobOfAnEarlierOwnershipHoldsNothingUp(t *testing.T) {
	for name, c := range map[string]struct {
		missed   bool
		finished int64
	}{"the start is known": {false, 11}, "a seek back may have been missed": {true, absent}} {
		t.Run(name, func(t *testing.T) {
			s := newScript(worklist.Config{})
			s.Arrived(orders, 0, 0, 5, s.now)
			s.Gained(orders, 0, s.now)
			s.Arrived(orders, 0, 10, 15, s.now)
			if c.missed {
				s.Missed()
			}
			s.add(4)
			assert.EqualValues(t, absent, s.finished(nil))
			s.add(10)
			s.finish(10)
			assert.Equal(t, c.finished, s.finished(nil))
		})
	}
}

func TestOverlappingAttemptsNeverGiveTheTagOfOneThatHasEnded(t *testing.T) {
	s := newScript(worklist.Config{})
	s.add(0)
	s.Began(s.jobs[0], 1, time.Second)
	s.Began(s.jobs[0], 2, 2*time.Second)
	s.Failed(s.jobs[0], 2, "failure", 3*time.Second)
	assert.EqualValues(t, 1, s.waiting(t).Tag)
	assert.Equal(t, time.Second, s.waiting(t).RunningSince)

	s.Began(s.jobs[0], 3, 4*time.Second)
	s.Failed(s.jobs[0], 1, "failure", 5*time.Second)
	require.True(t, s.waiting(t).Running)
	assert.Zero(t, s.waiting(t).Tag)
}

func TestAFoldedJobIsReportedWhateverFollowsIt(t *testing.T) {
	s := newScript(worklist.Config{Limit: 2})
	s.add(0, 1, 2)
	s.finish(0, 1)
	s.add(3)
	s.wait(time.Hour)
	assert.True(t, snapshotOf(s.now, s.List).OverLimit)
}

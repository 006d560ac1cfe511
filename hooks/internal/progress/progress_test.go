package progress_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/kmon/hooks/internal/progress"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func at(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

func offsets(offset int64) progress.Offsets { return progress.Offsets{"orders": {0: {Offset: offset}}} }

// A script plays an application with one partition, which starts at offset 0.
type script struct {
	*progress.Progress
	partition progress.Partition
	now       time.Time

	buffered int64
	polled   int64
	marked   int64
}

type event func(*script)

func play(config progress.Config, events []event) *script {
	config.Grace = 30 * time.Second
	config.Period = time.Second
	s := &script{Progress: progress.New(config, start), now: start}
	for _, e := range events {
		e(s)
	}
	return s
}

// wait samples once a second, as the client does.
func wait(seconds int) event {
	return func(s *script) {
		for range seconds {
			s.now = s.now.Add(time.Second)
			sample := &progress.Sample{Polled: offsets(s.polled), Marked: offsets(s.marked), Polls: s.Polls(), Overdue: s.StillOverdue()}
			s.MarksSampled(sample.Marked)
			s.WorkSampled(sample, s.PartitionSampled(&s.partition, "orders", 0, sample), s.now)
			s.BufferSampled(s.buffered, s.now)
		}
	}
}

func buffer(records int64) event { return func(s *script) { s.buffered = records } }

func poll(to int64) event {
	return func(s *script) {
		s.PollStarted(false)
		s.polled = to
	}
}

func mark(to int64) event { return func(s *script) { s.marked = to } }

func commit(to int64) event { return func(s *script) { s.partition.CommitSent(to) } }

func suspend(seconds int) event {
	return func(s *script) {
		d := time.Duration(seconds) * time.Second
		s.now = s.now.Add(d)
		s.Resumed(d, s.now)
	}
}

func commitsSampled(polled, committed progress.Offsets) event {
	return func(s *script) { s.CommitsSampled(progress.CommitSample{Polled: polled, Committed: committed}) }
}

func TestWhenAPollIsOverdue(t *testing.T) {
	for name, c := range map[string]struct {
		events []event
		want   time.Time
	}{
		"it waits inside a poll":      {events: []event{poll(0), wait(100)}},
		"records wait":                {events: []event{poll(10), wait(2), buffer(5), wait(100)}, want: at(3)},
		"it polls again":              {events: []event{buffer(5), wait(10), poll(10), wait(5)}, want: at(11)},
		"it marks":                    {events: []event{poll(10), buffer(5), wait(10), mark(3), wait(5)}, want: at(11)},
		"the marks go with a revoke":  {events: []event{poll(10), mark(3), buffer(5), wait(10), mark(0), wait(5)}, want: at(1)},
		"the buffer empties":          {events: []event{buffer(5), wait(10), buffer(0), wait(1)}},
		"the process was not running": {events: []event{buffer(5), wait(10), suspend(60), wait(1)}, want: at(61)},
		"it commits, unseen on the wire": {
			events: []event{buffer(5), wait(10), commitsSampled(offsets(10), nil), commitsSampled(offsets(10), offsets(4)), wait(1)},
			want:   at(11),
		},
		"a new partition comes with another member's commit": {
			events: []event{buffer(5), wait(10), commitsSampled(nil, nil), commitsSampled(nil, offsets(4)), wait(1)},
			want:   at(1),
		},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, play(progress.Config{}, c.events).Snapshot().OverdueSince)
		})
	}
}

func TestWhenTheWorkInHandIsDue(t *testing.T) {
	for name, c := range map[string]struct {
		config     progress.Config
		events     []event
		unfinished int64
		due        time.Time
	}{
		"a second for each record": {
			events:     []event{poll(100), wait(1)},
			unfinished: 100, due: at(101),
		},
		"twice the pace of the last poll": {
			events:     []event{poll(10), wait(30), poll(20), wait(1)},
			unfinished: 10, due: at(31 + 10*6),
		},
		"only one step for an application that marks in steps": {
			events:     []event{poll(100), wait(5), mark(10), wait(1)},
			unfinished: 90, due: at(6 + 10),
		},
		"a commit is a step too": {
			events:     []event{poll(100), wait(5), commit(10), wait(1)},
			unfinished: 90, due: at(6 + 10),
		},
		"a greedy commit is none": {
			config:     progress.Config{GreedyCommits: true},
			events:     []event{poll(100), wait(5), commit(100), wait(1)},
			unfinished: 100, due: at(101),
		},
		"a suspension does not count": {
			events:     []event{poll(100), wait(1), suspend(60)},
			unfinished: 100, due: at(161),
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := play(c.config, c.events)
			assert.Equal(t, c.unfinished, s.Unfinished())
			assert.Equal(t, c.due, s.DueAt())
		})
	}
}

func TestWhatARevokeLeavesUncommitted(t *testing.T) {
	marks := progress.Config{CommitsMarks: true}
	blocking := progress.Config{CommitsMarks: true, BlockRebalance: true}
	unsampledMarks := []event{poll(10), mark(10), commit(10), wait(1), poll(20), wait(1)}
	for name, c := range map[string]struct {
		config        progress.Config
		events        []event
		justCommitted bool
		want          bool
	}{
		"polled records":                    {events: []event{poll(10), wait(1)}, want: true},
		"committed records":                 {events: []event{poll(10), wait(1), commit(10)}},
		"records that are not marked":       {config: marks, events: []event{poll(10), wait(1)}},
		"marked records":                    {config: marks, events: []event{poll(10), mark(4), wait(1)}, want: true},
		"a poll that the revoke waited for": {config: blocking, events: unsampledMarks, want: true},
		"unless a commit just went out":     {config: blocking, events: unsampledMarks, justCommitted: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := play(c.config, c.events)
			assert.Equal(t, c.want, s.LeftUncommitted(progress.View{Partition: &s.partition, Committed: -1}, c.justCommitted))
		})
	}
}

func TestMarksMayGoUnseenAfterARevoke(t *testing.T) {
	revoke := func(s *script) {
		s.Revoked(slices.Values([]progress.View{{Partition: &s.partition, ArrivedTo: 50}}))
	}
	for name, c := range map[string]struct {
		events []event
		want   time.Time
	}{
		"for the polled records":            {events: []event{poll(20), buffer(30), wait(2), revoke}, want: at(2 + 20)},
		"for all, with no sample since":     {events: []event{buffer(30), wait(2), poll(20), revoke}, want: at(2 + 50)},
		"until the next poll":               {events: []event{poll(20), buffer(30), wait(2), revoke, poll(50), wait(1)}},
		"not for a loop that stopped first": {events: []event{poll(20), buffer(30), wait(31), revoke}},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, play(progress.Config{CommitsMarks: true}, c.events).Snapshot().MarksUnseenUntil)
		})
	}
}

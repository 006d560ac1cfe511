package fetcher_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/fetcher"
	"example.com/kmon/internal/wire"
)

// resumeAt fetches from an offset, and is told the log's bounds.
func resumeAt(offset, logStart, logEnd int64) event {
	return all(fetch(0, offset), answer(0, wire.Summary{Topics: ordersWith(wire.Partition{LogStart: logStart, HighWatermark: logEnd})}))
}

func epochEndsAt(offset int64) event { return olderEpochEndsAt(0, offset) }

// olderEpochEndsAt asks about the epoch that is so many before that of the records which arrive.
func olderEpochEndsAt(age int32, offset int64) event {
	asked := []kmsg.OffsetForLeaderEpochRequestTopicPartition{{LeaderEpoch: leaderEpoch - age}}
	request := &kmsg.OffsetForLeaderEpochRequest{Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: "orders", Partitions: asked}}}
	partitions := []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: offset}}
	checked := &kmsg.OffsetForLeaderEpochResponse{Topics: []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: "orders", Partitions: partitions}}}
	return func(s *script) { s.EpochsChecked(request, checked, s.now, s.now) }
}

func offsetListed(offset int64) event {
	partitions := []kmsg.ListOffsetsResponseTopicPartition{{Offset: offset}}
	answer := &kmsg.ListOffsetsResponse{Topics: []kmsg.ListOffsetsResponseTopic{{Topic: "orders", Partitions: partitions}}}
	return func(s *script) { s.OffsetsListed(answer, s.now, s.now) }
}

func TestJumps(t *testing.T) {
	readTo100 := all(commitFetched(0), fetch(0, 0), arrive(0, 0, 100), drain(100), fetch(0, 100))
	outOfRange := refuse(0, kerr.OffsetOutOfRange)
	startAt := func(commit int64) event { return all(commitFetched(commit), fetch(0, commit)) }
	plainFrom11 := answer(0, wire.Summary{Topics: ordersWith(wire.Partition{LogStart: 11, HighWatermark: 20, Batches: wire.Batches{Count: 1, Next: 20}})})
	startAtEnd := func(end int64) event { return all(commitFetched(-1), offsetListed(end), resumeAt(end, 0, end)) }
	regain := func(s *script) { s.Assigned(s.orders(), 0) }
	recreate := func(s *script) { s.TopicRecreated(s.orders()) }
	for name, c := range map[string]struct {
		config  fetcher.Config
		events  []event
		jump    string
		skipped int64
	}{
		"a new leader has all":          {events: []event{readTo100, epochEndsAt(100), resumeAt(100, 0, 100)}},
		"a new leader has less":         {events: []event{readTo100, epochEndsAt(60), resumeAt(60, 0, 200)}, jump: "log_diverged 100 60 true"},
		"it has less than the commit":   {events: []event{commitFetched(100), epochEndsAt(60), resumeAt(60, 0, 60)}, jump: "log_diverged 100 60 true"},
		"and is not fetched from":       {events: []event{readTo100, epochEndsAt(60), epochEndsAt(80)}, jump: "log_diverged 100 60 true"},
		"a seek had gone before":        {events: []event{readTo100, olderEpochEndsAt(1, 60), resumeAt(30, 0, 100)}},
		"the cut is in an older epoch":  {events: []event{readTo100, olderEpochEndsAt(1, 60), resumeAt(60, 0, 100)}, jump: "log_diverged 100 60 true"},
		"it does not know the epoch":    {events: []event{readTo100, epochEndsAt(-1), resumeAt(90, 0, 100)}, jump: "unknown_epoch 100 90 false"},
		"but the client stays":          {events: []event{readTo100, epochEndsAt(-1), resumeAt(100, 0, 100)}},
		"the log has become shorter":    {events: []event{readTo100, outOfRange, resumeAt(0, 0, 50)}, jump: "OFFSET_OUT_OF_RANGE 100 0 true"},
		"retention passes the position": {events: []event{readTo100, outOfRange, resumeAt(101, 101, 900)}, skipped: 1},
		"and the policy skips more": {
			events: []event{readTo100, outOfRange, offsetListed(900), resumeAt(900, 400, 900)},
			jump:   "reset_policy 100 900 false", skipped: 300,
		},
		"or the application does": {events: []event{readTo100, outOfRange, resumeAt(900, 400, 900)}, skipped: 300},
		"it starts at the end twice": {
			config: fetcher.Config{Autocommits: true}, events: []event{startAtEnd(100), regain, startAtEnd(150)},
			jump: "no_commit 100 150 false",
		},
		"as one that never commits may": {events: []event{startAtEnd(100), regain, startAtEnd(150)}},
		"a callback leaves a lost commit": {
			config: fetcher.Config{OffsetCallbacks: true}, events: []event{startAt(50), regain, startAtEnd(150)},
			jump: "commit_lost 50 150 false",
		},
		"a seek past the end":            {events: []event{readTo100, fetch(0, 5000), outOfRange, resumeAt(0, 0, 100)}},
		"a commit past the end":          {events: []event{startAt(5000), outOfRange, resumeAt(0, 0, 100)}, jump: "commit_past_end 5000 0 false"},
		"one that is never asked for":    {events: []event{commitFetched(5000), resumeAt(100, 0, 100)}, jump: "commit_past_end 5000 100 false"},
		"one that a callback replaces":   {config: fetcher.Config{OffsetCallbacks: true}, events: []event{commitFetched(5000), resumeAt(7, 0, 100)}},
		"retention takes a marker":       {events: []event{startAt(10), outOfRange, resumeAt(11, 11, 11)}},
		"or a record of a plain topic":   {events: []event{startAt(10), outOfRange, fetch(0, 11), plainFrom11}, skipped: 1},
		"it takes more than that":        {events: []event{startAt(10), outOfRange, resumeAt(12, 12, 12)}, skipped: 2},
		"it takes what was read before":  {events: []event{readTo100, regain, startAt(90), outOfRange, resumeAt(100, 100, 100)}},
		"the commit is gone":             {events: []event{startAt(50), regain, commitFetched(-1), resumeAt(0, 0, 100)}, jump: "commit_lost 50 0 false"},
		"but nothing is skipped or read": {events: []event{startAt(50), regain, commitFetched(-1), resumeAt(50, 0, 50)}},
		"a new topic is shorter": {
			events: []event{readTo100, recreate, fetch(0, 100), outOfRange, resumeAt(0, 0, 5)},
			jump:   "OFFSET_OUT_OF_RANGE 100 0 true",
		},
		"a new topic is longer":       {events: []event{readTo100, recreate, resumeAt(100, 0, 500)}, jump: "topic_recreated 0 100 false"},
		"it is consumed afresh":       {events: []event{readTo100, recreate, resumeAt(0, 0, 500)}},
		"a jump is forgotten in time": {events: []event{readTo100, outOfRange, resumeAt(0, 0, 50), wait(301)}},
	} {
		t.Run(name, func(t *testing.T) {
			c.config.InGroup = true
			s := newScript(c.config)
			all(c.events...)(s)
			assert.Equal(t, c.skipped, s.readings()[0].Skipped.OrZero().Count)
			var jumps string
			for _, j := range s.Snapshot(s.now).Jumps {
				jumps += fmt.Sprintf("%s %d %d %t", j.Cause, j.From, j.To, j.Truncated)
			}
			assert.Equal(t, c.jump, jumps)
		})
	}
}

func TestAStartOffsetThatTheLogHasLost(t *testing.T) {
	s := newScript(fetcher.Config{Starts: map[string]map[int32]kgo.Offset{"orders": {0: kgo.NewOffset().At(100).WithEpoch(leaderEpoch)}}})
	epochEndsAt(60)(s)
	want := fetcher.Jump{Topic: "orders", From: 100, To: 60, Cause: "log_diverged", Truncated: true, At: start}
	assert.Equal(t, []fetcher.Jump{want}, s.Snapshot(s.now).Jumps)
}

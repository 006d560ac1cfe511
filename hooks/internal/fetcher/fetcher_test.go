package fetcher_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/failure"
	"example.com/kmon/hooks/internal/fetcher"
	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
	"example.com/kmon/internal/wire"
)

var member = fetcher.Config{InGroup: true}

func TestPositions(t *testing.T) {
	resume := func(s *script) { s.buffer.PausedTopics = nil }
	read := func(s *script) { s.readings() }
	for name, c := range map[string]struct {
		config    fetcher.Config
		events    []event
		positions []int64
	}{
		"buffered records are not delivered": {
			events:    []event{fetch(0, 0), arrive(0, 0, 100), wait(1)},
			positions: []int64{0},
		},
		"the next Fetch shows that they were": {
			events:    []event{fetch(0, 0), arrive(0, 0, 100), drain(100), fetch(0, 100)},
			positions: []int64{100},
		},
		"a batch may begin before the offset that was asked for": {
			events:    []event{fetch(0, 40), arrive(0, 0, 100), drain(100), fetch(0, 100)},
			positions: []int64{100},
		},
		"a seek forward moves it": {
			events:    []event{fetch(0, 0), arrive(0, 0, 100), drain(100), fetch(0, 900)},
			positions: []int64{900},
		},
		"so does a seek back": {
			events:    []event{fetch(0, 500), arrive(0, 500, 600), drain(100), fetch(0, 0)},
			positions: []int64{0},
		},
		"a direct consumer's position is estimated by the order of arrival": {
			events:    []event{fetch(0, 0), arrive(0, 0, 100), fetch(1, 0), arrive(1, 0, 100), wait(60), drain(90)},
			positions: []int64{90, 0},
		},
		"the next Fetch corrects the estimate": {
			events:    []event{fetch(0, 0), arrive(0, 0, 100), fetch(1, 0), arrive(1, 0, 100), wait(60), drain(90), read, drain(15), fetch(1, 100)},
			positions: []int64{5, 100},
		},
		"a direct consumer has dropped what it no longer fetches": {
			events: []event{fetch(0, 7), answer(0, wire.Summary{}), forget(0), wait(15)},
		},
		"unless that is paused": {
			events:    []event{fetch(0, 7), answer(0, wire.Summary{}), pause(), forget(0), wait(300)},
			positions: []int64{7},
		},
		"or has just been resumed": {
			events:    []event{fetch(0, 7), answer(0, wire.Summary{}), pause(), forget(0), wait(300), read, resume, wait(5)},
			positions: []int64{7},
		},
		"a member starts at its commit": {
			config:    member,
			events:    []event{commitFetched(42)},
			positions: []int64{42},
		},
		"a member's position is what it has polled": {
			config:    member,
			events:    []event{fetch(0, 0), arrive(0, 0, 100), drain(30), polledTo(30)},
			positions: []int64{30},
		},
		"a polled offset from before a reset is ignored": {
			config:    member,
			events:    []event{fetch(0, 0), arrive(0, 0, 100), polledTo(700)},
			positions: []int64{0},
		},
		"a Fetch moves it past a commit": {
			config:    member,
			events:    []event{fetch(0, 0), arrive(0, 0, 100), commitSent(30), drain(100), fetch(0, 100)},
			positions: []int64{100},
		},
		"a regained partition starts afresh": {
			config:    member,
			events:    []event{fetch(0, 50), func(s *script) { s.Assigned(s.orders(), 0) }},
			positions: []int64{-1},
		},
		"so does a recreated topic": {
			config:    member,
			events:    []event{fetch(0, 50), func(s *script) { s.TopicRecreated(s.orders()) }},
			positions: []int64{-1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(c.config)
			all(c.events...)(s)
			var positions []int64
			for _, r := range s.readings() {
				positions = append(positions, r.Position)
			}
			assert.Equal(t, c.positions, positions)
		})
	}
}

func TestFailures(t *testing.T) {
	failing := func(cause string) []failure.Failure {
		return []failure.Failure{{Cause: cause, Since: start, Topic: "orders", Partitions: []int32{0}, Broker: new(int32(0))}}
	}
	refusals := func(times int) event {
		return repeat(times, fetch(0, 0), refuse(0, kerr.TopicAuthorizationFailed), wait(5))
	}
	unanswered := func(s *script) { s.RequestFailed(0, kmsg.Fetch, causes.NoResponse, s.now, s.now) }
	cutAfterLongPoll := all(fetch(0, 0), wait(35), func(s *script) {
		s.RequestFailed(0, kmsg.Fetch, causes.ConnectionClosed, s.now.Add(-35*time.Second), s.now)
	})
	sessionLost := answer(0, wire.Summary{Err: kerr.FetchSessionIDNotFound.Code})
	offsetFetches := timing.Streak{Cause: "NOT_COORDINATOR", First: start, Last: start.Add(30 * time.Second), Count: 2}
	for name, c := range map[string]struct {
		config fetcher.Config
		events []event
		want   []failure.Failure
	}{
		"errors for less than the grace period": {
			events: []event{refusals(6)},
		},
		"errors for the grace period": {
			events: []event{refusals(7)},
			want:   failing("TOPIC_AUTHORIZATION_FAILED"),
		},
		"an answer that leaves the partition out clears them": {
			events: []event{refusals(7), fetchUnchanged(), answer(0, wire.Summary{})},
		},
		"a throttled broker's empty answer does not": {
			events: []event{refusals(7), fetchUnchanged(), answer(0, wire.Summary{Throttled: true})},
			want:   failing("TOPIC_AUTHORIZATION_FAILED"),
		},
		"whole requests get no answer": {
			events: []event{repeat(7, fetch(0, 0), unanswered, wait(5))},
			want:   failing(causes.NoResponse),
		},
		"a lost session is no failure": {
			events: []event{repeat(7, fetch(0, 0), sessionLost, fetch(0, 0), logStartsAt(0, 0), wait(5))},
		},
		"nor is a long poll after it that is cut": {
			events: []event{fetch(0, 0), sessionLost, cutAfterLongPoll},
		},
		"every long poll is cut": {
			events: []event{wait(-35), cutAfterLongPoll, cutAfterLongPoll},
			want:   failing(causes.ConnectionClosed),
		},
		"no new session ever works": {
			events: []event{repeat(7, fetch(0, 0), sessionLost, wait(5))},
			want:   failing("FETCH_SESSION_ID_NOT_FOUND"),
		},
		"the leader refuses connections": {
			events: []event{fetch(0, 0), repeat(7, dialFails(0), wait(5))},
			want:   failing(causes.DialFailed),
		},
		"but the open one still answers": {
			events: []event{fetch(0, 0), repeat(7, dialFails(0), answer(0, wire.Summary{}), fetchUnchanged(), wait(5))},
		},
		"a member's offsets cannot be fetched": {
			config: member,
			events: []event{wait(30), func(s *script) {
				s.topology.Subscription.InGroup = []string{"orders"}
				s.GroupSampled(fetcher.Group{OffsetFetches: offsetFetches, OffsetFetchBroker: 2})
			}},
			want: []failure.Failure{{Cause: "NOT_COORDINATOR", Since: start, Topic: "orders", Broker: new(int32(2))}},
		},
		"a member that has left has no failures": {
			config: member,
			events: []event{refusals(7), func(s *script) { s.GroupSampled(fetcher.Group{Departed: true, OffsetFetches: offsetFetches}) }},
		},
		"nor has a client whose fetches cannot be followed": {
			events: []event{refusals(7), func(s *script) { s.network.Gaps.Missed(kmsg.Fetch, wire.NewerVersion, s.now) }},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(c.config)
			all(c.events...)(s)
			s.Advance(s.now)
			assert.Equal(t, c.want, s.Snapshot(s.now).Failing)
		})
	}
}

func TestASessionKeepsQuietPartitionsFresh(t *testing.T) {
	s := newScript(member)
	all(fetch(0, logEnd), logStartsAt(0, 10), repeat(20, fetchUnchanged(), wait(5), answer(0, wire.Summary{})))(s)
	r := s.readings()[0]
	assert.Equal(t, s.now, r.At)
	assert.Equal(t, s.now, r.FetchedAt)
	assert.Equal(t, []int64{10, logEnd}, []int64{r.Start, r.End})

	fetchUnchanged()(s)
	assert.True(t, s.readings()[0].Fetching)
	wait(7)(s)
	assert.False(t, s.readings()[0].Fetching)
	assert.True(t, s.readings()[0].Failing, "the Fetch is overdue")
}

func TestOffsetsThatRetentionRemovedAreSkipped(t *testing.T) {
	reset := all(fetch(0, 100), refuse(0, kerr.OffsetOutOfRange), fetch(0, 400), logStartsAt(0, 400))

	s := newScript(member)
	all(commitFetched(100), reset)(s)
	r := s.readings()[0]
	assert.Equal(t, &position.Skipped{Count: 300, To: 400}, r.Skipped)

	s = newScript(member)
	reset(s)
	require.EqualValues(t, 400, s.readings()[0].Position)
	assert.Zero(t, s.readings()[0].Skipped, "the application only guessed at offset 100")
}

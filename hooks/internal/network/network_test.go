package network_test

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/failure"
	"example.com/kmon/hooks/internal/network"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/wire"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func at(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

// A script is a Network with a clock, to which events happen.
type script struct {
	*network.Network
	now time.Time
}

type event func(*script)

func newScript() *script {
	return &script{Network: network.New(network.Config{Grace: 30 * time.Second, Seeds: 3}), now: start}
}

func wait(seconds int) event {
	return func(s *script) {
		for range seconds {
			s.now = s.now.Add(time.Second)
			s.Advance(s.now)
		}
	}
}

// every5s has events happen at once, and then every five seconds for that long.
func every5s(seconds int, events ...event) event {
	return func(s *script) {
		for elapsed := 0; ; elapsed += 5 {
			for _, e := range events {
				e(s)
			}
			if elapsed >= seconds {
				return
			}
			wait(5)(s)
		}
	}
}

func connect(broker int32, err error) event {
	return func(s *script) {
		s.ConnectEnded(network.Attempt{Broker: kgo.BrokerMetadata{NodeID: broker, Port: broker}, Err: err}, s.now)
	}
}

func refused(broker int32) event { return connect(broker, errors.New("refused")) }

func sent(key kmsg.Key) event { return func(s *script) { s.Sent(&wire.Request{Key: key}) } }

func exchange(key kmsg.Key, code int16) event {
	return func(s *script) {
		r := &wire.Request{Key: key, At: s.now}
		s.Sent(r)
		s.Answered(r, &wire.Answer{At: s.now, Summary: wire.Summary{Brokers: 3}}, code)
	}
}

func timesOut(broker int32, key kmsg.Key, seconds int) event {
	return func(s *script) {
		sentAt := s.now
		wait(seconds)(s)
		s.RequestFailed(broker, key, os.ErrDeadlineExceeded, sentAt, s.now)
	}
}

func throttle(broker int32) event { return func(s *script) { s.Throttled(broker, time.Second, s.now) } }

func roundTrip(broker int32, d time.Duration) event {
	return func(s *script) { s.ProduceTimed(broker, d) }
}

func TestEvents(t *testing.T) {
	unreachable := func(broker int32, since time.Time) network.Snapshot {
		return network.Snapshot{Unreachable: []network.Unreachable{{Broker: broker, Cause: causes.DialFailed, Since: since}}}
	}
	for name, c := range map[string]struct {
		events []event
		want   network.Snapshot
		cause  string
	}{
		"nothing has happened": {},
		"a broker refuses for less than the grace period": {
			events: []event{every5s(25, refused(1))},
			cause:  causes.DialFailed,
		},
		"a broker refuses for the grace period": {
			events: []event{every5s(30, refused(1))},
			want:   unreachable(1, start),
			cause:  causes.DialFailed,
		},
		"it accepts again, and other work may still be retrying": {
			events: []event{every5s(30, refused(1)), connect(1, nil)},
			cause:  causes.DialFailed,
		},
		"the client stops trying": {
			events: []event{every5s(30, refused(1)), wait(41)},
		},
		"one refusal and then nothing": {
			events: []event{refused(1), wait(35)},
		},
		"the application cancels its own dials": {
			events: []event{every5s(60, connect(1, context.Canceled))},
		},
		"a frozen broker counts from the request that first timed out": {
			events: []event{timesOut(1, kmsg.Produce, 25), every5s(5, refused(1))},
			want:   unreachable(1, start),
			cause:  causes.DialFailed,
		},
		"a join that times out was waiting for the group": {
			events: []event{timesOut(1, kmsg.JoinGroup, 25), every5s(5, refused(1))},
			cause:  causes.DialFailed,
		},
		"every broker refuses": {
			events: []event{every5s(30, refused(1), refused(2), refused(3))},
			want:   network.Snapshot{Isolation: &failure.Failure{Cause: causes.DialFailed, Since: start}},
			cause:  causes.DialFailed,
		},
		"one answer ends the isolation": {
			events: []event{refused(2), refused(3), every5s(30, refused(1)), exchange(kmsg.Fetch, 0)},
			want:   unreachable(1, start),
			cause:  causes.DialFailed,
		},
		"a handshake does not": {
			events: []event{refused(2), refused(3), every5s(30, refused(1)), exchange(kmsg.ApiVersions, 0)},
			want:   network.Snapshot{Isolation: &failure.Failure{Cause: causes.DialFailed, Since: start}},
			cause:  causes.DialFailed,
		},
		"a prerequisite is in flight": {
			events: []event{sent(kmsg.Metadata)},
			cause:  causes.NoResponse,
		},
		"a fetch in flight holds nothing up": {
			events: []event{sent(kmsg.Fetch)},
		},
		"a prerequisite is refused": {
			events: []event{exchange(kmsg.FindCoordinator, kerr.CoordinatorNotAvailable.Code), wait(15)},
			cause:  "COORDINATOR_NOT_AVAILABLE",
		},
		"the refusal is older than the retry window": {
			events: []event{exchange(kmsg.FindCoordinator, kerr.CoordinatorNotAvailable.Code), wait(16)},
		},
		"an error in Metadata is only a topic's": {
			events: []event{exchange(kmsg.Metadata, kerr.UnknownTopicOrPartition.Code)},
		},
		"a broker keeps throttling": {
			events: []event{every5s(30, throttle(2))},
			want:   network.Snapshot{Throttled: []failure.Failure{{Cause: causes.Quota, Since: start, Broker: new(int32(2))}}},
		},
		"a long gap starts the throttling anew": {
			events: []event{every5s(20, throttle(2)), wait(22), every5s(20, throttle(2))},
		},
		"round trips are summed up for a minute or two": {
			events: []event{wait(1), roundTrip(1, time.Hour), wait(60), roundTrip(1, time.Second), wait(60), roundTrip(1, 3*time.Second)},
			want:   network.Snapshot{RoundTrips: []network.RoundTrips{{Broker: 1, Requests: 2, MeanSeconds: 2, MaxSeconds: 3}}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript()
			for _, e := range c.events {
				e(s)
				s.Snapshot(s.now.Add(time.Hour)) // reading changes nothing
			}
			assert.Equal(t, c.want, s.Snapshot(s.now))
			assert.Equal(t, c.cause, s.Cause(s.now))
		})
	}
}

func TestCausesOfFailedConnections(t *testing.T) {
	for name, c := range map[string]struct {
		attempt network.Attempt
		sasl    bool
		want    string
	}{
		"open":                 {attempt: network.Attempt{Dialed: true}},
		"the client is closed": {attempt: network.Attempt{Err: kgo.ErrClientClosed}},
		"no connection":        {attempt: network.Attempt{Err: io.EOF}, want: causes.DialFailed},
		"a bad certificate":    {attempt: network.Attempt{Err: errors.New("tls: bad certificate")}, want: causes.TLSFailed},
		"closed":               {attempt: network.Attempt{Dialed: true, Err: io.EOF}, want: causes.ConnectionClosed},
		"closed during SASL":   {attempt: network.Attempt{Dialed: true, Err: io.EOF}, sasl: true, want: causes.SASLFailed},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, network.New(network.Config{UsesSASL: c.sasl}).ConnectEnded(c.attempt, start))
		})
	}
}

func TestARequestOnAConnectionThatJustDiedSharesItsCause(t *testing.T) {
	died := errors.New("the internal broker struct chosen to issue this request has died--broker connection has died")
	s := newScript()
	assert.Empty(t, s.RequestFailed(1, kmsg.Fetch, context.Canceled, start, start))
	assert.Equal(t, causes.NoResponse, s.RequestFailed(1, kmsg.Produce, context.DeadlineExceeded, start, at(10)))
	assert.Equal(t, causes.NoResponse, s.RequestFailed(1, kmsg.Produce, died, start, at(11)))
	assert.Empty(t, s.RequestFailed(1, kmsg.Produce, died, start, at(13)))

	assert.Equal(t, network.Unanswered{Cause: causes.NoResponse, At: at(11)}, s.LastProduceFailure(1))
	assert.Equal(t, causes.NoResponse, s.ProduceFailureSince(at(10)))
	assert.Empty(t, s.ProduceFailureSince(at(11)))
}

func TestGaps(t *testing.T) {
	s := newScript()
	sees := func() []bool {
		return []bool{s.Gaps.SeesProduce(), s.Gaps.SeesFetch(), s.Gaps.SeesCommits(), s.Gaps.SeesGroup()}
	}
	s.Gaps.Missed(kmsg.Heartbeat, wire.NewerVersion, at(1))
	s.Gaps.Missed(kmsg.Produce, wire.TooLarge, at(2))
	s.Gaps.Missed(kmsg.Produce, wire.Malformed, at(3))
	assert.Equal(t, []bool{false, true, true, false}, sees())
	assert.Equal(t, []network.Gap{
		{Request: "Produce", Cause: "too_large", Since: at(2)},
		{Request: "Heartbeat", Cause: "newer_version", Since: at(1)},
	}, s.Gaps.List())

	exchange(kmsg.Produce, 0)(s)
	assert.Equal(t, []bool{true, true, true, false}, sees())

	s.Gaps.Missed(wire.UnknownKey, wire.Malformed, at(4))
	exchange(kmsg.Heartbeat, 0)(s)
	assert.False(t, slices.Contains(sees(), true), "lost framing is not regained")
	assert.Equal(t, []network.Gap{{Cause: "malformed_frame", Since: at(4)}}, s.Gaps.List())
}

func TestTheBrokersDialedLongestAgoAreForgotten(t *testing.T) {
	s := newScript()
	for id := range int32(network.MaxBrokers + 1) {
		s.now = at(int(id))
		connect(id, nil)(s)
	}
	assert.False(t, s.Remembers(network.MaxBrokers/2-1))
	assert.True(t, s.Remembers(network.MaxBrokers/2))
	assert.True(t, s.Remembers(network.MaxBrokers))
}

func TestWaitingForThePreviousTransactionExplainsNothingOnceItIsOver(t *testing.T) {
	s := newScript()
	answer := func(key kmsg.Key, code int16) {
		r := &wire.Request{Key: key, At: s.now}
		s.Sent(r)
		s.Answered(r, &wire.Answer{At: s.now}, code)
	}
	answer(kmsg.AddPartitionsToTxn, kerr.ConcurrentTransactions.Code)
	answer(kmsg.FindCoordinator, 0)
	assert.Equal(t, "CONCURRENT_TRANSACTIONS", s.Cause(s.now))
	answer(kmsg.AddPartitionsToTxn, 0)
	assert.Empty(t, s.Cause(s.now))
	assert.Zero(t, s.Failures())

	answer(kmsg.FindCoordinator, kerr.CoordinatorNotAvailable.Code)
	wait(1)(s)
	answer(kmsg.AddPartitionsToTxn, kerr.ConcurrentTransactions.Code)
	answer(kmsg.AddPartitionsToTxn, 0)
	assert.Equal(t, "COORDINATOR_NOT_AVAILABLE", s.Cause(s.now), "other failures outlast it")
}

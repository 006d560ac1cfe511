package membership_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/failure"
	"example.com/kmon/hooks/internal/membership"
	"example.com/kmon/internal/wire"
)

// stay waits with a heartbeat each second, since a silent share member is taken to have left.
func stay(seconds int) event {
	heartbeat := func(s *script) {
		send(&kmsg.ShareGroupHeartbeatRequest{GroupID: group, MemberID: memberID, MemberEpoch: s.epoch})(s)
		reply(&kmsg.ShareGroupHeartbeatResponse{MemberEpoch: s.epoch})(s)
	}
	return repeat(seconds, heartbeat, wait(1))
}

// shareFetch acknowledges records of one partition. Its answer also lists all of them, with no error.
func shareFetch(partition int32, err *kerr.Error) event {
	r := &wire.Request{Key: kmsg.ShareFetch}
	r.Acknowledges = true
	r.Topics = []wire.Topic{{ID: ordersID, Partitions: []wire.Partition{{Index: partition}}}}
	a := new(wire.Answer)
	a.Topics = []wire.Topic{{ID: ordersID, Partitions: []wire.Partition{{Index: partition, AcknowledgeErr: code(err)}, {Index: 0}, {Index: 1}, {Index: 2}}}}
	return func(s *script) {
		a.At = s.now
		s.ShareFetchAnswered(r, a)
	}
}

// acquire is a ShareFetch from broker 0 that brings a record of partition 0.
func acquire() event {
	r := &wire.Request{Key: kmsg.ShareFetch}
	a := new(wire.Answer)
	a.Topics = []wire.Topic{{ID: ordersID, Partitions: []wire.Partition{{Index: 0, Acquired: 1}}}}
	return func(s *script) { s.ShareFetchAnswered(r, a) }
}

func loseSession(broker int32) event {
	return func(s *script) {
		a := &wire.Answer{At: s.now}
		a.Err = kerr.ShareSessionNotFound.Code
		s.ShareFetchAnswered(&wire.Request{Key: kmsg.ShareFetch, Broker: broker}, a)
	}
}

func TestRefusedAcknowledgements(t *testing.T) {
	expired := func(partition int32) event { return shareFetch(partition, kerr.InvalidRecordState) }
	accepted := func(partition int32) event { return shareFetch(partition, nil) }
	moved := shareFetch(0, kerr.NotLeaderForPartition)
	lasting := repeat(4, expired(0), stay(10))
	failing := func(cause string, partitions ...int32) *failure.Failure {
		return &failure.Failure{Cause: cause, Since: start, Topic: "orders", Partitions: partitions}
	}

	for name, c := range map[string]struct {
		events []event
		want   *failure.Failure
	}{
		"one refusal":                {events: []event{expired(0), stay(200)}},
		"two, far apart":             {events: []event{expired(0), stay(200), expired(0)}},
		"many in a short time":       {events: []event{repeat(25, expired(0), stay(1)), stay(60)}},
		"with acceptances between":   {events: []event{repeat(20, expired(0), stay(10), accepted(0))}},
		"rare ones":                  {events: []event{repeat(4, stay(600), expired(0))}},
		"of another's partition":     {events: []event{repeat(10, stay(10), expired(3))}},
		"leaders move":               {events: []event{repeat(4, moved, stay(60))}},
		"a leader is never found":    {[]event{repeat(6, moved, stay(60))}, failing("NOT_LEADER_FOR_PARTITION", 0)},
		"for the grace period":       {[]event{lasting}, failing("INVALID_RECORD_STATE", 0)},
		"while others are accepted":  {[]event{repeat(4, expired(0), accepted(1), stay(10))}, failing("INVALID_RECORD_STATE", 0)},
		"each partition in its turn": {[]event{expired(0), stay(40), expired(1), stay(40), expired(2)}, failing("INVALID_RECORD_STATE", 0, 1, 2)},
		"each session is lost":       {[]event{repeat(6, acquire(), loseSession(0), stay(60))}, failing("SHARE_SESSION_NOT_FOUND", 0)},
		"lost with no records":       {events: []event{acquire(), accepted(0), repeat(6, loseSession(0), stay(60))}},
		"another broker's is lost":   {events: []event{repeat(6, acquire(), loseSession(1), stay(60))}},
		"then accepted":              {events: []event{lasting, accepted(0)}},
		"then revoked":               {events: []event{lasting, shareAssign(1, 2), stay(1)}},
		"then no records are left":   {events: []event{lasting, stay(300)}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(membership.Config{})
			all(shareAssign(0, 1, 2), all(c.events...))(s)
			require.False(t, s.read().Left)
			assert.Equal(t, c.want, s.read().CommitFailure)
		})
	}
}

func TestSteadyAcknowledgementsDoNotAllocate(t *testing.T) {
	for _, err := range []*kerr.Error{nil, kerr.InvalidRecordState} {
		s := newScript(membership.Config{})
		shareAssign(0)(s)
		acquired := acquire()
		answer := shareFetch(0, err)
		assert.Zero(t, testing.AllocsPerRun(100, func() {
			acquired(s)
			answer(s)
		}))
	}
}

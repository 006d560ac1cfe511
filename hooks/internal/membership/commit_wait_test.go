package membership_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/membership"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/wire"
)

// findCoordinator answers a lookup of the group's coordinator.
func findCoordinator(id int32) event {
	return all(
		send(&kmsg.FindCoordinatorRequest{CoordinatorKey: group}),
		reply(&kmsg.FindCoordinatorResponse{NodeID: id}),
	)
}

func TestWaitsForCommits(t *testing.T) {
	withCallback := membership.Config{RevokeCallback: true}
	handshake := &wire.Request{Key: kmsg.ApiVersions}
	var (
		handshakeBegins event = func(s *script) { s.network.Sent(handshake) }
		handshakeEnds   event = func(s *script) { s.network.Abandoned(handshake) }
		dialBegins      event = func(s *script) { s.network.DialStarted() }
		commitIsCutOff  event = func(s *script) { s.RequestFailed(kmsg.OffsetCommit, causes.ConnectionClosed, s.now, s.now) }
	)
	// The script's heartbeats always go to the same broker, so the first of them after this is a move.
	atFormerCoordinator := findCoordinator(coordinator + 1)
	// The member is told to rejoin with each heartbeat, and does not.
	held := func(seconds int, meanwhile ...event) event {
		return repeat(seconds/interval, heartbeat(kerr.RebalanceInProgress), all(meanwhile...), wait(interval))
	}
	refused := commit(10, kerr.CoordinatorNotAvailable)

	for name, c := range map[string]struct {
		config       membership.Config
		events       []event
		blockedSince time.Time
	}{
		"a handshake with a former coordinator hangs": {
			config:       withCallback,
			events:       []event{atFormerCoordinator, handshakeBegins, held(60)},
			blockedSince: at(60),
		},
		"a dial does": {
			config:       withCallback,
			events:       []event{atFormerCoordinator, dialBegins, held(60)},
			blockedSince: at(60),
		},
		"the handshake ends, and a later one is another matter": {
			events:       []event{atFormerCoordinator, handshakeBegins, held(9), handshakeEnds, held(3), handshakeBegins, held(48)},
			blockedSince: at(9),
		},
		"a commit gets through beside the handshake": {
			events:       []event{atFormerCoordinator, handshakeBegins, held(9), commit(10, nil), held(51)},
			blockedSince: at(9),
		},
		"a handshake hangs, but the coordinator has not moved": {
			events:       []event{findCoordinator(coordinator), handshakeBegins, held(60)},
			blockedSince: start,
		},
		"a block is known before the coordinator moves": {
			events:       []event{held(33), atFormerCoordinator, handshakeBegins, held(27)},
			blockedSince: start,
		},
		"franz-go retries a refused commit": {
			events:       []event{held(60, refused)},
			blockedSince: at(60),
		},
		"or one that got no answer": {
			events:       []event{held(60, commitIsCutOff)},
			blockedSince: at(60),
		},
		"the retry succeeds": {
			events:       []event{held(9, refused), commit(10, nil), held(51)},
			blockedSince: at(9),
		},
		"each retry succeeds at once": {
			events:       []event{repeat(20, heartbeat(kerr.RebalanceInProgress), refused, wait(1), commit(10, nil), wait(2))},
			blockedSince: start,
		},
		"franz-go does not retry the error": {
			events:       []event{held(60, commit(10, kerr.UnknownTopicOrPartition))},
			blockedSince: start,
		},
		"the application has a callback": {
			config:       withCallback,
			events:       []event{held(60, refused)},
			blockedSince: start,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(c.config)
			all(join(0), all(c.events...))(s)
			assert.Equal(t, c.blockedSince, s.read().BlockedSince)
		})
	}
}

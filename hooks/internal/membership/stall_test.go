package membership_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/hooks/internal/failure"
	"example.com/kmon/hooks/internal/liveness"
	"example.com/kmon/hooks/internal/membership"
	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/causes"
)

func TestBlockedMembers(t *testing.T) {
	blocking := membership.Config{BlockRebalance: true}
	// The group rebalances at second 3, and the member goes on heartbeating without joining.
	blockedFor := func(seconds int, meanwhile ...event) event {
		return all(wait(interval), heartbeat(kerr.RebalanceInProgress),
			repeat(seconds/interval, all(meanwhile...), wait(interval), heartbeat(kerr.RebalanceInProgress)))
	}
	run(t, map[string]testCase{
		"a callback does not return": {
			events: []event{join(0), blockedFor(60)},
			want:   outcome{heartbeat: liveness.Active, owned: first, blockedSince: at(3), hungSince: at(3)},
		},
		"it returns": {
			events: []event{join(0), blockedFor(60), join(0)},
			want:   outcome{heartbeat: liveness.Active, owned: first},
		},
		"it waits for workers that go on marking": {
			config: membership.Config{Balancers: eager},
			events: []event{join(0), poll(100), blockedFor(60, markOne())},
			want:   outcome{heartbeat: liveness.Active, owned: first, blockedSince: at(3), hungSince: at(61)},
		},
		"a large poll may still be in hand": {
			config: blocking,
			events: []event{join(0), poll(100), blockedFor(60)},
			want:   outcome{heartbeat: liveness.Active, owned: first, blockedSince: at(3)},
		},
		"a small one should have ended": {
			config: blocking,
			events: []event{join(0), poll(10), blockedFor(60)},
			want:   outcome{heartbeat: liveness.Active, owned: first, blockedSince: at(3), hungSince: at(3)},
		},
		"a suspension does not count": {
			events: []event{join(0), blockedFor(9), suspend(100), heartbeat(kerr.RebalanceInProgress)},
			want:   outcome{heartbeat: liveness.Active, owned: first, blockedSince: at(103), hungSince: at(103)},
		},
		"an outage excuses a new block": {
			events: []event{join(0), blockedFor(0), repeat(4, dialFails(), wait(5))},
			want:   outcome{heartbeat: liveness.Active, owned: first, blockedSince: at(23)},
		},
		"but not one that is known": {
			events: []event{join(0), blockedFor(60), repeat(4, dialFails(), wait(5))},
			want:   outcome{heartbeat: liveness.Active, owned: first, blockedSince: at(3)},
		},
	})
}

func TestSilentMembers(t *testing.T) {
	static := membership.Config{Static: true}
	withCallbacks := membership.Config{Static: true, OffsetCallbacks: true}
	stopped := outcome{heartbeat: liveness.Stuck, owned: first, silentSince: at(3), hungSince: at(3), heartbeatFailure: atCoordinator(causes.NotSent, at(3))}
	hasLeft := outcome{heartbeat: liveness.Idle, left: true}
	yes := func(topology.TopicPartition) bool { return true }
	run(t, map[string]testCase{
		"a member stops": {
			events: []event{join(0), wait(60)},
			want:   stopped,
		},
		"a static member leaves without a word": {
			config: static,
			events: []event{join(0), wait(60)},
			want:   hasLeft,
		},
		"unless it goes on fetching, and so is in a callback": {
			config: static,
			events: []event{join(0), keepFetching(), wait(60)},
			want:   outcome{heartbeat: liveness.Stuck, owned: first, blockedSince: at(3), hungSince: at(3), heartbeatFailure: stopped.heartbeatFailure},
		},
		"or an offsets callback stopped it": {
			config: withCallbacks,
			events: []event{join(0), fetchOffsets(), wait(60)},
			want:   stopped,
		},
		"that callback had returned": {
			config: withCallbacks,
			events: []event{join(0), fetchOffsets(), func(s *script) { s.StartSampled(yes, yes) }, wait(60)},
			want:   hasLeft,
		},
		"an outage may have swallowed the request to leave": {
			events: []event{join(0), wait(1), dialFails(), wait(60)},
			want:   hasLeft,
		},
		"a member that was taken to have left comes back": {
			config: static,
			events: []event{join(0), wait(60), heartbeat(nil)},
			want:   outcome{heartbeat: liveness.Active, owned: first},
		},
	})
}

func TestCommits(t *testing.T) {
	commits := func(times int, err *kerr.Error) event { return repeat(times, commit(10, err), heartbeats(6, nil)) }
	well := outcome{heartbeat: liveness.Active, owned: first}
	run(t, map[string]testCase{
		"they are refused": {
			events: []event{join(0), commits(6, kerr.OffsetMetadataTooLarge)},
			want:   outcome{heartbeat: liveness.Active, owned: first, commitFailure: &failure.Failure{Cause: "OFFSET_METADATA_TOO_LARGE", Since: start}},
		},
		"one succeeds": {
			events: []event{join(0), commits(6, kerr.OffsetMetadataTooLarge), commit(10, nil)},
			want:   well,
		},
		"they only cross rebalances": {
			events: []event{join(0), commits(20, kerr.IllegalGeneration)},
			want:   well,
		},
		"their partition goes to another member": {
			config: membership.Config{Balancers: eager},
			events: []event{join(0), commits(6, kerr.OffsetMetadataTooLarge), join(1), heartbeats(15, nil)},
			want:   outcome{heartbeat: liveness.Active, owned: []int32{1}},
		},
	})
}

func TestARevokeThatDoesNotCommit(t *testing.T) {
	mustCommit := membership.Config{Balancers: eager, RevokeMustCommit: true}
	asked := heartbeat(kerr.RebalanceInProgress)
	for name, c := range map[string]struct {
		config membership.Config
		events []event
		want   bool
	}{
		"polled records are left":       {config: mustCommit, events: []event{asked, wait(2), join()}, want: true},
		"the callback commits":          {config: mustCommit, events: []event{asked, wait(2), commit(10, nil), join()}},
		"franz-go's own callback is on": {config: membership.Config{Balancers: eager}, events: []event{asked, wait(2), join()}},
		"an evicted member cannot":      {config: mustCommit, events: []event{asked, wait(2), heartbeat(kerr.UnknownMemberID), join()}},
		"nor can one in an outage":      {config: mustCommit, events: []event{asked, wait(2), dialFails(), join()}},
		"it is forgotten in time":       {config: mustCommit, events: []event{asked, wait(2), join(), heartbeats(303, nil)}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(c.config)
			all(join(0), poll(10), all(c.events...))(s)
			var want []failure.Failure
			if c.want {
				want = []failure.Failure{{Cause: causes.PolledRecords, Since: at(2), Topic: "orders", Partitions: first}}
			}
			assert.Equal(t, want, s.read().Uncommitted)
		})
	}
}

package producer_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/failure"
	"example.com/kmon/hooks/internal/liveness"
	"example.com/kmon/hooks/internal/producer"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/wire"
)

func stalledPartition(partition int32, cause string, since time.Time) []failure.Failure {
	return []failure.Failure{{Cause: cause, Since: since, Topic: "orders", Partitions: []int32{partition}, Broker: new(int32(broker))}}
}

func TestEvents(t *testing.T) {
	blockedPromise := all(accept(3), send(0, 3), acknowledge(), promises(1))
	blockedLastPromise := all(accept(2), send(0, 1), acknowledge(), promises(1))
	for name, c := range map[string]struct {
		config       producer.Config
		events       []event
		state        liveness.State
		stalled      []failure.Failure
		blockedSince time.Time
	}{
		"nothing was produced": {
			events: []event{wait(100)},
			state:  liveness.Idle,
		},
		"all is acknowledged": {
			events: []event{produce(5), wait(100)},
			state:  liveness.Idle,
		},
		"a request is in flight": {
			events: []event{accept(1), send(0, 1), wait(29)},
			state:  liveness.Active,
		},
		"it gets no answer": {
			events: []event{accept(1), send(0, 1), wait(30)},
			state:  liveness.Stuck, stalled: stalledPartition(0, causes.NoResponse, start),
		},
		"a retry does not restart the clock": {
			events: []event{accept(1), repeat(3, send(0, 1), wait(10), timeOut())},
			state:  liveness.Stuck, stalled: stalledPartition(0, causes.NoResponse, start),
		},
		"the broker has asked for a pause": {
			events: []event{throttle(20), accept(1), send(0, 1), wait(49)},
			state:  liveness.Active,
		},
		"one partition is refused while another flows": {
			events: []event{accept(1), repeat(30, send(1, 1), refuse(kerr.NotEnoughReplicas), produce(1), wait(1))},
			state:  liveness.Stuck, stalled: stalledPartition(1, "NOT_ENOUGH_REPLICAS", start),
		},
		"the retry succeeds": {
			events: []event{accept(1), repeat(40, send(1, 1), refuse(kerr.NotEnoughReplicas), wait(1)), send(1, 1), acknowledge(), promises(1)},
			state:  liveness.Idle,
		},
		"an answer behind a failed batch is no success": {
			events: []event{accept(2), repeat(30, send(0, 1), send(0, 1), refuse(kerr.NotEnoughReplicas), acknowledge(), wait(1))},
			state:  liveness.Stuck, stalled: stalledPartition(0, "NOT_ENOUGH_REPLICAS", start),
		},
		"records linger": {
			config: producer.Config{Linger: time.Minute},
			events: []event{accept(1), wait(90)},
			state:  liveness.Waiting,
		},
		"records are never sent": {
			events: []event{accept(1), wait(31)},
			state:  liveness.Stuck, stalled: []failure.Failure{{Cause: causes.NotSent, Since: at(1)}},
		},
		"a partition has no leader": {
			events: []event{produce(1), accept(1), repeat(7, leaders(broker, -1), wait(5))},
			state:  liveness.Stuck, stalled: stalledPartition(1, "LEADER_NOT_AVAILABLE", at(1)),
		},
		"the topic does not exist": {
			events:  []event{accept(1), repeat(7, describe(wire.Topic{Name: []byte("typo"), Err: kerr.UnknownTopicOrPartition.Code}), wait(5))},
			state:   liveness.Stuck,
			stalled: []failure.Failure{{Cause: "UNKNOWN_TOPIC_OR_PARTITION", Since: at(1), Topic: "typo"}},
		},
		"no seed accepts": {
			events: []event{accept(1), repeat(7, dialFails(-9), wait(5))},
			state:  liveness.Stuck, stalled: []failure.Failure{{Cause: causes.DialFailed, Since: at(1)}},
		},
		"records wait for a Flush": {
			config: producer.Config{ManualFlushing: true},
			events: []event{accept(1), wait(300)},
			state:  liveness.Waiting,
		},
		"the Flush cannot connect": {
			config: producer.Config{ManualFlushing: true},
			events: []event{accept(1), wait(100), repeat(7, dialFails(-9), wait(5))},
			state:  liveness.Stuck, stalled: []failure.Failure{{Cause: causes.DialFailed, Since: at(100)}},
		},
		"a promise keeps the others of its batch waiting": {
			events: []event{blockedPromise, wait(31)},
			state:  liveness.Stuck, blockedSince: at(1),
		},
		"slow promises are not blocked": {
			events: []event{blockedPromise, wait(25), promises(1), wait(25)},
			state:  liveness.Waiting,
		},
		"the process was not running": {
			events: []event{blockedPromise, wait(10), suspend(100), wait(10)},
			state:  liveness.Waiting,
		},
		"the last promise has not returned": {
			events: []event{blockedLastPromise, wait(31)},
			state:  liveness.Stuck, blockedSince: at(1),
		},
		"the network comes before that blame": {
			events: []event{blockedLastPromise, wait(10), metadataSent(), wait(21)},
			state:  liveness.Stuck, stalled: []failure.Failure{{Cause: causes.NoResponse, Since: at(1)}},
		},
		"but one slow request does not undo it": {
			events: []event{blockedLastPromise, wait(31), metadataSent(), wait(5)},
			state:  liveness.Stuck, blockedSince: at(1),
		},
		"without the wire, nothing moves": {
			events: []event{hooksOnly(), accept(1), wait(31)},
			state:  liveness.Stuck, stalled: []failure.Failure{{Cause: causes.Unknown, Since: at(1)}},
		},
		"without the wire, a backlog may hide a stuck partition": {
			events: []event{hooksOnly(), accept(100), repeat(40, promises(1), wait(1))},
			state:  liveness.Unknown,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(c.config)
			all(c.events...)(s)
			got := s.read()
			assert.Equal(t, c.state, got.State)
			assert.Equal(t, c.stalled, got.Stalled)
			assert.Equal(t, c.blockedSince, got.BlockedSince)
		})
	}
}

func TestEachRecordIsCountedOnce(t *testing.T) {
	s := newScript(producer.Config{})
	all(
		accept(4), send(0, 4), refuse(kerr.NotLeaderForPartition), send(0, 4), timeOut(), send(0, 4), refuse(kerr.DuplicateSequenceNumber), promises(4),
		accept(1), send(1, 1), refuse(kerr.InvalidRecord), failPromise("INVALID_RECORD"),
		accept(1), failPromise(causes.Timeout),
	)(s)
	assert.Equal(t, map[string]int64{"acknowledged": 4, "refused INVALID_RECORD": 1, "failed INVALID_RECORD": 1, "failed timeout": 1}, s.counts)
	got := s.read()
	assert.EqualValues(t, 6, got.SettledRecords)
	assert.Equal(t, new(int64(0)), got.InFlight)
}

func TestRejectionsOutlastSuccesses(t *testing.T) {
	s := newScript(producer.Config{})
	oneInFour := all(accept(1), failPromise("MESSAGE_TOO_LARGE"), produce(3), wait(1))
	repeat(30, oneInFour)(s)
	require.Empty(t, s.read().Rejected)

	repeat(30, oneInFour)(s)
	want := producer.Rejection{Failure: failure.Failure{Cause: "MESSAGE_TOO_LARGE", Since: start, Topic: "orders"}, Share: new(0.25)}
	assert.Equal(t, []producer.Rejection{want}, s.read().Rejected)
	assert.True(t, s.Use(s.topology.Named("orders", s.now)).TooLarge)

	wait(30)(s)
	assert.Empty(t, s.read().Rejected)
	repeat(60, accept(1), failPromise(causes.Aborted), wait(1))(s)
	assert.Empty(t, s.read().Rejected, "the application ended those itself")
}

func TestAFailingEndTxnIsNotHiddenByTheOtherSteps(t *testing.T) {
	s := newScript(producer.Config{Transactional: true})
	repeat(7, transactionStep(kmsg.AddPartitionsToTxn, 0), transactionStep(kmsg.EndTxn, kerr.ProducerFenced.Code), wait(5))(s)
	assert.Equal(t, &producer.TransactionFailure{Failure: failure.Failure{Cause: "PRODUCER_FENCED", Since: start}}, s.read().Transaction)
	needed := map[int32]bool{}
	s.AddNeededBrokers(needed)
	assert.Equal(t, map[int32]bool{2: true}, needed, "the coordinator")

	transactionStep(kmsg.EndTxn, 0)(s)
	assert.Nil(t, s.read().Transaction)
	assert.False(t, s.HasWork(s.now))
}

func TestTheBufferIsFullAboveNineTenths(t *testing.T) {
	for _, config := range []producer.Config{{MaxBufferedRecords: 10}, {MaxBufferedBytes: 10 * recordBytes}} {
		s := newScript(config)
		all(accept(9), wait(5))(s)
		assert.Zero(t, s.read().FullSince)
		all(accept(1), wait(5))(s)
		assert.Equal(t, at(6), s.read().FullSince)
	}
}

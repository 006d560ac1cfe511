package producer_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/producer"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/wire"
)

// initID asks for transactions that time out after a minute.
func initID() event {
	return answered(&kmsg.InitProducerIDRequest{TransactionTimeoutMillis: 60_000}, nil, 0)
}

func begin() event  { return all(transactionStep(kmsg.AddPartitionsToTxn, 0), produce(1)) }
func commit() event { return transactionStep(kmsg.EndTxn, 0) }
func abort() event  { return answered(&kmsg.EndTxnRequest{Version: 4}, nil, 0) }

// abortV2 also gives the producer a new epoch.
func abortV2() event { return answered(&kmsg.EndTxnRequest{Version: 5}, nil, 0) }

func stepFails(key kmsg.Key, err *kerr.Error) event { return transactionStep(key, err.Code) }

func produceFails(err *kerr.Error) event {
	return all(accept(1), send(0, 1), refuse(err), failPromise(err.Message))
}

// rebuild closes the client and builds its successor.
func rebuild() event {
	return func(s *script) {
		next := newScript(producer.Config{Transactional: true})
		next.now = s.now
		next.Inherit(s.FailedTransactions(s.now))
		*s = *next
		initID()(s)
	}
}

func TestTransactions(t *testing.T) {
	const fencedCause = "PRODUCER_FENCED"
	fenced := all(begin(), stepFails(kmsg.EndTxn, kerr.ProducerFenced))
	timesOut := all(begin(), wait(70), stepFails(kmsg.EndTxn, kerr.ProducerFenced))
	abortable := all(begin(), stepFails(kmsg.EndTxn, kerr.TransactionAbortable), abort())
	oneTopicDenied := answered(&kmsg.AddPartitionsToTxnRequest{}, &kmsg.AddPartitionsToTxnResponse{
		Topics: []kmsg.AddPartitionsToTxnResponseTopic{{Partitions: []kmsg.AddPartitionsToTxnResponseTopicPartition{
			{ErrorCode: kerr.OperationNotAttempted.Code}, {ErrorCode: kerr.TopicAuthorizationFailed.Code},
		}}},
	}, kerr.OperationNotAttempted.Code)
	endTxnMissed := func(s *script) { s.network.Gaps.Missed(kmsg.EndTxn, wire.NewerVersion, s.now) }

	for name, c := range map[string]struct {
		events   []event
		cause    string // empty for no failure
		since    int
		retrying bool
	}{
		"idle after a commit":         {events: []event{begin(), commit(), wait(600)}},
		"idle after an abort":         {events: []event{begin(), abort(), wait(600)}},
		"each ends just in time":      {events: []event{repeat(5, begin(), wait(59), abort())}},
		"fenced a moment ago":         {events: []event{fenced, wait(29)}},
		"fenced, and then silent":     {events: []event{fenced, wait(3600)}, cause: fencedCause},
		"a new epoch does not end it": {events: []event{fenced, wait(30), initID(), wait(600)}, cause: fencedCause},
		"a commit ends it":            {events: []event{fenced, wait(60), initID(), begin(), commit()}},
		"a new client ends it":        {events: []event{fenced, wait(60), rebuild()}},
		"recovered in time, and idle": {events: []event{fenced, wait(5), initID(), wait(600)}},
		"replaced, then a long one":   {events: []event{fenced, rebuild(), begin(), wait(59)}},
		"each new client is fenced":   {events: []event{repeat(4, fenced, wait(10), rebuild())}, cause: fencedCause},
		"and then there is no work":   {events: []event{repeat(4, fenced, wait(10), rebuild()), wait(300)}},

		"a batch is fenced": {events: []event{begin(), produceFails(kerr.InvalidProducerEpoch), wait(100)}, cause: "INVALID_PRODUCER_EPOCH"},
		"and so is the abort": {
			events: []event{begin(), produceFails(kerr.InvalidProducerEpoch), stepFails(kmsg.EndTxn, kerr.ProducerFenced), wait(30)},
			cause:  fencedCause,
		},
		"the abort finds no transaction": {
			events: []event{begin(), produceFails(kerr.InvalidProducerEpoch), stepFails(kmsg.EndTxn, kerr.InvalidTxnState), wait(30)},
			cause:  "INVALID_PRODUCER_EPOCH",
		},
		"the abort is accepted": {events: []event{begin(), produceFails(kerr.InvalidProducerEpoch), abort(), wait(600)}},
		"offsets are fenced":    {events: []event{stepFails(kmsg.TxnOffsetCommit, kerr.ProducerFenced), wait(30)}, cause: fencedCause},
		"the group is denied": {
			events: []event{begin(), stepFails(kmsg.AddOffsetsToTxn, kerr.GroupAuthorizationFailed), abort(), wait(30)},
			cause:  "GROUP_AUTHORIZATION_FAILED",
		},
		"one topic is denied": {events: []event{oneTopicDenied, wait(30)}, cause: "TOPIC_AUTHORIZATION_FAILED"},
		"the timeout is too long": {
			events: []event{stepFails(kmsg.InitProducerID, kerr.InvalidTransactionTimeout), wait(30)},
			cause:  "INVALID_TRANSACTION_TIMEOUT",
		},
		"an abort gives a new epoch": {events: []event{begin(), produceFails(kerr.OutOfOrderSequenceNumber), abortV2(), wait(600)}},
		"one must be aborted":        {events: []event{abortable, wait(600)}},
		"all must be aborted":        {events: []event{repeat(4, abortable, wait(10))}, cause: "TRANSACTION_ABORTABLE"},
		"an idle ID has expired":     {events: []event{begin(), stepFails(kmsg.EndTxn, kerr.InvalidProducerIDMapping), wait(600)}},
		"rebalances abort them":      {events: []event{repeat(9, begin(), stepFails(kmsg.TxnOffsetCommit, kerr.IllegalGeneration), abort(), wait(10))}},
		"a record is refused":        {events: []event{repeat(9, begin(), produceFails(kerr.InvalidRecord), abort(), wait(10))}},

		"just past its timeout":     {events: []event{begin(), wait(89)}},
		"left open":                 {events: []event{begin(), wait(90)}, cause: causes.TransactionOpen, since: 60},
		"opened by a batch":         {events: []event{repeat(9, produce(1), wait(10))}, cause: causes.TransactionOpen, since: 60},
		"opened by offsets":         {events: []event{transactionStep(kmsg.TxnOffsetCommit, 0), wait(90)}, cause: causes.TransactionOpen, since: 60},
		"held open by a broker":     {events: []event{begin(), accept(1), send(0, 1), wait(90)}},
		"its end cannot be seen":    {events: []event{begin(), endTxnMissed, wait(90)}},
		"committed late":            {events: []event{begin(), wait(65), commit(), wait(600)}},
		"one times out":             {events: []event{timesOut, rebuild(), wait(600)}},
		"and the client stays":      {events: []event{timesOut, wait(20)}, cause: causes.TransactionTimeout, since: 60},
		"each times out, rebuilt":   {events: []event{repeat(2, timesOut, rebuild())}, cause: causes.TransactionTimeout, since: 60},
		"each times out, new ID":    {events: []event{repeat(3, timesOut, initID())}, cause: causes.TransactionTimeout, since: 60},
		"each is closed while open": {events: []event{repeat(2, begin(), wait(70), rebuild())}, cause: causes.TransactionTimeout, since: 60},
		"then one commits":          {events: []event{repeat(2, timesOut, rebuild()), begin(), commit(), rebuild()}},
		"held open by the coordinator": {
			events: []event{begin(), repeat(20, stepFails(kmsg.EndTxn, kerr.CoordinatorNotAvailable), wait(5))},
			cause:  "COORDINATOR_NOT_AVAILABLE", retrying: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(producer.Config{Transactional: true})
			all(initID(), all(c.events...))(s)
			got := s.read().Transaction
			if c.cause == "" {
				assert.Nil(t, got)
				return
			}
			want := &producer.TransactionFailure{Final: !c.retrying}
			want.Cause = c.cause
			want.Since = at(c.since)
			if want.Final {
				want.Timeout = time.Minute
			}
			assert.Equal(t, want, got)
		})
	}
}

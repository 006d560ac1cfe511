package producer

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/wire"
)

// This file says what franz-go makes of each error in a transaction. It follows
// definitiveTxnErr, recoverableProducerIDErr and handleReqRespBatch in package kgo.

// An effect is what an error does to a transactional producer.
type effect int

const (
	// harmless errors are retried, come with any rebalance, or are about single records.
	harmless effect = iota
	// abortable errors cost the transaction, but the next one can begin.
	abortable
	// fatalUntilAbort errors say that the producer is fenced, but franz-go goes on if the
	// coordinator accepts the abort.
	fatalUntilAbort
	// fatal errors make franz-go fail all further work without sending a request.
	fatal
)

// The first versions of KIP-890's second part, which franz-go sends only when that is in use.
const (
	produceTransactionsV2 = 12
	endTxnTransactionsV2  = 5
)

func effectOf(r *wire.Request, code int16) effect {
	err := kerr.TypedErrorForCode(code)
	if err == nil || err.Retriable {
		return harmless
	}
	switch err {
	case kerr.ConcurrentTransactions, kerr.OperationNotAttempted:
		return harmless
	case kerr.ProducerFenced, kerr.InvalidProducerEpoch:
		if r.Key == kmsg.Produce || r.Key == kmsg.TxnOffsetCommit {
			return fatalUntilAbort
		}
		return fatal
	case kerr.TransactionAbortable:
		return abortable
	case kerr.UnknownProducerID, kerr.InvalidProducerIDMapping:
		return effectOfLostID(r, err)
	}
	switch r.Key {
	case kmsg.Produce:
		return effectOnProduce(err)
	case kmsg.TxnOffsetCommit:
		return effectOnOffsetCommit(err)
	case kmsg.EndTxn, kmsg.AddOffsetsToTxn:
		if err == kerr.UnknownServerError {
			return abortable
		}
	}
	return fatal
}

func usesTransactionsV2(r *wire.Request) bool {
	if r.Key == kmsg.Produce {
		return r.Version >= produceTransactionsV2
	}
	return r.Key == kmsg.EndTxn && r.Version >= endTxnTransactionsV2
}

// endsTransaction reports whether franz-go regards its transaction as over after an
// error that is not harmless. Otherwise the application has to end it.
func endsTransaction(key kmsg.Key, code int16) bool {
	return key == kmsg.EndTxn && code != kerr.TransactionAbortable.Code && code != kerr.UnknownServerError.Code
}

// effectOfLostID is for a broker that does not know the producer ID. franz-go asks for a
// new one, unless that is the request that has failed or KIP-890 forbids it.
func effectOfLostID(r *wire.Request, err *kerr.Error) effect {
	forbidden := err == kerr.InvalidProducerIDMapping && usesTransactionsV2(r)
	if forbidden || r.Key == kmsg.InitProducerID {
		return fatal
	}
	return abortable
}

func effectOnProduce(err *kerr.Error) effect {
	switch err {
	case kerr.OutOfOrderSequenceNumber:
		return fatal
	case kerr.InvalidTxnState, kerr.TransactionalIDAuthorizationFailed:
		return abortable
	}
	return harmless
}

func effectOnOffsetCommit(err *kerr.Error) effect {
	switch err {
	case kerr.IllegalGeneration, kerr.UnknownMemberID, kerr.StaleMemberEpoch, kerr.RebalanceInProgress, kerr.GroupIDNotFound:
		return harmless
	}
	return abortable
}

// worstCode returns the code in an answer that has the greatest effect, given its
// first. When one partition cannot be added to a transaction, the others in the
// request get OPERATION_NOT_ATTEMPTED.
func worstCode(r *wire.Request, a *wire.Answer, first int16) int16 {
	added, ok := a.Message.(*kmsg.AddPartitionsToTxnResponse)
	if !ok || first == 0 {
		return first
	}
	worst := first
	for _, t := range added.Topics {
		for _, p := range t.Partitions {
			saysMore := worst == kerr.OperationNotAttempted.Code && p.ErrorCode != 0
			if saysMore || effectOf(r, p.ErrorCode) > effectOf(r, worst) {
				worst = p.ErrorCode
			}
		}
	}
	return worst
}

package hooks

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/wire"
)

var (
	joinAgain             = []int16{kerr.MemberIDRequired.Code, kerr.RebalanceInProgress.Code}
	lastTransactionEnding = []int16{kerr.ConcurrentTransactions.Code}
)

// routineCodes are only how the protocol tells a healthy client to go on or to ask again.
// Counting them would make each deploy or transaction look like a fault. The state
// machines still get them, and so find a client that never gets past one.
var routineCodes = map[kmsg.Key][]int16{
	kmsg.JoinGroup: joinAgain,
	kmsg.SyncGroup: joinAgain,
	kmsg.Heartbeat: joinAgain,

	// A coordinator answers EndTxn before it has written the transaction's markers.
	kmsg.InitProducerID:     lastTransactionEnding,
	kmsg.AddOffsetsToTxn:    lastTransactionEnding,
	kmsg.TxnOffsetCommit:    lastTransactionEnding,
	kmsg.EndTxn:             lastTransactionEnding,
	kmsg.AddPartitionsToTxn: {kerr.ConcurrentTransactions.Code, kerr.OperationNotAttempted.Code},
	kmsg.Produce:            {kerr.ConcurrentTransactions.Code, kerr.DuplicateSequenceNumber.Code},

	// Under KIP-848 any heartbeat may raise the epoch while another request is on its way.
	kmsg.OffsetCommit: {kerr.StaleMemberEpoch.Code},
	kmsg.OffsetFetch:  {kerr.StaleMemberEpoch.Code, kerr.UnstableOffsetCommit.Code},
}

// errorAnswered counts an answer under its first error that is not routine, if it has one.
func (r *recorder) errorAnswered(key kmsg.Key, a *wire.Answer) {
	if code := a.ErrorCodeExcept(routineCodes[key]); code != 0 {
		r.requestFailed(key, causes.OfCode(code))
	}
}

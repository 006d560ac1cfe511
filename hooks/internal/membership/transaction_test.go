package membership_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/membership"
)

func txnCommit(epoch int16, partition int32, offset int64, err *kerr.Error) event {
	return all(
		send(&kmsg.TxnOffsetCommitRequest{Group: group, ProducerEpoch: epoch, Topics: []kmsg.TxnOffsetCommitRequestTopic{
			{Topic: "orders", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Partition: partition, Offset: offset}}},
		}}),
		reply(&kmsg.TxnOffsetCommitResponse{Topics: []kmsg.TxnOffsetCommitResponseTopic{
			{Topic: "orders", Partitions: []kmsg.TxnOffsetCommitResponseTopicPartition{{Partition: partition, ErrorCode: code(err)}}},
		}}),
	)
}

func endTxn(epoch int16, commit bool, err *kerr.Error) event {
	return all(send(&kmsg.EndTxnRequest{ProducerEpoch: epoch, Commit: commit}), reply(&kmsg.EndTxnResponse{ErrorCode: code(err)}))
}

func unansweredEndTxn(epoch int16, commit bool) event {
	return all(send(&kmsg.EndTxnRequest{ProducerEpoch: epoch, Commit: commit}), func(s *script) { s.Abandoned(s.inFlight, s.now) })
}

func TestOffsetsInATransaction(t *testing.T) {
	added := txnCommit(1, 0, 500, nil)
	committed := endTxn(1, true, nil)
	for name, c := range map[string]struct {
		events []event
		want   [4]int64
	}{
		"it is still open":                    {events: []event{added}},
		"it commits":                          {events: []event{added, committed}, want: [4]int64{500}},
		"it aborts, and the next one commits": {events: []event{added, endTxn(1, false, nil), committed}},
		"the answer to its abort is lost":     {events: []event{added, unansweredEndTxn(1, false), committed}},
		"its offsets are refused":             {events: []event{txnCommit(1, 0, 500, kerr.IllegalGeneration), committed}},
		"its producer is fenced":              {events: []event{added, endTxn(1, true, kerr.ProducerFenced)}},
		"it times out, and the next commits":  {events: []event{added, endTxn(2, true, nil)}},
		"the next epoch has its own offsets":  {events: []event{added, txnCommit(2, 1, 7, nil), endTxn(2, true, nil)}, want: [4]int64{0, 7}},
		"the answer to its commit is lost":    {events: []event{added, unansweredEndTxn(1, true)}},
		"and the commit is sent again":        {events: []event{added, unansweredEndTxn(1, true), committed}, want: [4]int64{500}},
		"its commit has to wait":              {events: []event{added, endTxn(1, true, kerr.ConcurrentTransactions), committed}, want: [4]int64{500}},
		"it adds offsets several times":       {events: []event{added, txnCommit(1, 1, 7, nil), txnCommit(1, 0, 400, nil), committed}, want: [4]int64{400, 7}},
		"a plain commit comes after them":     {events: []event{added, commit(600, nil), committed}, want: [4]int64{600}},
		"the partition stays in a rebalance":  {events: []event{added, join(0, 1, 2), committed}, want: [4]int64{500}},
		"the partition goes and comes back":   {events: []event{added, txnCommit(1, 1, 7, nil), join(1), join(0, 1), committed}, want: [4]int64{0, 7}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(membership.Config{})
			join(0, 1)(s)
			all(c.events...)(s)
			assert.Equal(t, c.want, s.committed)
		})
	}
}

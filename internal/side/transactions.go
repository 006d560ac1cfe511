package side

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Transaction is a producer's open transaction in one partition.
type Transaction struct {
	ProducerID  int64
	FirstOffset int64
}

// OldestTransactions asks one broker for the open transaction that begins first in each of
// the partitions, which it leads. That is the one that holds back the last stable offset.
// A partition is left out if it has none, or on any error. The request, DescribeProducers,
// needs Kafka 2.8 and the Read permission on the topic.
func OldestTransactions(ctx context.Context, leader kmsg.Requestor, partitions []Partition) map[Partition]Transaction {
	oldest := map[Partition]Transaction{}
	if len(partitions) == 0 {
		return oldest
	}
	resp, err := producersRequest(partitions).RequestWith(ctx, leader)
	if err != nil {
		return oldest
	}
	asked := unanswered(partitions, true)
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			name := Partition{Topic: t.Topic, Index: p.Partition}
			if !asked[name] || p.ErrorCode != 0 {
				continue
			}
			if txn, open := oldestOf(p.ActiveProducers); open {
				oldest[name] = txn
			}
		}
	}
	return oldest
}

func producersRequest(partitions []Partition) *kmsg.DescribeProducersRequest {
	byTopic := map[string][]int32{}
	for _, p := range partitions {
		byTopic[p.Topic] = append(byTopic[p.Topic], p.Index)
	}
	req := kmsg.NewPtrDescribeProducersRequest()
	for topic, indexes := range byTopic {
		req.Topics = append(req.Topics, kmsg.DescribeProducersRequestTopic{Topic: topic, Partitions: indexes})
	}
	return req
}

func oldestOf(producers []kmsg.DescribeProducersResponseTopicPartitionActiveProducer) (oldest Transaction, open bool) {
	for _, p := range producers {
		inTransaction := p.CurrentTxnStartOffset >= 0
		if !inTransaction || (open && p.CurrentTxnStartOffset >= oldest.FirstOffset) {
			continue
		}
		open = true
		oldest = Transaction{ProducerID: p.ProducerID, FirstOffset: p.CurrentTxnStartOffset}
	}
	return oldest, open
}

// TransactionalIDs returns the transactional IDs of those of the producers that one broker
// coordinates. A producer's ID does not tell which broker that is, so ask each of them. The
// result is empty on any error. The request, ListTransactions, needs Kafka 3.0, and leaves
// out each transactional ID without the Describe permission.
func TransactionalIDs(ctx context.Context, coordinator kmsg.Requestor, producerIDs []int64) map[int64]string {
	ids := map[int64]string{}
	if len(producerIDs) == 0 { // an empty filter would list every transaction
		return ids
	}
	req := kmsg.NewPtrListTransactionsRequest()
	req.ProducerIDFilters = producerIDs
	resp, err := req.RequestWith(ctx, coordinator)
	if err != nil || resp.ErrorCode != 0 {
		return ids
	}
	for _, txn := range resp.TransactionStates {
		if slices.Contains(producerIDs, txn.ProducerID) {
			ids[txn.ProducerID] = txn.TransactionalID
		}
	}
	return ids
}

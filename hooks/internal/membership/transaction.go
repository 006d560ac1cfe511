package membership

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/wire"
)

// A transaction has the offsets that the coordinator has accepted from
// TxnOffsetCommit requests. They are the group's only once EndTxn has committed them.
//
// A failed or unanswered EndTxn leaves them here, since franz-go may send it again.
// If it does not, it aborts or goes on with another epoch, and either drops them.
type transaction struct {
	producer producerEpoch
	offsets  []wire.GroupOffset // at most one for each partition
}

// A producerEpoch names a producer until it is fenced, times out or starts afresh.
type producerEpoch struct {
	id    int64
	epoch int16
}

func (m *Member) offsetsAddedToTransaction(request *kmsg.TxnOffsetCommitRequest, offsets []wire.GroupOffset) {
	producer := producerEpoch{request.ProducerID, request.ProducerEpoch}
	if producer != m.transaction.producer || len(m.transaction.offsets) == 0 {
		m.transaction = transaction{producer: producer, offsets: offsets}
		return
	}
	m.supersedeTransaction(offsets)
	m.transaction.offsets = append(m.transaction.offsets, offsets...)
}

// supersedeTransaction drops the offsets of partitions that have a later commit.
// The coordinator keeps the one that it wrote last, whenever the transaction ends.
func (m *Member) supersedeTransaction(later []wire.GroupOffset) {
	if len(m.transaction.offsets) == 0 {
		return
	}
	superseded := make(map[topology.TopicPartition]bool, len(later))
	for _, o := range later {
		superseded[m.partitionOf(o)] = true
	}
	m.dropFromTransaction(func(tp topology.TopicPartition) bool { return superseded[tp] })
}

// dropRegainedFromTransaction must be called before next becomes the member's. Another
// member may have committed a partition that comes back, and its OffsetFetch will tell.
func (m *Member) dropRegainedFromTransaction(next topology.Assignment) {
	m.dropFromTransaction(func(tp topology.TopicPartition) bool {
		return tp.Topic != nil && next.Includes(tp.Topic, tp.Index) && !m.owned.Includes(tp.Topic, tp.Index)
	})
}

func (m *Member) dropFromTransaction(drops func(topology.TopicPartition) bool) {
	m.transaction.offsets = slices.DeleteFunc(m.transaction.offsets, func(o wire.GroupOffset) bool { return drops(m.partitionOf(o)) })
}

// partitionOf returns a nil Topic for one that has not been seen.
func (m *Member) partitionOf(o wire.GroupOffset) topology.TopicPartition {
	return topology.TopicPartition{Topic: m.topology.Lookup(o.Topic, o.TopicID), Index: o.Partition}
}

// endTxnSent does not wait for the answer to an abort. That may be lost, and the
// next transaction can have the same epoch.
func (m *Member) endTxnSent(request *kmsg.EndTxnRequest) {
	if !request.Commit && m.transaction.isEndedBy(request) {
		m.transaction = transaction{}
	}
}

func (m *Member) endTxnAnswered(r *wire.Request, code int16) {
	request, ok := r.Message.(*kmsg.EndTxnRequest)
	if ok && code == 0 && m.transaction.isEndedBy(request) {
		m.fetcher.CommitAccepted(m.transaction.offsets)
		m.transaction = transaction{}
	}
}

func (t *transaction) isEndedBy(request *kmsg.EndTxnRequest) bool {
	return len(t.offsets) > 0 && t.producer == producerEpoch{request.ProducerID, request.ProducerEpoch}
}

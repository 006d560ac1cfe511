package fetcher

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/causes"
)

// EpochsChecked takes the exchange with which franz-go validates its positions against a leader.
func (f *Fetcher) EpochsChecked(request *kmsg.OffsetForLeaderEpochRequest, answer *kmsg.OffsetForLeaderEpochResponse, sentAt, now time.Time) {
	asked := map[topology.TopicPartition]int32{}
	for _, topic := range request.Topics {
		t := f.topology.Lookup(topic.Topic, topology.ID{})
		for _, p := range topic.Partitions {
			asked[topology.TopicPartition{Topic: t, Index: p.Partition}] = p.LeaderEpoch
		}
	}
	for _, topic := range answer.Topics {
		t := f.topology.Lookup(topic.Topic, topology.ID{})
		if t == nil {
			continue
		}
		for _, a := range topic.Partitions {
			tp := topology.TopicPartition{Topic: t, Index: a.Partition}
			p := f.findOrStart(tp)
			switch {
			case p == nil:
			case a.ErrorCode != 0:
				p.fail(a.ErrorCode, sentAt, now)
			default:
				f.epochEnds(tp, p, asked[tp], a.EndOffset, now)
			}
		}
	}
}

// findOrStart also knows of a direct consumer's start offset with an epoch, which is
// validated before it is ever fetched.
func (f *Fetcher) findOrStart(tp topology.TopicPartition) *partition {
	if known := f.find(tp.Topic, tp.Index); known != nil {
		return known
	}
	start, given := f.config.Starts[tp.Topic.Key][tp.Index]
	if !given || start.EpochOffset().Offset < 0 {
		return nil
	}
	p := f.add(tp.Topic, f.topics.GetOrAdd(tp.Topic), tp.Index)
	if p != nil {
		p.position = start.EpochOffset().Offset
		p.epoch = start.EpochOffset().Epoch
	}
	return p
}

// epochEnds takes the offset at which the leader's log leaves the epoch that was asked about.
func (f *Fetcher) epochEnds(tp topology.TopicPartition, p *partition, epoch int32, end int64, now time.Time) {
	from := p.nextOffset()
	switch {
	case end < 0 && p.origin == confirmed:
		// The leader does not know the epoch, and franz-go resets as if it were out of range.
		p.doubt = &doubt{kind: epochUnknown, from: from, origin: confirmed}
	case end < 0 || end >= from:
	case p.epoch < 0 || epoch < p.epoch:
		// After a seek that no Fetch has shown yet, an older epoch rightly ends before the position.
		p.doubt = &doubt{kind: epochEnded, from: from, epochEnd: end}
	default:
		f.addJump(Jump{Topic: tp.Topic.Name, Partition: tp.Index, From: from, To: end, Cause: causes.LogDiverged, Truncated: true, At: now})
		p.startAt(end)
		p.position = end
		p.arrivedTo = min(p.arrivedTo, end)
		p.undelivered = 0
		p.doubt = &doubt{kind: reported}
	}
}

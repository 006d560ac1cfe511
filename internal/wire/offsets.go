package wire

import (
	"iter"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A GroupOffset is a group's committed offset for one partition, in one shape
// for all the messages and versions that carry it. The topic has a name or an ID.
type GroupOffset struct {
	Topic     string
	TopicID   [16]byte
	Partition int32
	Offset    int64 // negative if nothing is committed
	Epoch     int32 // the leader epoch that a fetched offset was committed with; negative if none
	Err       int16
}

// FetchedOffsets yields the offsets in an OffsetFetch answer.
func FetchedOffsets(m *kmsg.OffsetFetchResponse) iter.Seq[GroupOffset] {
	return func(yield func(GroupOffset) bool) {
		for _, t := range m.Topics {
			for _, p := range t.Partitions {
				if !yield(GroupOffset{Topic: t.Topic, Partition: p.Partition, Offset: p.Offset, Epoch: p.LeaderEpoch, Err: p.ErrorCode}) {
					return
				}
			}
		}
		for _, g := range m.Groups {
			for _, t := range g.Topics {
				for _, p := range t.Partitions {
					if !yield(GroupOffset{t.Topic, t.TopicID, p.Partition, p.Offset, p.LeaderEpoch, p.ErrorCode}) {
						return
					}
				}
			}
		}
	}
}

// CommitOffsets returns the group and the offsets of an OffsetCommit or a
// TxnOffsetCommit request.
func CommitOffsets(request kmsg.Request) (group string, offsets []GroupOffset) {
	switch m := request.(type) {
	case *kmsg.OffsetCommitRequest:
		group = m.Group
		for _, t := range m.Topics {
			for _, p := range t.Partitions {
				offsets = append(offsets, GroupOffset{Topic: t.Topic, TopicID: t.TopicID, Partition: p.Partition, Offset: p.Offset})
			}
		}
	case *kmsg.TxnOffsetCommitRequest:
		group = m.Group
		for _, t := range m.Topics {
			for _, p := range t.Partitions {
				offsets = append(offsets, GroupOffset{Topic: t.Topic, TopicID: t.TopicID, Partition: p.Partition, Offset: p.Offset})
			}
		}
	}
	return group, offsets
}

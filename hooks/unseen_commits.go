package hooks

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A commitSample is what franz-go tells of a member's commits. It stands in for
// the wire where that does not show them. The marks alone would not do: franz-go
// no longer gives one once it is committed.
type commitSample struct {
	polled, committed offsets
}

// sampleUnseenCommits asks the client outside the lock, as sampleWork does.
func (c *client) sampleUnseenCommits() {
	if c.member == nil || !c.running.Load() {
		return
	}
	var needed bool
	c.update(func(time.Time) {
		needed = !c.polls.overdueSince.IsZero() && !c.sight.sees(kmsg.OffsetCommit, kmsg.TxnOffsetCommit)
	})
	if !needed {
		return
	}
	sample := commitSample{polled: c.kgo.UncommittedOffsets(), committed: c.kgo.CommittedOffsets()}
	c.update(func(time.Time) {
		if sample.showsCommitSince(c.member.lastCommitSample) {
			c.polls.progressed()
		}
		c.member.lastCommitSample = sample
	})
}

// showsCommitSince leaves out the offsets that came with a newly assigned partition.
func (s commitSample) showsCommitSince(earlier commitSample) bool {
	for topic, partitions := range s.committed {
		for partition, committed := range partitions {
			before, hadCommit := earlier.committed[topic][partition]
			_, hadRecords := earlier.polled[topic][partition]
			if (hadCommit || hadRecords) && committed.Offset != before.Offset {
				return true
			}
		}
	}
	return false
}

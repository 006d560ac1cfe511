package lag

import (
	"time"

	"example.com/kmon/internal/side"
)

// noCommit is the committed offset of a partition that has none, as in Kafka's protocol.
const noCommit = -1

// An offsetSample is what one cycle has read about one group's partition.
type offsetSample struct {
	at          time.Time // when the leader gave end; zero if there is no sample
	topicID     [16]byte  // zero before Kafka 2.8
	commit      int64     // may be noCommit, or lie outside the log
	start       int64     // the log start offset
	stableEnd   int64     // the last stable offset; below end only while a transaction is open
	end         int64     // the high watermark
	leaderEpoch int32     // of the leader that gave end; negative if it does not tell
	// shareLag is how many records a share group has yet to finish. It is nil for any
	// other group, and if the broker does not tell.
	shareLag *int64

	maxTimeLag time.Duration // of the group; 0 if it has no limit
	// timestamps is shared by the group's partitions of the topic. It is nil unless there is a limit.
	timestamps *topicTimestamps

	ownership ownership
	// member is the owner. If none is known, it stands for all of the group's consumers
	// that the Watcher cannot see. It is never nil.
	member *watchedMember
	// readsUncommitted is the member's field of that name, as it was when the sample was taken.
	readsUncommitted bool
}

// isOfAnotherTopic reports whether the topic was deleted and created again between two
// samples. A broker that is being upgraded may give an ID in only one of them.
func (s *offsetSample) isOfAnotherTopic(other *offsetSample) bool {
	var none [16]byte
	return s.topicID != other.topicID && s.topicID != none && other.topicID != none
}

func (s *offsetSample) commitIsPastEnd() bool { return s.commit > s.end }

// startIsPastCommit reports whether offsets have left the log that the group has not committed.
func (s *offsetSample) startIsPastCommit() bool { return s.start > max(s.finishedTo(), 0) }

// finishedTo returns the offset below which the group's work counts as done, or noCommit.
//
// The start offset that Kafka stores for a share group trails its acknowledgements, even
// when nothing is left. Only the lag is exact, so it is taken as if records were finished
// in order.
func (s *offsetSample) finishedTo() int64 {
	if s.shareLag == nil {
		return s.commit
	}
	return max(s.commit, s.end-*s.shareLag)
}

// showsUncommittedRead reports whether the owner has committed past an open transaction since
// previous. A commit that it inherited proves nothing, since an operator may have set that.
func (s *offsetSample) showsUncommittedRead(previous *offsetSample) bool {
	if s.shareLag != nil {
		return false // a share group's isolation level can change under its members
	}
	sameOwner := s.ownership == owned && s.member == previous.member
	// The bounds from a leader that has just been elected or deposed may be out of date.
	sameLog := s.leaderEpoch == previous.leaderEpoch && !s.isOfAnotherTopic(previous)
	pastTransaction := s.commit > s.stableEnd && !s.commitIsPastEnd()
	ownerCommitted := sameOwner && s.commit > previous.commit
	return ownerCommitted && sameLog && pastTransaction
}

// edge returns the bound up to which the group can read. Kafka does not tell a group's
// isolation level, but only one that reads uncommitted records gets past an open transaction.
func (s *offsetSample) edge() side.Edge {
	if s.readsUncommitted || s.finishedTo() > s.stableEnd {
		return side.End
	}
	return side.StableEnd
}

func (s *offsetSample) readableEnd() int64 {
	if s.edge() == side.End {
		return s.end
	}
	return s.stableEnd
}

// held returns how many offsets an open transaction may be keeping from the group.
func (s *offsetSample) held() int64 { return s.end - s.readableEnd() }

// lag means nothing if the commit is past the end.
func (s *offsetSample) lag() int64 { return backlog(s.finishedTo(), s.start, s.readableEnd()) }

// An ownership says whether a member of the group has a partition, or why none has.
type ownership uint8

const (
	owned         ownership = iota
	ownerUnknown            // the group has members, but the Watcher cannot describe them
	rebalancing             // the group has members, and is assigning its partitions
	unassigned              // the group is stable, and has given the partition to no member
	noMembers               // the group is empty
	notSubscribed           // the Watcher has seen the group run, but never with this topic
	topicDropped            // the group's members no longer subscribe to the topic
)

func (o ownership) mayBeOwned() bool { return o == owned || o == ownerUnknown || o == rebalancing }

// topicIsUnwanted reports whether the group is known not to read the topic.
func (o ownership) topicIsUnwanted() bool { return o == notSubscribed || o == topicDropped }

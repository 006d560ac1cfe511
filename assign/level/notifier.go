package level

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/side"
	"example.com/kmon/internal/task"
)

const (
	// lookInterval is the mean time between looks. It varies, or a member that polls
	// or commits at that very rate would always be seen at the same point of its loop.
	lookInterval = time.Second
	// noteInterval is how long a note stands if no commit replaces it.
	noteInterval = sampleInterval
)

var errNoteOvertaken = errors.New("the commit that was to carry a note is out of date")

// A notifier times its own member's polls, and leaves notes while it is busy.
type notifier struct {
	client groupClient
	member *membership

	timer pollTimer
	// carrier is the partition whose commit was last seen to move.
	carrier     side.Partition
	committedAt time.Time // when it did
	due         time.Time // when the last note is to be renewed
	serial      uint32
	sending     atomic.Bool
}

func (n *notifier) run(ctx context.Context) {
	for sleep(ctx, lookInterval*3/4+rand.N(lookInterval/2)) {
		n.step(ctx)
	}
}

func (n *notifier) step(ctx context.Context) {
	defer task.Recover("timing polls")
	now := n.client.look()
	n.followCommits(now)
	n.timer.add(now)

	owned := n.member.partitions()
	if len(owned) == 0 || !n.owesNote(now) {
		return
	}
	n.serial++
	n.due = now.at.Add(noteInterval)
	memberID, generation := n.client.GroupMetadata()
	next := note{memberID: memberID, serial: n.serial, longestPoll: n.timer.longest(), paused: pausedBits(owned, n.client.pauses())}
	carrier := n.carrier

	// A commit waits for a rebalance to end, and the looks must go on meanwhile.
	n.sending.Store(true)
	go func() {
		defer n.sending.Store(false)
		defer task.Recover("leaving a note")
		n.send(ctx, next, carrier, generation)
	}()
}

// followCommits makes a note due as soon as a commit may have replaced the last.
func (n *notifier) followCommits(now look) {
	for name, commit := range now.commits {
		previous, known := n.timer.last.commits[name]
		if !known || commit != previous {
			n.carrier = name
			n.committedAt = now.at
			n.due = now.at
			return
		}
	}
}

// owesNote is false for a member that has stopped committing, whose notes would
// make it look alive to those who watch the group's commits.
func (n *notifier) owesNote(now look) bool {
	_, hasCarrier := now.commits[n.carrier]
	committing := hasCarrier && now.at.Sub(n.committedAt) <= stalledAfter
	return committing && n.timer.busy() && !now.at.Before(n.due) && !n.sending.Load()
}

// send stores a note with a partition's commit, and never changes the offset.
// A note that cannot be sent only keeps the leader from leveling.
func (n *notifier) send(ctx context.Context, next note, carrier side.Partition, generation int32) {
	committed := func() kgo.EpochOffset { return n.client.CommittedOffsets()[carrier.Topic][carrier.Index] }
	commit := committed()
	metadata := next.String()
	stored := n.client.fetchCommits([]side.Partition{carrier})[carrier]
	// Other metadata is the application's, and another offset was not committed
	// through this client. Neither is ours to replace.
	author, _, _ := strings.Cut(stored.Metadata, noteMarker)
	if stored.Cause != "" || stored.Offset != commit.Offset || author != next.memberID || len(metadata) > maxNoteLength {
		return
	}

	// franz-go calls this when all earlier commits are done, and holds back later
	// commits and the next join until this one is.
	addNote := func(req *kmsg.OffsetCommitRequest) error {
		sameSession := req.Generation == generation && req.MemberID == next.memberID
		if ctx.Err() != nil || !sameSession || committed() != commit || n.hasRewound(carrier, commit.Offset) {
			return errNoteOvertaken
		}
		for _, topic := range req.Topics {
			for i := range topic.Partitions {
				topic.Partitions[i].Metadata = &metadata
			}
		}
		return nil
	}
	// A commit that was cancelled in flight could reach the broker after a later one.
	uncancelled := kgo.PreCommitFnContext(n.client.Context(), addNote)
	n.client.CommitOffsetsSync(uncancelled, map[string]map[int32]kgo.EpochOffset{carrier.Topic: {carrier.Index: commit}}, nil)
}

// hasRewound reports whether the application has sought back past a commit. Storing
// that again would make franz-go raise the marks to it.
func (n *notifier) hasRewound(name side.Partition, commit int64) bool {
	polled, hasPolled := n.client.UncommittedOffsets()[name.Topic][name.Index]
	marked, hasMarked := n.client.MarkedOffsets()[name.Topic][name.Index]
	return hasPolled && polled.Offset < commit || hasMarked && marked.Offset < commit
}

// mayLeaveNotes is false for a transactional client. A plain commit beside an open
// transaction could outrank the offset that the transaction commits.
func mayLeaveNotes(cl *kgo.Client) bool {
	id, known := cl.OptValue(kgo.TransactionalID).(string)
	return known && id == ""
}

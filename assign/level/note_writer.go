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
	// snapshotInterval is the mean time between a member's snapshots of itself.
	snapshotInterval = time.Second
	// noteInterval is the time after which a note is renewed if no commit has
	// replaced it.
	noteInterval = sampleInterval
)

var errNoteOutdated = errors.New("the commit that was to carry a note is out of date")

// A noteWriter times its own member's polls, and writes notes for the leader while
// the member is busy. Only the goroutine of run uses its fields, except for client
// and writing.
type noteWriter struct {
	client     groupClient
	membership *membership
	leaderless func() bool // reports whether the group has no leader to read a note
	timer      pollTimer

	// lastCommitted is the partition whose commit was last seen to move, at
	// lastCommittedAt. The next note goes into that partition's commit.
	lastCommitted   side.Partition
	lastCommittedAt time.Time

	nextNoteAt time.Time   // the earliest time for the next note
	serial     uint32      // of the last note; 0 before the first
	writing    atomic.Bool // a note is on its way; there is never more than one
}

// mayWriteNotes is false for a transactional client. A plain commit made while a
// transaction is open could win over the offset that the transaction commits.
func mayWriteNotes(cl *kgo.Client) bool {
	transactionalID, known := cl.OptValue(kgo.TransactionalID).(string)
	return known && transactionalID == ""
}

func (w *noteWriter) run(ctx context.Context) {
	for task.Sleep(ctx, nextSnapshotDelay()) {
		w.step(ctx)
	}
}

// nextSnapshotDelay varies snapshotInterval by up to a quarter. Otherwise a member
// that polls or commits at that very rate would always be seen at the same point
// of its loop.
func nextSnapshotDelay() time.Duration {
	return snapshotInterval*3/4 + rand.N(snapshotInterval/2)
}

func (w *noteWriter) step(ctx context.Context) {
	defer task.Recover("timing polls")
	snapshot := w.client.snapshot()
	w.noticeCommit(snapshot)
	w.timer.add(snapshot)

	owned := w.membership.partitions()
	if len(owned) == 0 || w.leaderless() || !w.isNoteDue(snapshot) {
		return
	}
	w.serial++
	w.nextNoteAt = snapshot.at.Add(noteInterval)
	memberID, generation := w.client.GroupMetadata()
	next := note{
		memberID:    memberID,
		serial:      w.serial,
		longestPoll: w.timer.longest(),
		pausedBits:  pausedBitsOf(owned, w.client.pauses()),
	}
	partition := w.lastCommitted

	// A commit waits for a rebalance to end, and the snapshots must go on meanwhile.
	w.writing.Store(true)
	go func() {
		defer w.writing.Store(false)
		defer task.Recover("leaving a note")
		w.write(ctx, next, partition, generation)
	}()
}

// noticeCommit makes a note due as soon as a commit may have replaced the last
// one. It must be called before the timer is given the snapshot.
func (w *noteWriter) noticeCommit(snapshot clientSnapshot) {
	for partition, commit := range snapshot.commits {
		previous, known := w.timer.last.commits[partition]
		if !known || commit != previous {
			w.lastCommitted = partition
			w.lastCommittedAt = snapshot.at
			w.nextNoteAt = snapshot.at
			return
		}
	}
}

func (w *noteWriter) isNoteDue(snapshot clientSnapshot) bool {
	// A member that has stopped committing writes no notes, which would make it
	// look alive to tools that watch the group's commits.
	_, stillOwned := snapshot.commits[w.lastCommitted]
	isCommitting := stillOwned && snapshot.at.Sub(w.lastCommittedAt) <= stalledAfter
	if !isCommitting || !w.timer.isBusy() {
		return false
	}
	return !snapshot.at.Before(w.nextNoteAt) && !w.writing.Load()
}

// write stores a note in a partition's commit, and never changes the offset. It
// ignores failures, since a missing note only keeps the leader from leveling.
func (w *noteWriter) write(ctx context.Context, next note, partition side.Partition, generation int32) {
	commit := w.commitOf(partition)
	metadata := next.String()
	stored := w.client.fetchCommits([]side.Partition{partition})[partition]
	if !isOwnCommit(stored, commit.Offset, next.memberID) || len(metadata) > maxNoteLength {
		return
	}

	// franz-go calls this when all earlier commits are done, and holds back later
	// commits and the next join until this one is done too.
	addNote := func(req *kmsg.OffsetCommitRequest) error {
		sameSession := req.Generation == generation && req.MemberID == next.memberID
		if ctx.Err() != nil || !sameSession {
			return errNoteOutdated
		}
		if w.commitOf(partition) != commit || w.hasRewound(partition, commit.Offset) {
			return errNoteOutdated
		}
		for _, topic := range req.Topics {
			for i := range topic.Partitions {
				topic.Partitions[i].Metadata = &metadata
			}
		}
		return nil
	}
	// The commit uses the client's context and not ctx. If it were cancelled in
	// flight, it could reach the broker after a later commit and undo that.
	commitCtx := kgo.PreCommitFnContext(w.client.Context(), addNote)
	sameOffset := map[string]map[int32]kgo.EpochOffset{partition.Topic: {partition.Index: commit}}
	w.client.CommitOffsetsSync(commitCtx, sameOffset, nil)
}

// commitOf returns the last offset that this client has committed or fetched for a partition.
func (w *noteWriter) commitOf(partition side.Partition) kgo.EpochOffset {
	return w.client.CommittedOffsets()[partition.Topic][partition.Index]
}

// isOwnCommit reports whether a note may replace a stored commit. It may not if
// the offset was committed through another client, or if the metadata is the
// application's.
func isOwnCommit(stored side.Commit, offset int64, memberID string) bool {
	author, _, _ := strings.Cut(stored.Metadata, noteMarker)
	return stored.Cause == "" && stored.Offset == offset && author == memberID
}

// hasRewound reports whether the application has sought to before a commit. Storing
// that commit again would make franz-go raise the marked offset to it.
func (w *noteWriter) hasRewound(partition side.Partition, commit int64) bool {
	polled, hasPolled := w.client.UncommittedOffsets()[partition.Topic][partition.Index]
	if hasPolled && polled.Offset < commit {
		return true
	}
	marked, hasMarked := w.client.MarkedOffsets()[partition.Topic][partition.Index]
	return hasMarked && marked.Offset < commit
}

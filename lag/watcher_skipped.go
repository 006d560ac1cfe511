package lag

import (
	"strings"
	"time"
)

const (
	// maxSpeedup is how many times faster than lately a consumer may have read, before
	// its commit is taken to have jumped over deleted records.
	maxSpeedup = 10
	// repartitionSuffix ends the names of the topics that Kafka Streams empties behind its commits.
	repartitionSuffix = "-repartition"
)

// A deletion is a run of offsets that left the log before the group had committed them. It
// is not yet known to be a loss, because a running consumer may have fetched them in time.
type deletion struct {
	from, to  int64
	seenAt    time.Time
	writtenAt time.Time // of the record at from; zero if it was gone before the first sample
	hasRecord bool      // whether a peek has found one among them
	// behindCommits is whether the application itself seems to delete what it has committed.
	behindCommits bool
}

// A lossHistory counts the offsets that a group has lost to retention.
type lossHistory struct {
	doubtful *deletion
	recent   *recentLoss // nil if there has been none within skippedTTL
}

// observeDeletions must be called while the rest of the history is as of previous.
func (p *watchedPartition) observeDeletions(previous *offsetSample) {
	sample := &p.sample
	// A consumer that has an owner and no commit may keep its offsets elsewhere.
	owesNothing := sample.ownership.topicIsUnwanted() || (sample.commit == noCommit && sample.ownership != unassigned)
	if owesNothing {
		p.loss = lossHistory{}
		return
	}
	// An earlier deletion is judged on its own. Otherwise a log that is emptied just ahead of
	// each commit would look like one deletion that the commit never gets past.
	p.judgeDeletion()
	p.noteDeletion(previous)
	p.judgeDeletion()
	// A group without an owner has not learned of its loss yet, so that stays in the report.
	stillAhead := sample.startIsPastCommit() && !sample.ownership.mayBeOwned()
	if recent := p.loss.recent; recent != nil && !stillAhead && sample.at.Sub(recent.last) > skippedTTL {
		p.loss.recent = nil
	}
}

func (p *watchedPartition) noteDeletion(previous *offsetSample) {
	sample := &p.sample
	d := deletion{from: sample.finishedTo(), to: sample.start, seenAt: sample.at}
	if !previous.at.IsZero() {
		owed := p.recordToCommit()
		d.from = owed.next
		d.hasRecord = owed.found
		d.writtenAt = p.oldestWrittenAt
		if d.writtenAt.IsZero() {
			d.writtenAt = previous.at
		}
		d.behindCommits = previous.start == previous.commit || strings.HasSuffix(p.name.Topic, repartitionSuffix)
	}
	switch {
	case d.from == noCommit || d.from >= d.to:
	case p.loss.doubtful != nil:
		p.loss.doubtful.to = d.to
	default:
		p.loss.doubtful = new(d)
	}
}

// judgeDeletion counts the doubtful deletion as a loss, drops it, or leaves it in doubt.
func (p *watchedPartition) judgeDeletion() {
	d := p.loss.doubtful
	if d == nil {
		return
	}
	sample := &p.sample
	wasOverdue := !d.writtenAt.IsZero() && sample.at.Sub(d.writtenAt) >= p.wait.usual()
	if sample.finishedTo() >= d.to {
		if wasOverdue && p.commitJumpedOver(d) {
			p.countLoss(d)
		}
		p.loss.doubtful = nil
		return
	}

	d.from = max(d.from, sample.finishedTo())
	// The commit is read before the log's start, so only a later sample shows that it stays behind.
	staysBehind := sample.at.Sub(d.seenAt) >= jumpConfirmTime && (wasOverdue || p.wait.isStuck())
	// An owner with nothing to read has no reason to commit past a gap from before the watch.
	isOldGap := d.writtenAt.IsZero() && sample.start >= sample.readableEnd()
	switch {
	case p.nobodyReads() || staysBehind:
		p.countLoss(d)
		p.loss.doubtful = nil
	case isOldGap:
		p.loss.doubtful = nil
	}
}

// commitJumpedOver reports whether the group is too slow to have read the deleted offsets.
func (p *watchedPartition) commitJumpedOver(d *deletion) bool {
	perSecond, known := p.commitSpeed.PerSecond()
	if !known || d.behindCommits {
		return false
	}
	elapsed := max(p.wait.length(p.sample.at), time.Second)
	return float64(d.to-d.from) > maxSpeedup*perSecond*elapsed.Seconds()
}

func (p *watchedPartition) countLoss(d *deletion) {
	// A commit points at the marker that ends the last transaction, and no record is lost with that.
	mayBeMarker := d.to-d.from == 1 && !d.hasRecord
	if !mayBeMarker {
		p.loss.recent = p.loss.recent.add(d.to-d.from, p.sample.at)
	}
}

// isOvertaken reports whether a group has lost records in a partition that nobody reads.
func (p *watchedPartition) isOvertaken() bool {
	return p.loss.recent != nil && p.sample.startIsPastCommit() && p.nobodyReads()
}

func (p *watchedPartition) nobodyReads() bool {
	return !p.sample.ownership.mayBeOwned() && !p.commits.selfAssigned
}

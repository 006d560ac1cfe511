package lag

import (
	"time"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/side"
	"example.com/kmon/lag/internal/estimate"
)

// A watchedPartition is what a Watcher keeps of one partition of one group. It does no
// I/O and reads no clock. Each cycle calls observe, then peeks for as long as
// searchToPeekFor asks it to, and then calls evaluate. The Watcher's lock guards it.
type watchedPartition struct {
	name   side.Partition
	series *metrics.Series // nil until the first export

	// These three are as of the group's last description.
	owner    *watchedMember // nil if there is none
	listed   bool           // whether it has an owner or a commit
	interest topicInterest

	cycle   uint64       // of the last sample or failure
	failure string       // why sample is not current; empty if it is
	sample  offsetSample // the latest, which may not be evaluated yet

	// Both histories outlast a failure.
	logHistory
	groupHistory
	evaluation evaluation // what is reported; zero after a failure, and before the first
}

// logHistory is what holds only for as long as offsets keep their meaning. It is reset when
// the topic is recreated or the log shrinks. Its size is fixed, except for the timeline, which
// takes a few hundred bytes, or a few kilobytes under a long limit of time lag.
type logHistory struct {
	timeline    estimate.Timeline
	trend       estimate.Trend
	endSpeed    estimate.Speed
	commitSpeed estimate.Speed
	retention   estimate.Retention

	// oldestRecord looks for the oldest record that counts as lag.
	oldestRecord recordSearch
	// firstNewRecord is nil if the group has to commit every record of its lag. Otherwise
	// it looks for the first that was written since the Watcher found an owner but no
	// commit. Older records may not be wanted, because a consumer may start at the end of
	// the log and commit nothing until one comes.
	firstNewRecord *recordSearch
	// clockCheck looks for a record that was written while the Watcher ran, to learn whether timestamps
	// are event times. It is nil unless the group has a limit, and its oldest record is from before that.
	clockCheck *recordSearch
	// oldestWrittenAt is about when the oldest record was written, or when its transaction
	// let the group read it. It is as last evaluated, and zero if no record waited.
	oldestWrittenAt time.Time
	caughtUpAt      time.Time // of the last sample in which none did

	endUnchanged bool // whether the last two samples had the same end
}

// groupHistory is what the group has done in a partition. It is never reset, so that no
// change to the log can pass for a recovery.
type groupHistory struct {
	commits commitHistory
	owners  ownerHistory
	wait    commitWait
	loss    lossHistory
	jumps   jumpHistory

	highestEpoch int32            // of the topic's samples before the latest; at least 0
	endedEpochs  []endedEpoch     // oldest first
	transaction  *openTransaction // nil unless one holds offsets back

	seenWorking bool      // whether the group has been seen to commit, or to have nothing to read
	status      Status    // as last evaluated
	statusSince time.Time // zero for OK and Unknown
}

// fail makes the partition unknown, unless a later cycle has already sampled it.
func (p *watchedPartition) fail(cycle uint64, cause string) {
	if cycle < p.cycle {
		return
	}
	p.cycle = cycle
	p.failure = cause
	p.evaluation = evaluation{}
}

// observe takes a sample, unless a later cycle has already given one or failed.
func (p *watchedPartition) observe(cycle uint64, sample offsetSample, interval time.Duration) {
	if cycle < p.cycle {
		return
	}
	previous := p.sample
	p.cycle = cycle
	p.failure = ""
	p.sample = sample

	isFirst := previous.at.IsZero()
	isNewTopic := sample.isOfAnotherTopic(&previous)
	isNewLog := isFirst || isNewTopic || sample.end < previous.end
	if isFirst || isNewTopic {
		p.commits.floor = noCommit
		p.commits.highest = 0
	}
	if isNewLog {
		p.logHistory = logHistory{}
		p.loss.doubtful = nil
		p.evaluation = evaluation{}
	}
	p.endUnchanged = !isNewLog && sample.end == previous.end

	p.observeOwnership(&previous)
	p.jumps.observe(&previous, &p.sample)
	if !isFirst {
		p.observeEpoch(&previous)
	}
	if isFirst || !isNewLog {
		p.observeDeletions(&previous)
	}
	if !isFirst && sample.commit != previous.commit {
		p.observeNewCommit(&previous)
	}
	p.commits.keepWithin(&p.sample)
	p.moveFirstNewRecord(&previous, isNewLog)
	p.oldestRecord.startAt(max(sample.finishedTo(), sample.start))
	p.updateEstimates(interval)
	p.observeTransaction()
	p.planClockCheck()
}

func (p *watchedPartition) observeOwnership(previous *offsetSample) {
	sample := &p.sample
	p.owners.observe(sample, p.wait.isStuck())
	if sample.ownership == topicDropped && p.ownersComeAndGo() {
		// The topic's only subscriber is in a crash loop, while the members for other topics run.
		sample.ownership = unassigned
	}
	if previous.ownership == notSubscribed && sample.ownership != notSubscribed {
		// The group has only now asked for these records.
		p.endWait()
		p.seenWorking = false
	}
}

// moveFirstNewRecord must be called while oldestRecord is as of previous.
func (p *watchedPartition) moveFirstNewRecord(previous *offsetSample, isNewLog bool) {
	sample := &p.sample
	// Nobody can have started at the end of a partition that nobody has been given.
	neverTaken := (sample.ownership == unassigned || sample.ownership == noMembers) && !p.owners.everAssigned
	switch {
	case sample.commit != noCommit || neverTaken:
		p.firstNewRecord = nil
	case p.firstNewRecord != nil:
	case !isNewLog && (previous.commit != noCommit || p.wait.isStuck()):
		// What waited for a commit that is now lost, or for a first owner, waits still.
		p.firstNewRecord = new(p.oldestRecord)
	case isNewLog || sample.ownership == owned:
		p.firstNewRecord = &recordSearch{from: sample.stableEnd, next: sample.stableEnd}
	}
	if p.firstNewRecord != nil {
		p.firstNewRecord.startAt(max(p.firstNewRecord.from, sample.start))
	}
}

func (p *watchedPartition) updateEstimates(interval time.Duration) {
	sample := &p.sample
	p.timeline.ObserveForLimit(sample.end, sample.at, min(p.oldestRecord.next, sample.end), sample.maxTimeLag)
	p.endSpeed.Observe(sample.end, sample.at)
	if sample.commit == noCommit || sample.commitIsPastEnd() {
		return
	}
	p.commitSpeed.Observe(sample.commit, sample.at)
	p.retention.Observe(sample.start, sample.commit, sample.at)
	p.trend.Observe(backlog(p.oldestRecord.next, sample.start, sample.readableEnd()), sample.at, trendSpan(interval))
}

// trendSpan returns a span that holds at least one sample.
func trendSpan(interval time.Duration) time.Duration {
	return max(estimate.TrendSpan, interval+interval/2)
}

// hasNoRecordFrom reports whether nothing is left for the group from a search's offset on.
func (p *watchedPartition) hasNoRecordFrom(search *recordSearch) bool {
	return search.next >= p.sample.readableEnd()
}

// recordToCommit returns the search for the first record that the group is sure to have
// to commit.
func (p *watchedPartition) recordToCommit() *recordSearch {
	if p.firstNewRecord != nil && p.firstNewRecord.from > p.oldestRecord.from {
		return p.firstNewRecord
	}
	return &p.oldestRecord
}

// searchToPeekFor returns the search that needs a peek before the sample is evaluated,
// or nil. A group that keeps up with a busy topic needs none.
func (p *watchedPartition) searchToPeekFor(interval time.Duration) *recordSearch {
	if p.failure != "" {
		return nil
	}
	if oldest := &p.oldestRecord; oldest.canPeek(&p.sample) {
		// A backlog of nothing but transaction markers must not show as time lag.
		mayBeOnlyMarkers := p.endUnchanged || p.sample.readableEnd()-oldest.next == 1
		if mayBeOnlyMarkers || !p.timeline.Window(oldest.next).AtMost(2*interval) {
			return oldest
		}
	}
	// A partition is called stalled, stopped or overdue only once a waiting record has been found.
	waited := p.wait.length(p.sample.at)
	if !p.seenWorking {
		waited = max(waited, p.minTimeLag())
	}
	needsProof := waited >= normalCommitWait || p.mayBeOverdue()
	if search := p.recordToCommit(); search.canPeek(&p.sample) && needsProof {
		return search
	}
	if p.clockCheck != nil && p.clockCheck.canPeek(&p.sample) {
		return p.clockCheck
	}
	return nil
}

// timeLag returns the age of the oldest record, as of the sample. It is unknown unless the
// timeline gives it to within an interval, or the record's timestamp has been read.
func (p *watchedPartition) timeLag(interval time.Duration) (age time.Duration, known bool) {
	oldest := &p.oldestRecord
	if p.hasNoRecordFrom(oldest) {
		return 0, true
	}
	written := p.timeline.WrittenAt(oldest.next, oldest.timestamp)
	window := p.timeline.Window(oldest.next)
	if window.AtMost(2 * interval) {
		written = window.LimitError(written, interval)
	} else if oldest.timestamp.IsZero() {
		return 0, false
	}
	age = max(p.sample.at.Sub(written), 0).Truncate(time.Millisecond)
	return age, !written.IsZero()
}

// minTimeLag returns how long ago the Watcher first saw that the oldest record exists.
// Unlike timeLag, it needs no peek.
func (p *watchedPartition) minTimeLag() time.Duration {
	firstSeen, seen := p.timeline.Window(p.oldestRecord.next).FirstSeen()
	if !seen {
		return 0
	}
	return p.sample.at.Sub(firstSeen)
}

// leastAge returns how old the oldest record is known to be, even if timeLag is unknown and so 0.
func (p *watchedPartition) leastAge(timeLag time.Duration) time.Duration {
	return max(timeLag, p.minTimeLag())
}

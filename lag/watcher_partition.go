package lag

import (
	"time"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/side"
	"example.com/kmon/internal/timing"
	"example.com/kmon/lag/internal/estimate"
)

// noCommit is the committed offset of a partition that has none, as in Kafka's protocol.
const noCommit = -1

// An offsetSample is what one cycle has read about one group's partition.
type offsetSample struct {
	at        time.Time // when the leader gave end; zero if there is no sample
	topicID   [16]byte  // zero before Kafka 2.8
	commit    int64     // may be noCommit, or lie outside the log
	start     int64     // the log start offset
	stableEnd int64     // the last stable offset
	end       int64     // the high watermark
	ownership ownership
}

func (s offsetSample) lag() int64 { return backlog(s.commit, s.start, s.stableEnd) }

// An ownership says whether a member of the group has a partition, or why none has.
type ownership uint8

const (
	owned       ownership = iota
	rebalancing           // the group has members, and is assigning its partitions
	unassigned            // the group is stable, and has given the partition to no member
	noMembers
)

func (o ownership) ownedOrRebalancing() bool { return o == owned || o == rebalancing }

// A watchedPartition is what a Watcher keeps of one partition of one group. It does no
// I/O and reads no clock. Each cycle calls observe, then peeks for as long as
// searchToPeekFor asks it to, and then calls evaluate. The Watcher's lock guards it.
type watchedPartition struct {
	name   side.Partition
	owner  string          // the member's ID; empty if there is none
	series *metrics.Series // nil until the first export
	cycle  uint64          // of the last sample or failure

	failure string       // why sample is not current; empty if it is
	sample  offsetSample // the latest, which may not be evaluated yet
	partitionHistory
	evaluation evaluation // what is reported; zero after a failure, and before the first
}

// partitionHistory is what a watchedPartition keeps of earlier samples. It outlasts a
// failure, and is reset when the topic is recreated or the log shrinks. Its size is
// fixed, except for a few hundred bytes in the timeline.
type partitionHistory struct {
	timeline    estimate.Timeline
	trend       estimate.Trend
	endSpeed    estimate.Speed
	commitSpeed estimate.Speed
	retention   estimate.Retention

	// oldestRecord looks for the oldest record that counts as lag.
	oldestRecord recordSearch
	// firstNewRecord is nil while there is a commit. Otherwise it looks for the first
	// record written since the Watcher found no commit. Older records may not be wanted,
	// because a consumer may start at the end of the log and commit nothing until one comes.
	firstNewRecord *recordSearch

	endUnchanged bool // whether the last two samples had the same end
	seenWorking  bool // whether the group has been seen to commit, or to have nothing to read
	everOwned    bool // whether any sample was ownedOrRebalancing

	ownerlessSince time.Time // zero while the partition is ownedOrRebalancing
	// waitingSince is since when records have waited without a new commit. It is zero if
	// none wait, and from a new commit or owner until the next evaluation.
	waitingSince     time.Time
	waitingStableEnd int64            // the last stable offset at waitingSince
	commitWaits      [2]time.Duration // how long records had waited at the last two commits, oldest first
	highestCommit    int64            // a commit below this one is a rewind

	status      Status    // as last evaluated; unlike evaluation, it outlasts a failure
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

	// Where brokers give no topic IDs, a log that has shrunk is the only sign of a recreated topic.
	isNewLog := previous.at.IsZero() || sample.topicID != previous.topicID || sample.end < previous.end
	if isNewLog {
		p.partitionHistory = partitionHistory{}
		p.evaluation = evaluation{}
	} else {
		p.endUnchanged = sample.end == previous.end
		if sample.commit != previous.commit {
			p.observeNewCommit(previous)
		}
	}
	// A commit beyond the end is left over from a topic that was deleted.
	if sample.commit <= sample.end {
		p.highestCommit = max(p.highestCommit, sample.commit)
	}
	p.observeOwnership()
	p.moveSearches()
	p.updateEstimates(interval)
}

func (p *watchedPartition) observeNewCommit(previous offsetSample) {
	var waited time.Duration
	if !p.waitingSince.IsZero() {
		waited = previous.at.Sub(p.waitingSince)
	}
	p.commitWaits = [2]time.Duration{p.commitWaits[1], waited}
	p.waitingSince = time.Time{}
	p.seenWorking = true
	if p.sample.commit < previous.commit {
		p.trend = estimate.Trend{}
	}
	if p.sample.commit == noCommit { // the commit has expired or was deleted
		p.highestCommit = 0
		p.commitSpeed = estimate.Speed{}
	}
}

func (p *watchedPartition) observeOwnership() {
	ownerless := !p.sample.ownership.ownedOrRebalancing()
	timing.HoldSince(&p.ownerlessSince, ownerless, p.sample.at)
	if ownerless {
		return
	}
	p.everOwned = true
	if p.status == Stopped {
		// The time without an owner must not count against the new one.
		p.waitingSince = time.Time{}
		p.trend = estimate.Trend{}
	}
}

func (p *watchedPartition) moveSearches() {
	sample := &p.sample
	p.oldestRecord.startAt(max(sample.commit, sample.start))
	if sample.commit != noCommit {
		p.firstNewRecord = nil
		return
	}
	if p.firstNewRecord == nil {
		p.firstNewRecord = &recordSearch{from: sample.stableEnd, next: sample.stableEnd}
	}
	p.firstNewRecord.startAt(max(p.firstNewRecord.from, sample.start))
}

func (p *watchedPartition) updateEstimates(interval time.Duration) {
	sample := &p.sample
	p.timeline.Observe(sample.end, sample.at, p.oldestRecord.next)
	p.endSpeed.Observe(sample.end, sample.at)
	if sample.commit == noCommit {
		return
	}
	p.commitSpeed.Observe(sample.commit, sample.at)
	p.retention.Observe(sample.start, sample.commit, sample.at)
	span := max(estimate.TrendSpan, interval+interval/2) // each span must hold a sample
	p.trend.Observe(backlog(p.oldestRecord.next, sample.start, sample.stableEnd), sample.at, span)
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
	if oldest := &p.oldestRecord; oldest.canPeek(p.sample) {
		// A backlog of nothing but transaction markers must not show as time lag.
		mayBeOnlyMarkers := p.endUnchanged || p.sample.stableEnd-oldest.next == 1
		if mayBeOnlyMarkers || !p.timeline.Window(oldest.next).AtMost(2*interval) {
			return oldest
		}
	}
	// A partition is called stalled or stopped only once a waiting record has been found.
	if search := p.recordToCommit(); search.canPeek(p.sample) && p.waited() >= normalCommitWait {
		return search
	}
	return nil
}

// waited returns how long records had waited without a new commit, as of the sample.
func (p *watchedPartition) waited() time.Duration {
	if p.waitingSince.IsZero() {
		return 0
	}
	return p.sample.at.Sub(p.waitingSince)
}

// timeLag returns the age of the oldest record, as of the sample. It is unknown unless the
// timeline gives it to within an interval, or the record's timestamp has been read.
func (p *watchedPartition) timeLag(interval time.Duration) (age time.Duration, known bool) {
	oldest := &p.oldestRecord
	if oldest.next >= p.sample.stableEnd {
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

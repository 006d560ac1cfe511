package lag

import "time"

// The causes that a Watcher gives, besides causeTooEarly, Kafka's errors and the
// failures of connections.
const (
	causeNoMembers     = "no_members"
	causeUnassigned    = "unassigned"
	causeRebalancing   = "rebalancing"
	causeNoCommit      = "no_commit"
	causeNotCommitting = "not_committing"
	causeNoRecords     = "no_records"
	causeOffsetsOnly   = "offsets_only"
	causeStale         = "stale"
	causeOtherKind     = "not_a_consumer_group"
)

const (
	// normalCommitWait is how long a record may wait for its commit in any healthy group.
	// It is twice the longest commit interval in common use.
	normalCommitWait = 2 * time.Minute
	// minStallThreshold is the default of Kafka's max.poll.interval.ms.
	minStallThreshold = 5 * time.Minute
	maxStallThreshold = time.Hour
	// ownerRestartTime keeps a stalled partition from becoming Stopped while its owner restarts.
	ownerRestartTime = time.Minute
)

// An evaluation is a sample with what was concluded from it. Reports use this copy, so
// that they never pair an old status with a newer sample whose peeks are under way.
type evaluation struct {
	offsetSample
	cause        string // of the partition's status
	timeLag      time.Duration
	timeLagKnown bool
}

// evaluate sets the partition's status and evaluation from its latest sample.
func (p *watchedPartition) evaluate(interval time.Duration) {
	if p.failure != "" {
		return
	}
	p.updateWaiting()
	timeLag, timeLagKnown := p.timeLag(interval)
	status, cause := p.decideStatus(timeLag)
	switch {
	case status == OK || status == Unknown:
		p.statusSince = time.Time{}
	case status == Stalled || status == Stopped:
		p.statusSince = p.waitingSince
	case status != p.status:
		p.statusSince = p.sample.at
	}
	p.status = status
	p.evaluation = evaluation{offsetSample: p.sample, cause: cause, timeLag: timeLag, timeLagKnown: timeLagKnown}
}

// updateWaiting starts or ends the time for which records have waited for a commit.
func (p *watchedPartition) updateWaiting() {
	search := p.recordToCommit()
	if search.next >= p.sample.stableEnd {
		p.waitingSince = time.Time{}
		p.seenWorking = true
		return
	}
	// Peeks may have shown that the offsets which seemed to be waiting hold no record.
	waitedForNothing := search.next >= p.waitingStableEnd && search.next > search.from
	if p.waitingSince.IsZero() || waitedForNothing {
		p.waitingSince = p.sample.at
		p.waitingStableEnd = p.sample.stableEnd
	}
}

// decideStatus applies the rules of docs/watcher.md, in order. It changes nothing.
func (p *watchedPartition) decideStatus(timeLag time.Duration) (status Status, cause string) {
	alwaysEmpty := p.sample.ownership == noMembers && !p.everOwned
	backlogIsOld := timeLag >= minStallThreshold
	switch {
	case p.waitingSince.IsZero():
		return OK, p.nothingWaitsCause()
	case p.waited() >= p.stallThreshold():
		return p.stalledOrStopped()
	case !p.seenWorking && alwaysEmpty && backlogIsOld:
		return p.stalledOrStopped()
	case !p.seenWorking && (alwaysEmpty || backlogIsOld):
		// Without a history, a group that is restarting or catching up looks the same.
		return Unknown, causeTooEarly
	case p.sample.commit == noCommit:
		return OK, causeNoCommit
	case p.sample.commit < p.highestCommit:
		return Rewound, ""
	case p.isFallingBehind(timeLag):
		return FallingBehind, ""
	default:
		return OK, ""
	}
}

// nothingWaitsCause explains a lag above 0 where no record waits for a commit.
func (p *watchedPartition) nothingWaitsCause() string {
	switch {
	case p.sample.lag() == 0:
		return ""
	case p.oldestRecord.next >= p.sample.stableEnd:
		return causeNoRecords
	default:
		return causeNoCommit
	}
}

// learnedCommitWait is twice as long as this group usually leaves records uncommitted.
// It uses the shorter of the last two waits, since one of them may have been an outage.
func (p *watchedPartition) learnedCommitWait() time.Duration {
	usual := min(p.commitWaits[0], p.commitWaits[1])
	return min(2*usual, maxStallThreshold)
}

// stallThreshold is how long records may wait without a new commit.
func (p *watchedPartition) stallThreshold() time.Duration {
	return max(minStallThreshold, p.learnedCommitWait())
}

// stalledOrStopped returns the status of a partition whose commit has not moved for too long.
func (p *watchedPartition) stalledOrStopped() (status Status, cause string) {
	search := p.recordToCommit()
	if !search.found && !search.peekFailed {
		return Unknown, causeTooEarly // the peeks have not reached a record yet
	}

	sample := &p.sample
	ownerIsGone := !sample.ownership.ownedOrRebalancing() && sample.at.Sub(p.ownerlessSince) >= ownerRestartTime
	status = Stalled
	if !p.everOwned || ownerIsGone {
		status = Stopped
	}
	switch {
	case !search.found:
		return status, causeOffsetsOnly
	case sample.ownership == noMembers:
		return status, causeNoMembers
	case sample.ownership == unassigned:
		return status, causeUnassigned
	case sample.ownership == rebalancing:
		return status, causeRebalancing
	case sample.commit == noCommit:
		return status, causeNoCommit
	default:
		return status, causeNotCommitting
	}
}

// isFallingBehind needs more than a rising backlog, which has two other causes.
func (p *watchedPartition) isFallingBehind(timeLag time.Duration) bool {
	usualWait := max(normalCommitWait, p.learnedCommitWait())
	// A backlog that rises because commits have ceased is on its way to Stalled or Stopped.
	stillCommitting := p.waited() < usualWait || p.status == FallingBehind
	if !p.trend.Rising() || !stillCommitting {
		return false
	}
	// A healthy backlog seems to rise while the samples drift against the commits, but
	// its oldest record is then no older than the last commit.
	return max(timeLag, p.minTimeLag()) > usualWait
}

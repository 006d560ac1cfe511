package lag

import (
	"time"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
)

// An evaluation is a sample with what was concluded from it. Reports use this copy, so
// that they never pair an old status with a newer sample whose peeks are under way.
type evaluation struct {
	offsetSample
	cause        string // of the partition's status
	timeLag      time.Duration
	timeLagKnown bool
	oldestOffset int64        // that waits or is held; negative if there is none
	uncommitted  *Uncommitted // never modified
}

// evaluate sets the partition's status and evaluation from its latest sample.
func (p *watchedPartition) evaluate(interval time.Duration) {
	if p.failure != "" {
		return
	}
	timeLag, timeLagKnown := p.timeLag(interval)
	p.updateWait(timeLag, timeLagKnown)
	p.updateTurn()
	status, cause := p.decideStatus(timeLag)
	p.setStatus(status, cause)

	if p.hasNoRecordFrom(&p.oldestRecord) {
		p.caughtUpAt = p.sample.at
		p.oldestWrittenAt = time.Time{}
	} else {
		p.oldestWrittenAt = timing.Latest(p.sample.at.Add(-p.leastAge(timeLag)), p.caughtUpAt)
	}
	p.evaluation = evaluation{offsetSample: p.sample, cause: cause, timeLag: timeLag, timeLagKnown: timeLagKnown, oldestOffset: p.oldestOffset()}
	p.evaluation.uncommitted = p.uncommitted()
}

func (p *watchedPartition) setStatus(status Status, cause string) {
	switch {
	case status == OK || status == Unknown:
		p.statusSince = time.Time{}
	case cause == causes.BlockedByTransaction:
		p.statusSince = p.transaction.since
		// A blocked group looks the same dead or alive, so it has to show again that it works.
		p.seenWorking = p.commits.selfAssigned
	case status == Stalled || status == Stopped:
		p.statusSince = p.wait.since
		p.wait.stuckAt = timing.Earliest(p.wait.stuckAt, p.sample.at)
	case status != p.status:
		p.statusSince = p.sample.at
	}
	p.status = status
}

func (p *watchedPartition) oldestOffset() int64 {
	search := p.recordToCommit()
	switch {
	case !p.hasNoRecordFrom(search):
		return search.next
	case p.sample.held() > 0:
		return p.sample.stableEnd
	default:
		return noCommit
	}
}

// updateWait starts or ends the time for which records have waited for a commit.
func (p *watchedPartition) updateWait(timeLag time.Duration, timeLagKnown bool) {
	wait := &p.wait
	search := p.recordToCommit()
	commitHasJustMoved := p.commits.changedAt.Equal(p.sample.at) && !p.sample.commitIsPastEnd()
	if p.hasNoRecordFrom(search) {
		p.noteDeletedBacklog()
		if !p.isOvertaken() && (commitHasJustMoved || !p.waitOutlastsBacklog()) {
			p.endWait()
			return
		}
	} else {
		wait.deletedAt = time.Time{}
		// A commit that moved without an owner has not ended the wait, but may have left only new records.
		onlyNewRecords := timeLagKnown && timeLag < minStallThreshold
		if wait.isStuck() && p.commits.roseAt.Equal(p.sample.at) && onlyNewRecords {
			p.endWait()
		}
	}
	// Peeks may have shown that the offsets which seemed to be waiting hold no record.
	waitedForNothing := !wait.isStuck() && search.next >= wait.readableEnd && search.next > search.from
	if wait.since.IsZero() || waitedForNothing {
		wait.begin(&p.sample)
	}
}

// noteDeletedBacklog is called when no record waits.
func (p *watchedPartition) noteDeletedBacklog() {
	logLostRecords := p.sample.startIsPastCommit() || p.jumps.mayHideBacklog()
	if p.wait.isStuck() && logLostRecords {
		p.wait.deletedAt = timing.Earliest(p.wait.deletedAt, p.sample.at)
	}
}

// waitOutlastsBacklog reports whether a group is still stuck although its backlog is gone. It
// has not read that, so it has yet to commit or, with nothing to commit, to get a new owner.
func (p *watchedPartition) waitOutlastsBacklog() bool {
	sample := &p.sample
	if p.wait.deletedAt.IsZero() || sample.ownership.topicIsUnwanted() {
		return false
	}
	ownerIsNew := sample.ownership == owned && p.owners.lastSince.After(p.wait.deletedAt)
	return !ownerIsNew || p.ownersComeAndGo()
}

package progress

import (
	"iter"

	"example.com/kmon/internal/timing"
)

// Revoked gives the poll loop time to finish the records that it may have in
// hand. franz-go ignores marks on a partition that it has given up, so their
// absence proves nothing, unless the loop had stopped before.
func (p *Progress) Revoked(partitions iter.Seq[View]) {
	hadStopped := p.OverdueFor(p.config.Grace, p.sampledAt)
	if !p.config.CommitsMarks || p.config.BlockRebalance || hadStopped {
		return
	}
	// Without a sample since the last poll, all that has arrived may be in hand.
	sampledSincePoll := p.work.betweenPolls && p.work.polls == p.Polls()
	var records int64
	for v := range partitions {
		polled := v.ArrivedTo
		if sampledSincePoll && v.sampled != nil {
			polled = v.sampled.polled
		}
		records += max(polled-v.commitSent, 0)
	}
	p.marksUnseenUntil = timing.Latest(p.marksUnseenUntil, p.sampledAt.Add(p.work.timeFor(records)))
}

// WantPollSample asks for the marks as the next poll starts. Only then do they show
// whether the loop marks each poll itself, or has workers that take a moment.
func (p *Progress) WantPollSample() {
	if !p.work.marksLag {
		p.wantsPollSample.Store(true)
	}
}

// TakePollSample reports whether the poll that is starting should call PollSampled. It needs no lock.
func (p *Progress) TakePollSample() bool {
	return p.wantsPollSample.Load() && p.wantsPollSample.Swap(false)
}

// PollSampled takes the uncommitted offsets, both polled and marked, at the start of a poll.
func (p *Progress) PollSampled(polled, marked Offsets) {
	for topic, partitions := range polled {
		for index, offset := range partitions {
			if marked[topic][index].Offset < offset.Offset {
				p.work.marksLag = true
			}
		}
	}
}

// LeftUncommitted reports whether a commit on revoke would have committed more
// of a partition. justCommitted says that some commit has only just gone out.
func (p *Progress) LeftUncommitted(v View, justCommitted bool) bool {
	return p.finishedTo(v.Partition, justCommitted) > max(v.commitSent, v.Committed)
}

func (p *Progress) finishedTo(partition *Partition, justCommitted bool) int64 {
	var sampled sampledOffsets
	if partition.sampled != nil {
		sampled = *partition.sampled
	}
	polled := max(sampled.polled, partition.to)
	// franz-go forgets a partition's marks along with it, so the last of them are
	// never sampled. A loop that marks each poll whole before the next has made
	// them, though, and they are uncommitted unless a commit has only just gone out.
	marksWholePolls := p.work.hasMarks && !p.work.marksLag && !p.work.marksInSteps
	switch {
	case !p.config.CommitsMarks:
		return polled
	case !marksWholePolls || justCommitted:
		return sampled.marked
	case p.config.BlockRebalance:
		return polled
	default:
		return max(sampled.marked, partition.answerStart(polled))
	}
}

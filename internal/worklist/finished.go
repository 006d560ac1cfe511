package worklist

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Offsets are by topic and partition, as franz-go takes and gives them.
type Offsets = map[string]map[int32]kgo.EpochOffset

// A Candidate is one partition's finished offset at one moment, to be checked against franz-go's
// offsets of a moment later. Those are read without the List's lock, since that can take a while.
type Candidate struct {
	partition *partition
	version   uint64
	end       int64
	finished  kgo.EpochOffset
	usable    bool
	fetched   bool
}

// Candidates returns one for each partition that has had a record added.
func (l *List) Candidates() []Candidate {
	if l.config.ShareGroup {
		return nil
	}
	candidates := make([]Candidate, 0, len(l.partitions))
	for _, p := range l.partitions {
		if !p.hasAdded {
			continue
		}
		finished := p.finished()
		passesRewind := p.rewinding && finished.Offset > p.rewoundTo
		candidates = append(candidates, Candidate{
			partition: p,
			version:   p.version,
			end:       p.end.Offset,
			finished:  finished,
			usable:    !p.regained && !passesRewind && finished.Offset >= p.start,
			fetched:   p.arrivedTo > 0,
		})
	}
	return candidates
}

// A Member is what franz-go tells of a group member's partitions. It changes at once with a
// seek, an abort or the end of a revoke, whereas the wire shows those only later.
type Member struct {
	// Polled lacks the partitions that have nothing to commit, so it must be read before Committed.
	Polled    Offsets
	Committed Offsets
	// Unobserved is set if calls of Gained and Arrived may have been missed.
	Unobserved bool
	// CommitsPolls is set if franz-go commits what polls have returned, finished or not.
	CommitsPolls bool
}

// polledTo returns false for a partition that the member does not have, or of which it has neither a commit nor a record.
func (m *Member) polledTo(id partitionID) (int64, bool) {
	polled, known := m.Polled[id.topic][id.index]
	if !known {
		polled, known = m.Committed[id.topic][id.index]
	}
	return polled.Offset, known
}

// canJudge is false for records that no Fetch has brought, such as those that a unit test makes.
func (m *Member) canJudge(c *Candidate) bool { return m != nil && (c.fetched || m.Unobserved) }

// AddFinished adds what is safe to commit. member is nil for a client that is in no group.
func (l *List) AddFinished(finished Offsets, candidates []Candidate, member *Member, now time.Duration) {
	for i := range candidates {
		c := &candidates[i]
		if member.canJudge(c) {
			l.check(c, member, now)
		}
		if !c.usable {
			continue
		}
		p := c.partition
		if finished[p.topic] == nil {
			finished[p.topic] = map[int32]kgo.EpochOffset{}
		}
		finished[p.topic][p.index] = c.finished
	}
}

// MemberSampled forgets the jobs of the partitions that the member has given up. owns tells
// those from the ones that have no commit, and in which it has gone back to the start.
func (l *List) MemberSampled(candidates []Candidate, member *Member, owns func(topic string, index int32) bool, now time.Duration) {
	for i := range candidates {
		c := &candidates[i]
		p := c.partition
		if !member.canJudge(c) || p.version != c.version {
			continue
		}
		_, has := member.polledTo(p.partitionID)
		if has || !member.Unobserved && owns(p.topic, p.index) {
			l.check(c, member, now)
		} else {
			l.forget(p, now)
		}
	}
}

// check makes a candidate unusable if franz-go's offsets show it to be out of date.
func (l *List) check(c *Candidate, member *Member, now time.Duration) {
	p := c.partition
	polled, has := member.polledTo(p.partitionID)
	if !has || c.finished.Offset > polled {
		c.usable = false
	}
	if polled < c.end && p.version == c.version {
		p.rewind(polled)
	}
	if member.Unobserved {
		l.checkUnobserved(c, member, now)
	}
}

// checkUnobserved looks for another member's commit, which without the wire is the
// only sign that a partition was lost and regained between two samples.
func (l *List) checkUnobserved(c *Candidate, member *Member, now time.Duration) {
	p := c.partition
	p.regained = false
	p.startSeen = false
	committed := member.Committed[p.topic][p.index].Offset
	if member.CommitsPolls || committed <= c.finished.Offset || p.oldestSerial() > l.beforeGain {
		return
	}
	c.usable = false
	p.start = committed
	for p.oldest != nil && p.oldest.offset < committed && p.oldest.serial <= l.beforeGain {
		l.discard(p, p.oldest, now)
	}
}

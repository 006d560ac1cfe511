package level

import (
	"math"
	"time"
)

// Under kgo.BlockRebalanceOnPoll, a member rejoins its group only when it has
// processed the records of its current poll. The coordinator evicts it if that
// takes longer than the rebalance timeout. So before each leveling rebalance, the
// leader estimates how long each member may take to rejoin.
const (
	// safeShareOfTimeout is the share of the rebalance timeout within which every
	// member must be able to rejoin.
	safeShareOfTimeout = 2.0 / 3
	// maxPollsWaited is the most polls that a record waits for if each poll takes
	// all that is available: the current one, the one whose records are fetched
	// already, and its own. If records wait longer, something bounds the polls, and
	// a larger backlog will not make them longer.
	maxPollsWaited = 3
	// pollsToRejoin allows for a member that must finish one poll to revoke and
	// another to join, and for polls that grow when it gets more partitions.
	pollsToRejoin = 3
	// noteTTL is how long a note counts as evidence. It allows for a few later
	// notes that commits replace before the leader reads them.
	noteTTL = 20 * time.Second
	// inflowAhead is how much of the future traffic can end up in the polls that a
	// rebalance waits for.
	inflowAhead = 5 * time.Second
)

// pollEvidence is what the leader knows from notes about the polls of one member's
// process. The zero value is that of a process from which it has read no note.
type pollEvidence struct {
	longestPoll time.Duration // according to the last note
	notedAt     time.Time     // when the leader read that note
	boundedAt   time.Time     // when a note last proved that the polls are bounded; zero if none has
}

// addNote records a new note. recordWait must have been measured before the note
// was written, so that the note covers the poll that made the records wait.
func (e *pollEvidence) addNote(n note, recordWait time.Duration, now time.Time) {
	e.longestPoll = n.longestPoll
	e.notedAt = now
	// The commit that showed the wait may have been a whole sample interval old.
	if recordWait >= maxPollsWaited*n.longestPoll+sampleInterval {
		e.boundedAt = now
	}
}

func (e *pollEvidence) hasRecentNote(now time.Time) bool { return now.Sub(e.notedAt) <= noteTTL }

// areBounded reports whether the member's polls do not grow with its backlog.
func (e *pollEvidence) areBounded(now time.Time) bool {
	return e.hasRecentNote(now) && now.Sub(e.boundedAt) <= forgetAfter
}

// wereLong reports whether the member has had such long polls that it may take a
// whole backlog in one if it is given one.
func (e *pollEvidence) wereLong(now time.Time) bool {
	return e.longestPoll >= pollWindow && now.Sub(e.notedAt) <= forgetAfter
}

// rejoinSeconds returns the longest that a member of the given speed may take to
// rejoin. Unless its notes prove otherwise, its whole backlog may be in one poll.
func (h *history) rejoinSeconds(member *memberHistory, speed float64, load *groupLoad) float64 {
	var work, inflow float64
	for _, partition := range member.partitions {
		measured := load.partitions[partition]
		work += measured.backlog + measured.workWithoutCommit + measured.inflow*inflowAhead.Seconds()
		inflow += measured.inflow
	}
	// A member that has only just fallen behind may be slower than a typical one.
	if member.behind && !member.isMeasured() && len(member.recent) > 0 {
		speed = min(speed, h.costs.speed(member.recent))
	}

	byBacklog := work / speed
	if member.hasOverdue {
		sinceCommit := load.at.Sub(member.periodStart)
		byBacklog = max(byBacklog, sinceCommit.Seconds())
		if sinceCommit > member.longestCommitGap+overdueAfter {
			byBacklog = math.Inf(1) // It may be stuck on one record.
		}
	}
	byNote := pollsToRejoin * member.polls.longestPoll.Seconds()
	// An unbounded poll takes all that arrived during the poll before it. So the
	// polls that the second round waits for are longer by this factor.
	overload := max(1, inflow/speed)

	switch {
	case member.polls.areBounded(load.at):
		return byNote
	case member.polls.hasRecentNote(load.at):
		return max(byBacklog, byNote*overload)
	default:
		return byBacklog * overload
	}
}

package level

import (
	"math"
	"slices"
	"time"

	"example.com/kmon/internal/side"
)

// A member answers a rebalance only when it has worked off the poll in hand, and
// is evicted if that outlasts the rebalance timeout.
const (
	// answerShare is the share of the timeout within which all must be able to answer.
	answerShare = 2.0 / 3
	// pollsBehind is the most polls that a record waits for if each takes all there
	// is: the one in hand, the one that is fetched already, and its own. If records
	// wait longer, something bounds the polls, and more backlog will not lengthen them.
	pollsBehind = 3
	// pollsToAnswer allows for a member that must finish one poll to revoke and
	// another to join, and for polls that grow with its partitions.
	pollsToAnswer = 3
	// noteLifetime outlasts a few notes that commits replaced before they were read.
	noteLifetime = 20 * time.Second
	// inflowAhead is how much of the traffic yet to come can end up in the polls
	// that a rebalance waits for.
	inflowAhead = 5 * time.Second
)

// pollEvidence is what the leader knows of the polls of one process.
type pollEvidence struct {
	longest   time.Duration // according to its last note
	notedAt   time.Time
	boundedAt time.Time // when its polls last proved to be bounded
}

// takeNote must be given how long records had waited before the note was written,
// so that the poll which held them is one that the note covers.
func (e *pollEvidence) takeNote(n note, waited time.Duration, now time.Time) {
	e.longest = n.longestPoll
	e.notedAt = now
	// The commit that showed the wait may have been a whole interval old.
	if waited >= pollsBehind*n.longestPoll+sampleInterval {
		e.boundedAt = now
	}
}

func (e *pollEvidence) isFresh(now time.Time) bool { return now.Sub(e.notedAt) <= noteLifetime }

func (e *pollEvidence) isBounded(now time.Time) bool {
	return e.isFresh(now) && now.Sub(e.boundedAt) <= forgetAfter
}

// wereLong reports whether the member may take a whole backlog in hand if it gets one.
func (e *pollEvidence) wereLong(now time.Time) bool {
	return e.longest >= pollWindow && now.Sub(e.notedAt) <= forgetAfter
}

// waitAt returns at least how long the record at a commit has waited.
func (h *history) waitAt(name side.Partition, commit int64) time.Duration {
	i := slices.IndexFunc(h.ends, func(past datedEnds) bool { return isShortOf(commit, past.ends[name]) })
	if i < 0 {
		return 0
	}
	return h.now().Sub(h.ends[i].at)
}

// answerTime returns the most seconds that a member may take to answer a rebalance.
// Unless its notes prove better, it may have all of its backlog in hand.
func (h *history) answerTime(t *track, speed float64, l *load) float64 {
	var work, inflow float64
	for _, name := range t.partitions {
		p := l.partitions[name]
		work += p.backlog + p.uncommitted + p.inflow*inflowAhead.Seconds()
		inflow += p.inflow
	}
	if t.behind && t.busy.length() < leastEvidence && len(t.recent) > 0 {
		speed = min(speed, h.costs.pace(t.recent)) // it may be slower than is typical
	}
	seconds := work / speed
	if t.waiting {
		quiet := l.at.Sub(t.since)
		seconds = max(seconds, quiet.Seconds())
		if quiet > t.commitGap+overdueAfter {
			seconds = math.Inf(1) // it may be stuck on one record
		}
	}
	noted := pollsToAnswer * t.polls.longest.Seconds()
	// A poll without a bound holds what arrived during an earlier one, so those that
	// the second round waits for are longer by this much.
	growth := max(1, inflow/speed)
	switch {
	case t.polls.isBounded(l.at):
		return noted
	case t.polls.isFresh(l.at):
		return max(seconds, noted*growth)
	}
	return seconds * growth
}

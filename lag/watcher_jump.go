package lag

import (
	"slices"
	"time"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
)

const (
	// jumpTTL is how long a jump stays in the report after it was last seen.
	jumpTTL = 5 * time.Minute
	// jumpConfirmTime is how long a log must stay too short. Around an election, a broker
	// can briefly give an end that is out of date.
	jumpConfirmTime = 10 * time.Second
)

// A Jump is a move of a group's commit, or of a log's end, that reading and writing
// do not explain.
type Jump struct {
	// Cause is one of these, and later releases may add others:
	//   - "log_end_fell": the log's end went back from From to To.
	//   - "commit_past_end": the commit From lies beyond the log's end To.
	//   - "topic_recreated": the commit To was made in an earlier topic of the same name.
	//   - "commit_jumped": the commit went from From to To with no member in sight.
	//   - "commit_moved": the same, in a group that may never use members.
	Cause string `json:"cause"`
	From  int64  `json:"from"`
	To    int64  `json:"to"`
	// Since is when the Watcher first saw it.
	Since time.Time `json:"since"`
}

// A jumpHistory finds the jumps of one partition, and keeps them for jumpTTL.
type jumpHistory struct {
	highestEnd   int64     // since the last confirmed fall
	shorterSince time.Time // zero unless the end is below highestEnd
	pastEndSince time.Time // zero unless the commit is past the end
	recent       []recentJump
}

// A recentJump is the only one with its cause in a jumpHistory.
type recentJump struct {
	Jump
	lastSeen time.Time
}

func (h *jumpHistory) observe(previous, sample *offsetSample) {
	h.recent = slices.DeleteFunc(h.recent, func(j recentJump) bool { return sample.at.Sub(j.lastSeen) > jumpTTL })
	if sample.commit != previous.commit && !sample.commitIsPastEnd() {
		h.forget(causes.CommitPastEnd)
		h.forget(causes.TopicRecreated)
	}
	if sample.isOfAnotherTopic(previous) {
		h.highestEnd = sample.end
		if sample.commit == previous.commit && sample.commit > sample.start {
			h.note(Jump{Cause: causes.TopicRecreated, From: sample.start, To: sample.commit, Since: sample.at}, sample.at)
		}
	}
	h.observeEnd(sample)

	timing.HoldSince(&h.pastEndSince, sample.commitIsPastEnd(), sample.at)
	if isConfirmed(h.pastEndSince, sample.at) {
		h.note(Jump{Cause: causes.CommitPastEnd, From: sample.commit, To: sample.end, Since: h.pastEndSince}, sample.at)
	}
}

func (h *jumpHistory) observeEnd(sample *offsetSample) {
	timing.HoldSince(&h.shorterSince, sample.end < h.highestEnd, sample.at)
	if isConfirmed(h.shorterSince, sample.at) {
		h.noteFall(h.highestEnd, sample.end, h.shorterSince, sample)
	}
	if h.shorterSince.IsZero() {
		h.highestEnd = sample.end
	}
}

// noteFall takes a fall that is certain, so that later samples do not confirm it again.
func (h *jumpHistory) noteFall(from, to int64, since time.Time, sample *offsetSample) {
	h.note(Jump{Cause: causes.LogEndFell, From: from, To: to, Since: since}, sample.at)
	h.shorterSince = time.Time{}
	h.highestEnd = sample.end
}

func isConfirmed(since, now time.Time) bool { return timing.Age(since, now) >= jumpConfirmTime }

func (h *jumpHistory) note(jump Jump, now time.Time) {
	h.forget(jump.Cause)
	h.recent = append(h.recent, recentJump{Jump: jump, lastSeen: now})
}

func (h *jumpHistory) forget(cause string) {
	h.recent = slices.DeleteFunc(h.recent, func(j recentJump) bool { return j.Cause == cause })
}

func (h *jumpHistory) has(cause string) bool {
	return slices.ContainsFunc(h.recent, func(j recentJump) bool { return j.Cause == cause })
}

// commitIsInvalid reports whether the commit is past the end, or was until the log grew.
func (h *jumpHistory) commitIsInvalid() bool {
	return !h.pastEndSince.IsZero() || h.has(causes.CommitPastEnd)
}

// mayHideBacklog reports whether a lag of 0 may be the work of a jump, and not of a consumer.
func (h *jumpHistory) mayHideBacklog() bool {
	return h.commitIsInvalid() || !h.shorterSince.IsZero() || h.has(causes.LogEndFell)
}

func (h *jumpHistory) report() (jumps []Jump) {
	for _, j := range h.recent {
		jumps = append(jumps, j.Jump)
	}
	return jumps
}

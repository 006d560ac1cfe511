package lag

import (
	"time"

	"example.com/kmon/internal/timing"
)

const (
	// normalCommitWait is how long a record may wait for its commit in any healthy group.
	// It is twice the longest commit interval in common use.
	normalCommitWait = 2 * time.Minute
	// minStallThreshold is the default of Kafka's max.poll.interval.ms.
	minStallThreshold = 5 * time.Minute
	maxStallThreshold = time.Hour
)

// A commitWait times how long a partition's records wait for the commit to move.
type commitWait struct {
	// since is when the wait began. It is zero if no record waits, and from a new commit
	// until the next evaluation. The other times are zero whenever it is.
	since       time.Time
	readableEnd int64     // as it was at since
	turnAt      time.Time // when the owner was last seen to work off other partitions instead
	stuckAt     time.Time // when the wait was found to be a fault, which it stays until it ends
	resumedAt   time.Time // when, after stuckAt, the owner began to work off other partitions
	resumedTo   time.Time // when it was last seen to do so
	wasStuckAt  time.Time // what stuckAt was, if that work has cleared it
	deletedAt   time.Time // when, after stuckAt, the log was found to have lost all that waited

	earlier [2]time.Duration // how long records had waited at the last two commits, oldest first
}

func (w *commitWait) begin(sample *offsetSample) {
	*w = commitWait{since: sample.at, readableEnd: sample.readableEnd(), earlier: w.earlier}
}

func (w *commitWait) end() { *w = commitWait{earlier: w.earlier} }

// learn notes how long records had waited for a commit that came after now.
func (w *commitWait) learn(now time.Time) {
	w.earlier = [2]time.Duration{w.earlier[1], w.unexcused(now)}
}

func (w *commitWait) isStuck() bool { return !w.stuckAt.IsZero() }

// clearStuck ends a fault, because the owner has resumed and will get to this partition.
func (w *commitWait) clearStuck() {
	w.wasStuckAt = w.stuckAt
	w.stuckAt = time.Time{}
	w.resumedAt = time.Time{}
}

// restoreStuck is called when that owner has left without doing so.
func (w *commitWait) restoreStuck() {
	w.stuckAt = timing.Earliest(w.stuckAt, w.wasStuckAt)
	w.wasStuckAt = time.Time{}
}

// length returns how long records have waited without a new commit.
func (w *commitWait) length(now time.Time) time.Duration { return timing.Age(w.since, now) }

// unexcused is like length, without the time for which the partition waited its turn.
func (w *commitWait) unexcused(now time.Time) time.Duration {
	return timing.Age(timing.Latest(w.since, w.turnAt), now)
}

// learned is twice as long as this group usually leaves records uncommitted. It uses the
// shorter of the last two waits, since one of them may have been an outage.
func (w *commitWait) learned() time.Duration {
	return min(2*min(w.earlier[0], w.earlier[1]), maxStallThreshold)
}

// usual is how long a record may wait for its commit while the group keeps up.
func (w *commitWait) usual() time.Duration { return max(normalCommitWait, w.learned()) }

// threshold is how long records may wait without a new commit.
func (w *commitWait) threshold() time.Duration { return max(minStallThreshold, w.learned()) }

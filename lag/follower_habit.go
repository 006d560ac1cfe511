package lag

import (
	"slices"
	"time"

	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/lag/internal/estimate"
)

const (
	// enoughRises make a rhythm. The first wait is cut short by the start of the process.
	enoughRises = 3
	// fewOffsets is the most that one rise can finish and not be taken for a full file or batch.
	fewOffsets = 200

	// These are in stuck thresholds. By default they are 2 h and 25 h.

	// firstCommitWithin is how long a consumer may take to show that it commits at all.
	firstCommitWithin = 24
	// longestRhythm is the longest wait for a commit that can be normal before any such wait has been seen to end.
	longestRhythm = 300
)

// A habit is what has been seen of how one consumer marks or commits. Polled records can stay
// uncommitted for long by design, so only the habit tells whether a wait is a fault.
type habit struct {
	thresholds
	commits  position.Commits
	interval time.Duration // between two autocommits

	roseAt estimate.Instant // the last rise of any floor; zero before the first
	rhythm time.Duration    // the longest recent wait for a rise
	prompt bool             // the last rise came as those of single records do

	// These leave out the rises that a revoke may have caused.
	rises     int
	regularAt estimate.Instant // the last of them
	period    time.Duration    // the longest recent time between two
	step      int64            // the most offsets that a recent one finished

	// Some record that was polled after overtakenUpTo is finished. New evidence is held
	// back for a moment, since one commit of all partitions can take several requests.
	overtakenUpTo estimate.Instant
	pendingUpTo   estimate.Instant
	pendingSince  estimate.Instant // zero if no evidence is held back

	polledAt        estimate.Instant // when a position last moved
	revokedAt       estimate.Instant // when it last lost a partition
	waiting         int              // partitions with unfinished records
	unfinished      int64            // offsets in those
	startedAtCommit bool             // it has gone on from an offset that its group had committed
	// elsewhere is set for a consumer that is taken to keep its offsets outside Kafka.
	elsewhere bool
}

// A verdict says what to make of a partition's unfinished records.
type verdict int

const (
	inTime verdict = iota
	unclear
	overdue
)

// observe takes the rises of one sample, and the partitions as they are after it.
func (h *habit) observe(r rise, partitions []*followedPartition, now estimate.Instant) {
	if r.offsets > 0 {
		h.rose(r, now)
	}
	if h.pendingSince != 0 && now.Sub(h.pendingSince) >= h.grace/3 {
		h.overtakenUpTo = h.pendingUpTo
		h.pendingSince = 0
	}
	if h.pendingSince == 0 && r.polledAfter > h.overtakenUpTo {
		h.pendingUpTo = r.polledAfter
		h.pendingSince = now
	}

	h.waiting = 0
	h.unfinished = 0
	if slices.ContainsFunc(partitions, func(p *followedPartition) bool { return p.StartedAtCommit }) {
		h.startedAtCommit = true
	}
	for _, p := range partitions {
		if p.floor.waitingSince == 0 {
			continue
		}
		h.waiting++
		h.unfinished += p.Position - p.Floor
		if !h.reliesOnCommits() && now.Sub(p.floor.waitingSince) >= firstCommitWithin*h.stuck {
			h.elsewhere = true
		}
	}
	for _, p := range partitions {
		if h.judge(p, now) == overdue {
			p.floor.overdue = true
		}
	}
}

func (h *habit) rose(r rise, now estimate.Instant) {
	h.roseAt = now
	byRecord := r.partial || h.commits == position.MarkedCommits
	h.prompt = h.withinASample(r.wait) || byRecord && r.wait <= h.grace/3
	if h.revokedAt != 0 && now.Sub(h.revokedAt) <= h.grace {
		h.rhythm = max(h.rhythm, r.wait)
		return
	}
	h.rhythm = recentMax(h.rhythm, r.wait)
	h.step = recentMax(h.step, r.offsets)
	if h.rises > 0 {
		h.period = recentMax(h.period, now.Sub(h.regularAt))
	}
	h.regularAt = now
	h.rises++
	h.elsewhere = false
}

func (h *habit) withinASample(d time.Duration) bool { return d <= h.samplePeriod()*3/2 }

// reliesOnCommits reports whether anything shows that the consumer keeps its offsets in Kafka.
func (h *habit) reliesOnCommits() bool {
	hasCommitted := h.rises > 0 || h.prompt
	return h.commits != position.ManualCommits || h.startedAtCommit || hasCommitted
}

// hasFloors reports whether the consumer's marks or commits say which records are finished.
func (h *habit) hasFloors() bool { return h.commits != position.NoCommits && !h.elsewhere }

// showsWork reports whether a rise is the application's own doing.
func (h *habit) showsWork() bool { return h.hasFloors() && h.commits != position.AutoCommits }

func (h *habit) judge(p *followedPartition, now estimate.Instant) verdict {
	f := &p.floor
	if f.waitingSince == 0 || !h.hasFloors() {
		return inTime
	}
	waited := now.Sub(f.waitingSince)
	switch {
	case f.overdue:
		return overdue
	case h.commits == position.AutoCommits && waited < h.stuck+h.interval:
		return inTime
	case h.commits == position.AutoCommits:
		return overdue
	case waited < max(h.stuck, 2*h.rhythm):
		return inTime
	case waited < 2*f.rhythm():
		return unclear
	case h.wasLeftBehind(f, waited), h.hasStopped(f, now) && h.wouldHaveCommitted(p, now):
		return overdue
	default:
		return unclear
	}
}

// wasLeftBehind reports whether other partitions have finished records that were polled later.
func (h *habit) wasLeftBehind(f *floor, waited time.Duration) bool {
	// Where commits are rare, each partition may have a rhythm of its own that is yet to show.
	rhythmApplies := h.commitsOften() || f.roseAt != 0 || waited >= firstCommitWithin*h.stuck
	return h.overtakenUpTo >= f.waitingSince && rhythmApplies
}

func (h *habit) commitsOften() bool { return h.rhythm <= h.stuck/3 }

// hasStopped rules out that the records wait their turn behind those of other partitions.
func (h *habit) hasStopped(f *floor, now estimate.Instant) bool {
	if h.roseAt == 0 {
		return true
	}
	if f.stoppedPartWay() {
		return now.Sub(h.roseAt) >= max(h.grace, 2*h.rhythm)
	}
	return now.Sub(h.roseAt) >= h.stuck
}

// wouldHaveCommitted rules out that the consumer is still gathering records for one large commit.
func (h *habit) wouldHaveCommitted(p *followedPartition, now estimate.Instant) bool {
	waited := now.Sub(p.floor.waitingSince)
	// A shorter pause may only be for writing such a batch out.
	if p.pauses.hasLasted(h.stuck/2, now) || waited >= longestRhythm*h.stuck {
		return h.reliesOnCommits()
	}
	// For commits that go by the clock, idle times and revokes make the waits shorter than the period.
	mayGoByClock := h.rhythm > h.grace && waited < 2*h.period
	hasRhythm := h.rises >= enoughRises && !mayGoByClock
	if hasRhythm && h.unfinished > 2*h.step {
		return true
	}
	return h.goesByRecord(&p.floor, hasRhythm)
}

// goesByRecord rules out commits for every so many records, which come later when traffic thins out.
func (h *habit) goesByRecord(f *floor, hasRhythm bool) bool {
	often := hasRhythm && h.commitsOften()
	if h.waiting == 1 {
		mayBeFilling := f.step > fewOffsets && h.unfinished <= 2*int64(f.step)
		return (h.prompt || often) && !mayBeFilling
	}
	stoppedWithThePolls := h.prompt && h.withinASample(h.polledAt.Sub(h.roseAt))
	marksFew := h.commits == position.MarkedCommits && h.step <= fewOffsets
	return marksFew && (often || stoppedWithThePolls)
}

// stalledSince leaves out the time for which the records may have waited their turn.
func (h *habit) stalledSince(f *floor) estimate.Instant {
	waitedItsTurn := h.showsWork() && !f.stoppedPartWay() && h.overtakenUpTo < f.waitingSince
	if waitedItsTurn {
		return max(f.waitingSince, h.roseAt)
	}
	return f.waitingSince
}

func (h *habit) discountSuspension(suspended time.Duration, now estimate.Instant) {
	for _, at := range []*estimate.Instant{&h.roseAt, &h.polledAt, &h.overtakenUpTo, &h.pendingUpTo} {
		*at = at.Postponed(suspended, now)
	}
}

package level

import (
	"slices"
	"time"

	"example.com/kmon/internal/side"
)

const (
	// leastEvidence is the time spent behind that it takes to know a speed.
	leastEvidence = 10 * time.Second
	// stalledAfter is how long a member may sit on overdue records without a
	// commit before it is taken for stuck or gone.
	stalledAfter = time.Minute
)

// A load is what the leader believes about its group at one time. Work is in
// seconds of a typical member. A load does not change once it is made.
type load struct {
	at           time.Time
	partitions   map[side.Partition]partitionLoad
	members      map[memberKey]memberLoad
	typicalSpeed float64
}

type partitionLoad struct {
	backlog float64 // work that waits
	inflow  float64 // work that arrives each second
	// uncommitted is the work that has arrived while it had no commit to count from.
	uncommitted float64
	resting     bool // it must not move for now
	paused      bool // its owner does not read it, so it is no work
}

func (p partitionLoad) flows() bool { return p.backlog > 0 || p.inflow > 0 }

type memberLoad struct {
	speed    float64 // work done each second when busy
	backlog  float64 // work that waits for it
	behind   bool
	stalled  bool
	refuses  bool    // it must be given nothing
	silent   bool    // it will not say how long its polls are
	bounded  bool    // its notes prove that its polls do not grow with its backlog
	isolates bool    // its only partition is an outlier
	answer   float64 // the most seconds that it may take to answer a rebalance
}

func (l *load) anyBehind() bool {
	for _, m := range l.members {
		if m.behind {
			return true
		}
	}
	return false
}

func (l *load) anyPaused() bool {
	for _, p := range l.partitions {
		if p.paused {
			return true
		}
	}
	return false
}

// answerTime returns the most seconds that any of some members may take to answer
// a rebalance. A newcomer has nothing in hand.
func (l *load) answerTime(members []memberKey) (seconds float64) {
	for _, key := range members {
		seconds = max(seconds, l.members[key].answer)
	}
	return seconds
}

// load returns nil while the history is too short to judge by.
func (h *history) load() *load {
	if h.due() == nil {
		return nil
	}
	l := &load{at: h.now(), members: make(map[memberKey]memberLoad, len(h.members))}
	var busy spans
	for key, t := range h.members {
		l.members[key] = memberLoad{behind: t.behind, stalled: t.waiting && l.at.Sub(t.since) > stalledAfter}
		busy = append(busy, t.busy...)
	}
	if !l.anyBehind() {
		return l
	}
	costs := fitCosts(busy, h.costs)
	typical, known := h.typicalSpeed(costs)
	if !known {
		return nil
	}
	costs.dear = h.findDear(costs, typical)
	h.costs = fitCosts(busy, costs)
	l.typicalSpeed, _ = h.typicalSpeed(h.costs)
	h.weighPartitions(l)
	h.weighMembers(l)
	h.markRefusals(l)
	return l
}

// typicalSpeed returns the median of the speeds that are known.
func (h *history) typicalSpeed(costs costs) (speed float64, known bool) {
	var speeds []float64
	for _, t := range h.members {
		if t.isMeasured() {
			speeds = append(speeds, costs.pace(t.busy))
		}
	}
	if len(speeds) == 0 {
		return 0, false
	}
	slices.Sort(speeds)
	return speeds[len(speeds)/2], true
}

// speedOf returns a member's speed, and whether its commits tell it. A speed above
// the typical one counts only as far as it is proved, since each such error would
// draw the largest backlog to that member.
func (h *history) speedOf(t *track, typical float64) (speed float64, known bool) {
	speed = typical
	known = t.isMeasured()
	if known {
		speed = min(h.costs.pace(t.busy), max(typical, h.costs.leastPace(t.busy)))
	}
	if known && t.behind || t.recent.length() < leastEvidence {
		return speed, known
	}
	// It can do at least what it is doing.
	present := min(h.costs.pace(t.recent), max(typical, h.costs.leastPace(t.recent)))
	return max(speed, present), known || present > typical
}

// assumedSpeed is for members that have not been behind, and so have not shown their
// limit. If the few who are behind are slower than those who keep up, the latter are
// the better guide.
func (h *history) assumedSpeed(typical float64) float64 {
	var speeds []float64
	for _, t := range h.members {
		if speed, known := h.speedOf(t, typical); known {
			speeds = append(speeds, speed)
		}
	}
	slices.Sort(speeds)
	// With one member measured, the other speeds are mere traffic. Their median would
	// make the busiest member look like the one with the most to spare.
	if measured, _ := h.measuredMembers(); measured < 2 {
		return speeds[len(speeds)-1]
	}
	return max(typical, speeds[(len(speeds)-1)/2])
}

func (h *history) weighMembers(l *load) {
	assumed := h.assumedSpeed(l.typicalSpeed)
	outliers := l.outliers()
	for key, t := range h.members {
		m := l.members[key]
		speed, _ := h.speedOf(t, l.typicalSpeed)
		m.speed = speed
		if !t.isMeasured() {
			m.speed = max(speed, assumed)
		}
		for _, name := range t.partitions {
			m.backlog += l.partitions[name].backlog
		}
		m.silent = t.silent
		m.bounded = t.polls.isBounded(l.at)
		m.answer = h.answerTime(t, speed, l)
		m.isolates = len(t.partitions) == 1 && outliers[t.partitions[0]]
		m.refuses = t.polls.wereLong(l.at)
		l.members[key] = m
	}
}

func (h *history) weighPartitions(l *load) {
	first := h.ends[0]
	last := h.ends[len(h.ends)-1]
	l.partitions = make(map[side.Partition]partitionLoad, len(last.ends))
	for name, end := range last.ends {
		cost := h.costs.of(name)
		// Without a commit, a new owner could skip what the old one has yet to read.
		commit, committed := h.commits[name]
		p := partitionLoad{resting: !committed || l.at.Before(h.rests[name].until)}
		if committed {
			p.backlog = cost * float64(max(end-commit, 0))
		} else {
			p.uncommitted = cost * float64(max(end-h.firstEnds[name], 0))
		}
		if start, known := first.ends[name]; known {
			p.inflow = cost * float64(max(end-start, 0)) / last.at.Sub(first.at).Seconds()
		}
		l.partitions[name] = p
	}
	for _, t := range h.members {
		for _, name := range t.partitions {
			p := l.partitions[name]
			if t.standing[name].paused {
				p = partitionLoad{resting: true, paused: true}
			}
			// Only while a silent member is behind can a commitCheck test its revoke.
			p.resting = p.resting || t.silent && !t.behind
			l.partitions[name] = p
		}
	}
}

// on numbers the load as a roster does. A newcomer is taken to be typical, and a
// new partition to be empty.
func (l *load) on(r *roster) problem {
	pr := problem{
		group:   r.Group,
		weights: make([]float64, r.Partitions()),
		resting: make([]bool, r.Partitions()),
		members: make([]memberLoad, len(r.keys)),
	}
	for p, name := range r.partitions() {
		measured := l.partitions[name]
		pr.weights[p] = measured.backlog + horizon*measured.inflow
		pr.resting[p] = measured.resting
	}
	for m, key := range r.keys {
		var known bool
		pr.members[m], known = l.members[key]
		if !known {
			pr.members[m].speed = l.typicalSpeed
		}
	}
	return pr
}

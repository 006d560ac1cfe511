package estimate

import (
	"slices"
	"time"
)

const (
	// rateSteps is the longest window of a rate, 15 min, and historySteps is all that is kept.
	rateSteps    = 30
	historySteps = 60
	// minRateSteps is the shortest window of a rate, and minBaselineSteps that of a baseline.
	minRateSteps     = 6
	minBaselineSteps = 10

	// backlogTolerance is the share of a window's arrivals by which the backlog may
	// rise while the consumer still counts as keeping up.
	backlogTolerance = 0.01
	// minChange is the share by which a rate must change to explain anything.
	minChange = 0.05
)

// A Throughput keeps one consumer's rates of arrival and of handling: the present
// ones, and a baseline from the last time that it kept up. The baseline stays as it
// is for as long as the consumer is behind.
type Throughput struct {
	history  []totals // oldest first, a FlowStep or more apart
	arrived  int64    // the sum of all steps' Arrived
	handled  int64    // the sum of all steps' Handled
	baseline *baseline
	// stepsBehind counts the readings since the baseline, or since the start if there is none.
	stepsBehind int
}

// A Step is what all of a consumer's partitions did since the last reading.
type Step struct {
	Arrived, Handled int64
	// Unseen estimates what has arrived since the logs' ends were read. A later step's
	// Arrived will include it.
	Unseen int64
	// Stale is true if some end is too old for that estimate.
	Stale      bool
	Partitions int
}

type totals struct {
	at               Instant
	arrived, handled int64
	partitions       int
}

func (t totals) backlog() int64 { return t.arrived - t.handled }

type baseline struct {
	traffic rate
	// capacity is a rate that the consumer is known to have sustained. One with time to
	// spare could have done more, which no offset shows.
	capacity float64
	rates    Rates
	backlog  int64
}

// Rates are means, in offsets per second, and the number of partitions that they cover.
type Rates struct {
	Arrived, Handled float64
	Partitions       int
}

// Observe takes the next step, and reports whether the consumer keeps up, in which
// case the baseline has moved forward to this step.
func (t *Throughput) Observe(step Step, at time.Time) (keepsUp bool) {
	t.arrived += step.Arrived
	t.handled += step.Handled
	if len(t.history) > historySteps {
		t.history = slices.Delete(t.history, 0, 1)
	}
	t.history = append(t.history, totals{at: InstantOf(at), arrived: t.arrived + step.Unseen, handled: t.handled, partitions: step.Partitions})

	if step.Stale || !t.keepsUp() {
		t.stepsBehind++
		return false
	}
	t.stepsBehind = 0
	t.baseline = t.newBaseline()
	return true
}

// last returns the readings that bound so many steps, or as many as there are.
func (t *Throughput) last(steps int) []totals { return t.history[max(len(t.history)-1-steps, 0):] }

func (t *Throughput) keepsUp() bool {
	if len(t.history) <= minBaselineSteps {
		return false
	}
	window := t.last(rateSteps)
	latest := window[len(window)-1]
	tolerance := int64(backlogTolerance * float64(latest.arrived-window[0].arrived))
	if t.baseline == nil || latest.backlog() <= t.baseline.backlog+tolerance {
		return latest.backlog() <= lowestBacklog(window)+tolerance
	}
	// A lull does not end an incident whose backlog is still there. But the backlog may
	// have gone to another member, or be here to stay, so a long one does.
	return t.stepsBehind >= historySteps && latest.backlog() <= lowestBacklog(t.history)+tolerance
}

func lowestBacklog(window []totals) int64 {
	lowest := window[0].backlog()
	for _, reading := range window {
		lowest = min(lowest, reading.backlog())
	}
	return lowest
}

func (t *Throughput) newBaseline() *baseline {
	window := fromLowPoint(t.last(rateSteps))
	b := &baseline{traffic: arrivalRate(window), backlog: window[len(window)-1].backlog()}
	// The shorter windows show what it did at the end, if its traffic had been rising.
	for _, steps := range []int{minRateSteps, 2 * minRateSteps, rateSteps} {
		b.capacity = max(b.capacity, handlingRate(t.last(steps)).atLeast())
	}
	// The last readings may come just after the rebalance with which the growth begins.
	partitions := window[len(window)/2].partitions
	b.rates = Rates{Arrived: b.traffic.mean, Handled: max(b.capacity, b.traffic.mean), Partitions: partitions}
	return b
}

// fromLowPoint cuts a window to begin at the lowest backlog of its first third. A
// baseline ends at a low point too, so it then holds a whole number of bursts.
func fromLowPoint(window []totals) []totals {
	lowest := lowestBacklog(window[:len(window)/3])
	return window[slices.IndexFunc(window, func(t totals) bool { return t.backlog() == lowest }):]
}

func (t *Throughput) partitions() int { return t.history[len(t.history)-1].partitions }

// present returns the readings since the baseline, within the limits of a rate's window.
func (t *Throughput) present() []totals {
	return t.last(min(max(t.stepsBehind, minRateSteps), rateSteps))
}

// Now returns the present rates. They are unknown for the first 3 min.
func (t *Throughput) Now() (rates Rates, known bool) {
	if len(t.history) <= minRateSteps {
		return Rates{}, false
	}
	window := t.present()
	return Rates{Arrived: arrivalRate(window).mean, Handled: handlingRate(window).mean, Partitions: t.partitions()}, true
}

// Before returns the baseline. It is unknown unless the consumer once kept up, and
// has not done so for the whole window of the present rates.
func (t *Throughput) Before() (rates Rates, known bool) {
	if t.baseline == nil || t.stepsBehind < minRateSteps {
		return Rates{}, false
	}
	return t.baseline.rates, true
}

// A Change is how far a rate has moved for the worse since the baseline.
type Change struct {
	// Size is in offsets per second. It is 0 if the change is too small to matter.
	Size float64
	// Certain is true if bursts and the times of the readings cannot account for it.
	Certain bool
}

// Changes returns by how much the traffic exceeds what the consumer used to handle,
// and by how much the handling falls short of that.
func (t *Throughput) Changes() (moreTraffic, slowerHandling Change) {
	before, known := t.Before()
	if !known {
		return Change{}, Change{}
	}
	window := t.present()
	traffic := arrivalRate(window)
	if rise := traffic.mean - before.Handled; rise > minChange*before.Handled {
		moreTraffic = Change{Size: rise, Certain: traffic.atLeast() > max(t.baseline.traffic.atMost(), before.Handled)}
	}

	// With a goroutine for each partition, a consumer that has lost partitions handles
	// less although nothing has slowed down.
	kept := 1.0
	if t.partitions() < before.Partitions {
		kept = float64(t.partitions()) / float64(before.Partitions)
	}
	expected := kept * before.Handled
	handling := handlingRate(window)
	if drop := expected - handling.mean; drop > minChange*expected {
		// No progress at all may be only the wait for a rare commit.
		certain := handling.mean > 0 && handling.atMost() < kept*t.baseline.capacity
		slowerHandling = Change{Size: drop, Certain: certain}
	}
	return moreTraffic, slowerHandling
}

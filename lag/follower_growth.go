package lag

import (
	"cmp"
	"slices"
	"time"

	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/text"
	"example.com/kmon/lag/internal/estimate"
)

// A Growth says why a consumer's backlog keeps growing.
type Growth struct {
	// Cause is hot_partition, more_traffic or slower_handling, or too_slow if the
	// rates do not tell. Later releases may add causes.
	Cause string `json:"cause"`
	// Now holds the rates since the growth began, or over the last 15 min if that is
	// shorter. It is nil in the consumer's first 3 min.
	Now *Rates `json:"now,omitempty"`
	// Before holds the rates from when the consumer last kept up. It is nil if the
	// consumer was never seen to.
	Before *Rates `json:"before,omitempty"`
	// Hot is empty unless Cause is hot_partition. It is sorted by topic and partition.
	Hot []HotPartition `json:"hot,omitempty"`
}

// Rates are the sums over a consumer's partitions, in offsets per second.
type Rates struct {
	// ProduceRate is how fast records arrive.
	ProduceRate float64 `json:"produce_rate"`
	// ConsumeRate is how fast the application handles them. While it keeps up, that
	// may be far less than it could.
	ConsumeRate float64 `json:"consume_rate"`
	// Partitions is how many the consumer owns.
	Partitions int `json:"partitions"`
}

// A HotPartition gets more records than one consumer handles of it.
type HotPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// ProduceRate is how fast its records arrive, in offsets per second.
	ProduceRate float64 `json:"produce_rate"`
}

const (
	// stepsToConfirm is how many readings in a row must agree before the cause changes.
	stepsToConfirm = 3
	// incumbentWeight is how many times larger another change must be to replace the
	// one that is the cause.
	incumbentWeight = 1.5
	// rebalanceAllowance is how long the partitions are remembered while the consumer
	// owns none. An eager rebalance takes all away, and usually gives most back.
	rebalanceAllowance = time.Minute
)

// growthHistory keeps the rates from which a Growth is explained.
type growthHistory struct {
	partitions []*followedPartition // the consumer's own slice, as of the last sample
	flows      []estimate.Flow      // one for each of partitions
	throughput estimate.Throughput
	steppedAt  time.Time

	verdict        growthVerdict // the one that is reported
	candidate      growthVerdict // the last reading's
	candidateSteps int           // how many readings in a row gave candidate
}

type growthVerdict struct {
	cause string // empty if the rates do not tell
	hot   []HotPartition
}

func (v growthVerdict) sameAs(other growthVerdict) bool {
	return v.cause == other.cause && slices.EqualFunc(v.hot, other.hot, func(a, b HotPartition) bool {
		return a.Topic == b.Topic && a.Partition == b.Partition
	})
}

func (v growthVerdict) names(p *followedPartition) bool {
	return slices.ContainsFunc(v.hot, func(hot HotPartition) bool { return hot.is(p) })
}

func (h HotPartition) is(p *followedPartition) bool {
	return h.Partition == p.Index && h.Topic == text.Clean(p.Topic)
}

// observe is called for each sample, once the partitions are up to date. It does all
// the deciding, so that the cause does not depend on how often a report is asked for.
func (g *growthHistory) observe(partitions []*followedPartition, now time.Time) {
	// The time that a consumer takes to start must not count as a time without traffic.
	if g.steppedAt.IsZero() && !slices.ContainsFunc(partitions, hasFlow) {
		return
	}
	sinceStep := now.Sub(g.steppedAt)
	if len(partitions) == 0 && sinceStep < estimate.FlowStep+rebalanceAllowance {
		return
	}
	g.follow(partitions)
	if sinceStep < estimate.FlowStep {
		return
	}
	g.steppedAt = now

	keepsUp := g.throughput.Observe(g.step(now), now)
	if !keepsUp {
		g.confirm(g.judge())
		return
	}
	g.verdict = growthVerdict{}
	g.candidate = growthVerdict{}
	for i := range g.flows {
		g.flows[i].RestartTraffic()
	}
}

// follow carries the flows over to the partitions that the consumer owns now.
func (g *growthHistory) follow(partitions []*followedPartition) {
	if !slices.Equal(g.partitions, partitions) {
		flows := make([]estimate.Flow, len(partitions))
		for i, p := range partitions {
			if old, found := slices.BinarySearchFunc(g.partitions, p, compareFollowed); found {
				flows[i] = g.flows[old]
			}
		}
		g.flows = flows
	}
	g.partitions = partitions
}

func compareFollowed(a, b *followedPartition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
}

// step adds up what the partitions have done since the last step.
func (g *growthHistory) step(now time.Time) estimate.Step {
	step := estimate.Step{Partitions: len(g.partitions)}
	var unseen float64
	for i, p := range g.partitions {
		if !hasFlow(p) {
			continue
		}
		arrived, handled := g.flows[i].Observe(p.End, p.handledTo())
		if g.isPausedForGood(i) {
			continue
		}
		step.Arrived += arrived
		step.Handled += handled
		if handled > 0 && !p.hasFreshBounds(now) {
			step.Stale = true
		}
		// A broker would have answered a fetch that is out if records had come.
		if speed, known := p.endSpeed.PerSecond(); known && !p.Fetching {
			unseen += speed * min(now.Sub(p.At), maxBoundsAge).Seconds()
		}
	}
	step.Unseen = int64(unseen)
	return step
}

func hasFlow(p *followedPartition) bool {
	return p.End != position.Unknown && p.handledTo() != position.Unknown
}

// isPausedForGood is false for a partition that makes progress between its pauses, as under back-pressure.
func (g *growthHistory) isPausedForGood(i int) bool {
	return g.partitions[i].Paused && g.flows[i].StandsStill()
}

// judge returns what the present rates say.
func (g *growthHistory) judge() growthVerdict {
	moreTraffic, slowerHandling := g.throughput.Changes()
	trafficWeight := g.weigh(moreTraffic, causes.MoreTraffic, causes.HotPartition)
	handlingWeight := g.weigh(slowerHandling, causes.SlowerHandling)
	// A partition that the consumer used to cope with is not to blame for a slowdown.
	if handlingWeight > trafficWeight {
		return growthVerdict{cause: causes.SlowerHandling}
	}
	if hot := g.hotPartitions(); len(hot) > 0 {
		return growthVerdict{cause: causes.HotPartition, hot: hot}
	}
	if trafficWeight > 0 {
		return growthVerdict{cause: causes.MoreTraffic}
	}
	return growthVerdict{}
}

// weigh returns how much a change counts for the causes that it can lead to. One that
// is the cause already need not be proved again. While there is no cause, the last
// reading's is favored, or two equal changes would take turns and neither be confirmed.
func (g *growthHistory) weigh(change estimate.Change, leadsTo ...string) float64 {
	switch {
	case slices.Contains(leadsTo, g.verdict.cause):
		return incumbentWeight * change.Size
	case !change.Certain:
		return 0
	case g.verdict.cause == "" && slices.Contains(leadsTo, g.candidate.cause):
		return incumbentWeight * change.Size
	default:
		return change.Size
	}
}

func (g *growthHistory) hotPartitions() []HotPartition {
	rates, known := g.throughput.Now()
	moves := func(flow estimate.Flow) bool { return !flow.StandsStill() }
	if !known || rates.Handled == 0 || !slices.ContainsFunc(g.flows, moves) {
		return nil
	}
	var loads []estimate.Load
	var loaded []*followedPartition
	for i, p := range g.partitions {
		canCompare := hasFlow(p) && g.flows[i].Settled() && !g.isPausedForGood(i)
		// A partition that is stuck would fall behind however little traffic it had.
		isStuck := p.floor.overdue || p.Reread != nil
		if !canCompare || isStuck {
			continue
		}
		traffic := g.flows[i].Traffic()
		// A few records are no backlog, however little traffic there is.
		aMinute := int64(max(traffic, 1) * time.Minute.Seconds())
		loaded = append(loaded, p)
		loads = append(loads, estimate.Load{
			Topic:   p.Topic,
			Traffic: traffic,
			Behind:  p.End-p.handledTo() > aMinute,
			Queued:  p.Paused || p.Position-p.handledTo() > aMinute,
			WasHot:  g.verdict.names(p),
		})
	}
	var hot []HotPartition
	for _, i := range estimate.Hot(loads, rates.Handled) {
		// The two rates have different windows, and a part must not read as more than the whole.
		traffic := min(loads[i].Traffic, rates.Arrived)
		hot = append(hot, HotPartition{Topic: text.Clean(loaded[i].Topic), Partition: loaded[i].Index, ProduceRate: traffic})
	}
	return hot
}

// confirm adopts a verdict once enough readings in a row have given it.
func (g *growthHistory) confirm(latest growthVerdict) {
	if !latest.sameAs(g.candidate) {
		g.candidateSteps = 0
	}
	g.candidate = latest
	g.candidateSteps++
	if g.candidateSteps >= stepsToConfirm || latest.sameAs(g.verdict) {
		g.verdict = latest
	}
}

// explain is called only while the backlog keeps growing.
func (g *growthHistory) explain(partitions []*followedPartition) *Growth {
	growth := &Growth{
		Cause:  cmp.Or(g.verdict.cause, causes.TooSlow),
		Now:    optionalRates(g.throughput.Now()),
		Before: optionalRates(g.throughput.Before()),
	}
	// A hot partition may have gone to another member since the last step.
	for _, hot := range g.verdict.hot {
		if slices.ContainsFunc(partitions, hot.is) {
			growth.Hot = append(growth.Hot, hot)
		}
	}
	if growth.Cause == causes.HotPartition && len(growth.Hot) == 0 {
		growth.Cause = causes.TooSlow
	}
	return growth
}

func optionalRates(rates estimate.Rates, known bool) *Rates {
	return optional(Rates{ProduceRate: rates.Arrived, ConsumeRate: rates.Handled, Partitions: rates.Partitions}, known)
}

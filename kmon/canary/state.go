package canary

import (
	"context"
	"slices"
	"time"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/timing"
)

// A stage is one kind of probe. Each includes the work of the one before it, except that
// only connect opens a connection. [Latencies] describes them.
type stage int

const (
	connect stage = iota
	noOp
	leaderAck
	fullAck
	endToEnd
	stages // how many there are
)

var stageNames = [stages]string{
	connect:   "connect",
	noOp:      "no_op",
	leaderAck: "leader_ack",
	fullAck:   "full_ack",
	endToEnd:  "end_to_end",
}

func (s stage) String() string { return stageNames[s] }

// needsPartition reports whether the stage writes or reads records.
func (s stage) needsPartition() bool { return s >= leaderAck }

const noLeader int32 = -1

// A broker is one that the cluster lists. Its id and address never change: a broker that
// moves is replaced. The Canary's lock guards the other fields.
type broker struct {
	id      int32
	address string
	stop    context.CancelFunc // ends its probers
	leads   []*partition       // sorted by index

	recent [stages]window
	// failing is used only for the stages that need no partition.
	failing [stages]probeFailures
	// successes and failures count requests, and not records, for [Canary.Wait]. A request
	// that only found the leader changed is neither.
	successes [stages]int
	failures  int

	series      *metrics.Series
	stageSeries [stages]*metrics.Series
	timers      [stages]*metrics.Timer
	lost        *metrics.Count
	repeated    *metrics.Count
	outOfOrder  *metrics.Count
}

// A partition is one of the topic's. The Canary's lock guards it.
type partition struct {
	index  int32
	leader int32 // or noLeader, also if its leader is not listed
	recordTracker

	// positioned is true once the tracker's position has been set from the log.
	positioned bool
	// outOfRange is true from an OFFSET_OUT_OF_RANGE until the position is set again.
	outOfRange bool
	// fetching is true once the present leader's reader has begun to fetch it. Records are
	// sent only then, so that their end-to-end time does not include the reader's start.
	fetching bool
	// retryAt delays fetching after an error, which would make each fetch return at once.
	retryAt time.Time

	// failing is used only for the stages that need a partition. It outlasts a change of
	// leader, but not a time without one.
	failing [stages]probeFailures
	// leaderless counts the lookups in a row that found no leader.
	leaderless      timing.Streak
	recentAnomalies anomalyRun
	// truncations wait for the next lookup, oldest first.
	truncations []truncation
}

// noteResult extends a streak of failures or, if cause is empty, ends it. The streak never
// expires, since the canary retries for as long as it runs.
func noteResult(streak *timing.Streak, cause string, began, now time.Time) {
	if cause == "" {
		streak.Reset()
	} else {
		streak.Fail(cause, began, now, timing.Forever)
	}
}

// probeFailures are the failures of one stage with no success between them.
type probeFailures struct {
	timing.Streak
	broker int32 // the one that was last probed
}

// note takes an empty cause for a success.
func (f *probeFailures) note(cause string, broker int32, began, now time.Time) {
	noteResult(&f.Streak, cause, began, now)
	f.broker = broker
}

// anomalyTTL is how long a finding lasts after the anomaly that it is about.
const anomalyTTL = 5 * time.Minute

// An anomalyRun adds up a partition's anomalies, as long as each comes within anomalyTTL
// of the one before. The zero value has none.
type anomalyRun struct {
	anomalies
	first, last time.Time
}

func (r *anomalyRun) active(now time.Time) bool { return now.Sub(r.last) < anomalyTTL }

func (r *anomalyRun) add(found anomalies, now time.Time) {
	if !r.active(now) {
		*r = anomalyRun{first: now}
	}
	r.anomalies = r.plus(found)
	r.last = now
}

// An outcome is the result of one probe.
type outcome struct {
	stage stage
	cause string        // empty for a success
	began time.Time     // before any connecting
	took  time.Duration // meaningful only for a success
}

// recordOutcome adds a probe to a broker's metrics and, unless it only found the leader
// changed, to its medians and availability. The caller holds mu.
func (c *Canary) recordOutcome(b *broker, o outcome) {
	c.export(b, o)
	if isLeaderChange(o.cause) {
		return
	}
	now := time.Now()
	intervals := max(int(now.Sub(o.began)/c.interval), 1)
	b.recent[o.stage].add(sample{at: now, took: o.took, ok: o.cause == "", weight: intervals}, c.span())
}

// countRequest counts a request that has ended, given the cause for each of its probes. It
// failed if any of them did.
func (b *broker) countRequest(s stage, causes ...string) {
	failed := func(cause string) bool { return cause != "" && !isLeaderChange(cause) }
	switch {
	case slices.ContainsFunc(causes, failed):
		b.failures++
	case slices.Contains(causes, ""):
		b.successes[s]++
	}
}

// probed reports whether each stage that applies has succeeded so many times, or the
// broker has failed as many requests.
func (b *broker) probed(times int) bool {
	for s := range stages {
		applies := !s.needsPartition() || len(b.leads) > 0
		if applies && b.successes[s] < times {
			return b.failures >= times
		}
	}
	return true
}

// addAnomalies counts anomalies against the broker whose log showed them.
func (b *broker) addAnomalies(p *partition, found anomalies) {
	if found == (anomalies{}) {
		return
	}
	b.lost.Add(found.lost)
	b.repeated.Add(found.repeated)
	b.outOfOrder.Add(found.outOfOrder)
	p.recentAnomalies.add(found, time.Now())
}

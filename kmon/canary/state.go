package canary

import (
	"context"
	"time"

	"example.com/kmon/internal/metrics"
)

// A stage is one kind of probe.
type stage int

const (
	connect stage = iota
	noOp
	leaderAck
	fullAck
	endToEnd
	stages // how many there are
)

func (s stage) String() string {
	return [stages]string{"connect", "no_op", "leader_ack", "full_ack", "end_to_end"}[s]
}

const noLeader int32 = -1

// A broker is one that the cluster lists.
type broker struct {
	id      int32
	address string
	stop    context.CancelFunc
	leads   []*partition // by index

	recent    [stages]window
	failing   [stages]streak // of the stages that need no partition
	successes [stages]int    // requests, not records
	failures  int            // leader moves aside

	series                     *metrics.Series
	stageSeries                [stages]*metrics.Series
	timers                     [stages]*metrics.Timer
	lost, repeated, outOfOrder *metrics.Count
}

// A partition is one of the topic's. Its failures outlast a change of leader.
type partition struct {
	index  int32
	leader int32
	ledger

	positioned bool      // the ledger has had a position
	adrift     bool      // which is now outside the log
	watched    bool      // the leader's reader fetches it, so it may be probed
	restUntil  time.Time // after an error, which would end each fetch at once

	failing    [stages]streak
	leaderless streak
	harmed     incident
}

// A streak is a run of failures with no success between.
type streak struct {
	cause       string
	broker      int32
	count       int
	first, last time.Time
}

// note takes an empty cause for a success.
func (s *streak) note(cause string, broker int32, began, now time.Time) {
	if cause == "" {
		*s = streak{}
		return
	}
	if s.count == 0 {
		s.first = began
	}
	s.cause = cause
	s.broker = broker
	s.count++
	s.last = now
}

func (s *streak) spans(grace time.Duration) bool { return s.count > 1 && s.last.Sub(s.first) >= grace }

// An incident is harm to a partition's records that is still being reported.
type incident struct {
	harm
	first, last time.Time
}

// incidentSpan is how long a finding outlasts the harm that it is about.
const incidentSpan = 5 * time.Minute

func (i *incident) active(now time.Time) bool { return now.Sub(i.last) < incidentSpan }

func (i *incident) add(h harm, now time.Time) {
	if !i.active(now) {
		*i = incident{first: now}
	}
	i.harm = i.plus(h)
	i.last = now
}

// An outcome is how one probe went.
type outcome struct {
	stage stage
	cause string        // empty for a success
	began time.Time     // connecting included
	took  time.Duration // of a success
}

// tally adds a probe to a broker's figures.
func (c *Canary) tally(b *broker, o outcome) {
	c.export(b, o)
	if now := time.Now(); !isMove(o.cause) {
		weight := max(int(now.Sub(o.began)/c.interval), 1)
		b.recent[o.stage].add(sample{at: now, took: o.took, ok: o.cause == "", weight: weight}, c.span())
	}
}

// countRound notes for Wait that a request is over, given its probes' causes.
func (b *broker) countRound(s stage, causes ...string) {
	succeeded := false
	for _, cause := range causes {
		if cause != "" && !isMove(cause) {
			b.failures++
			return
		}
		succeeded = succeeded || cause == ""
	}
	if succeeded {
		b.successes[s]++
	}
}

// probed reports whether each stage that applies has had its rounds, or the
// broker has failed as often.
func (b *broker) probed(rounds int) bool {
	for s := range stages {
		if applies := s <= noOp || len(b.leads) > 0; applies && b.successes[s] < rounds {
			return b.failures >= rounds
		}
	}
	return true
}

// blame charges harm to the broker whose log showed it.
func (b *broker) blame(p *partition, h harm) {
	if h == (harm{}) {
		return
	}
	b.lost.Add(h.lost)
	b.repeated.Add(h.repeated)
	b.outOfOrder.Add(h.outOfOrder)
	p.harmed.add(h, time.Now())
}

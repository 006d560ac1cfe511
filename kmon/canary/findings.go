package canary

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/internal/text"
	"example.com/kmon/kmon/health"
)

var _ health.Source = (*Canary)(nil)

// Codes returns the codes that Findings can give.
func (*Canary) Codes() []health.Code { return []health.Code{health.CanaryFailing} }

// Findings returns at most one canary_failing for each broker, and one with no
// broker for the topic as a whole. It does no I/O.
func (c *Canary) Findings() []health.Finding {
	c.mu.Lock()
	defer c.mu.Unlock()
	found := verdicts{}
	c.judgeTopic(found)
	c.judgeStages(found)
	c.judgeRecords(found, time.Now())

	var all []health.Finding
	for _, id := range slices.Sorted(maps.Keys(found)) {
		f := found[id]
		f.Code = health.CanaryFailing
		f.Topic = c.topic
		f.Cause = text.Clean(f.Cause)
		slices.Sort(f.Partitions)
		f.Partitions = slices.Compact(f.Partitions)
		if id != noLeader {
			f.Broker = &id
		}
		all = append(all, f)
	}
	return all
}

// verdicts hold one finding for each broker.
type verdicts map[int32]health.Finding

// add keeps the words of the first fault, which is the nearest to the root, and
// widens its severity, place and time to cover the later ones.
func (v verdicts) add(broker int32, f health.Finding) {
	if first, ok := v[broker]; ok {
		first.Severity = max(first.Severity, f.Severity)
		first.Partitions = append(first.Partitions, f.Partitions...)
		if f.Since.Before(first.Since) {
			first.Since = f.Since
		}
		f = first
	}
	v[broker] = f
}

func (c *Canary) judgeTopic(found verdicts) {
	if c.lookups.spans(c.grace) {
		advice := "Check that the brokers can be reached from here, and that the canary may describe, read and write its topic."
		if c.lookups.cause == kerr.UnknownTopicOrPartition.Message {
			advice = "Create the topic with a partition for each broker, or start the canary with WithTopicCreation."
		}
		found.add(noLeader, health.Finding{
			Severity: health.Critical, Cause: c.lookups.cause, Since: c.lookups.first,
			Message: "The canary cannot find or create its topic.", Advice: advice,
		})
	}
	for _, p := range c.partitions {
		if p.leaderless.spans(c.grace) {
			found.add(noLeader, health.Finding{
				Severity: health.Critical, Cause: p.leaderless.cause, Since: p.leaderless.first, Partitions: []int32{p.index},
				Message: "Partitions of the canary's topic have no leader.", Advice: "Bring back a broker that holds an in-sync replica.",
			})
		}
	}
}

func (c *Canary) judgeStages(found verdicts) {
	brokers := c.sortedBrokers()
	for s := range stages {
		for _, b := range brokers {
			if b.failing[s].spans(c.grace) {
				found.add(b.id, s.finding(b.failing[s], health.Warning))
			}
			for _, p := range b.leads {
				if p.failing[s].spans(c.grace) {
					found.add(p.failing[s].broker, s.finding(p.failing[s], health.Critical, p.index))
				}
			}
		}
	}
}

func (s stage) finding(failing streak, severity health.Severity, partitions ...int32) health.Finding {
	advice := [stages]string{
		connect:   "Check the broker, its advertised listener, the network, certificates and credentials.",
		noOp:      "The broker takes connections and does not serve them: check its request queue, pauses and load.",
		leaderAck: "The leader does not write: check its disk, the canary's Write permission, and that the topic is not compacted.",
		fullAck:   "The leader writes and replication fails: check its followers, and the topic's min.insync.replicas.",
		endToEnd:  "Records cannot be read back: check the canary's Read permission, fetch quotas and the broker's disk.",
	}
	return health.Finding{
		Severity: severity, Cause: failing.cause, Since: failing.first, Partitions: partitions,
		Message: fmt.Sprintf("The canary's %s probe of broker %d keeps failing.", s, failing.broker), Advice: advice[s],
	}
}

func (c *Canary) judgeRecords(found verdicts, now time.Time) {
	for _, b := range c.brokers {
		var sum harm
		for _, p := range b.leads {
			if p.harmed.active(now) {
				sum = sum.plus(p.harmed.harm)
			}
		}
		for _, p := range b.leads {
			if p.harmed.active(now) {
				found.add(b.id, sum.finding(p.harmed.first, p.index))
			}
		}
	}
}

func (h harm) finding(since time.Time, partition int32) health.Finding {
	f := health.Finding{
		Severity: health.Warning, Since: since, Partitions: []int32{partition},
		Message: fmt.Sprintf("Of the canary's records, %d were lost, %d repeated and %d out of order.", h.lost, h.repeated, h.outOfOrder),
		Advice:  "Look for a proxy or a mirror that writes records to this topic again or late.",
	}
	switch {
	case h.lost > 0:
		f.Severity = health.Critical
		f.Cause = "records_lost"
		f.Advice = "Look for an unclean leader election or a lost disk. Other topics may have lost records too."
	case h.outOfOrder > 0:
		f.Cause = "records_out_of_order"
	default:
		f.Cause = "records_repeated"
	}
	return f
}

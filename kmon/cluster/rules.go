package cluster

import (
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/kmon/health"
)

const (
	diskWarning, diskCritical = 0.85, 0.95

	// A partition is hot with hotFactor times the mean of the others. Below the
	// floors no broker would notice.
	hotFactor            = 3
	sizeFloor, rateFloor = 100 << 20, 100
)

// A rule finds the places where one code's condition holds.
type rule struct {
	code   health.Code
	find   func(judge, *evaluation) []condition
	advice string
}

// A condition is a finding that may not have held for long enough yet.
type condition struct {
	health.Finding
	wait time.Duration
	seen time.Time // when it was last observed, if not with the metadata
	// variant starts the wait again when it changes, though the place is the same.
	variant int32
}

// rules lists causes before their symptoms.
func rules() []rule {
	return []rule{
		{health.BrokerDown, judge.brokersDown, "Check the broker's process and log, and the network from here to its address. If it is retired, reassign its replicas."},
		{health.ControllerMissing, judge.controllerMissing, "Bring a majority of the controllers back. Until then no leader is elected and no ISR changes."},
		{health.PartitionOffline, judge.offline, "Bring back a broker that was in sync for these partitions. An unclean election would lose records."},
		{health.UnderMinISR, judge.underMinISR, "Bring the missing replicas back in sync. Lowering min.insync.replicas lets writes through, at the risk of losing them."},
		{health.UnderReplicated, judge.underReplicated, "Check that broker's disk, network and replica fetchers, and any replication throttle left behind."},
		{health.DiskFilling, judge.disksFilling, "Add space, shorten retention, or move partitions off the broker. A full volume takes its logs offline."},
		{health.LeaderSkew, judge.leaderSkew, "Run a preferred leader election or, if the preferred leaders are uneven themselves, reorder the replicas."},
		{health.ReplicaSkew, judge.replicaSkew, "Reassign replicas to the brokers that have fewer. Kafka does not move them to a new broker by itself."},
		{health.DataSkew, judge.dataSkew, "Look for a hot key or a fixed partition in the producers. More partitions do not spread one key."},
	}
}

func holds(wait time.Duration, severity health.Severity, cause, message string) condition {
	return condition{wait: wait, Finding: health.Finding{Severity: severity, Cause: cause, Message: message}}
}

func (j judge) brokersDown(e *evaluation) (found []condition) {
	if l := e.observed.layout; l.cause != "" {
		c := holds(j.grace, health.Critical, l.cause, "No broker gives the cluster's metadata.")
		c.seen = l.asked
		found = append(found, c)
	}
	for _, b := range e.Brokers {
		var c condition
		switch {
		case !e.brokers[b.ID].down():
			continue
		case b.Listed && e.observed.layout.cause != "":
			continue // all are silent, which is one finding
		case b.Listed:
			c = holds(j.grace, health.Warning, b.Cause, fmt.Sprintf("Broker %d is listed at %s, but does not answer.", b.ID, b.Address))
			c.seen = e.observed.brokers[b.ID].ping.asked
		default:
			// The cluster works around it, as in any restart.
			c = holds(j.stuck, health.Warning, b.Cause, fmt.Sprintf("Broker %d has left the cluster with %s.", b.ID, count(b.Replicas, "replica")))
		}
		c.Broker = &b.ID
		if e.brokers[b.ID].harms {
			c.Severity = health.Critical
			c.wait = min(c.wait, j.grace)
		}
		found = append(found, c)
	}
	return found
}

func (j judge) controllerMissing(e *evaluation) []condition {
	if e.noController == "" {
		return nil
	}
	c := holds(j.grace, health.Critical, e.noController, "Brokers answer, but no controller does.")
	if q := e.observed.quorum; q.cause == e.noController {
		c.seen = q.asked
	}
	return []condition{c}
}

func (j judge) offline(e *evaluation) []condition {
	return j.outages(e, kerr.LeaderNotAvailable, "have no leader", func(t topicFacts) outage { return t.offline })
}

func (j judge) underMinISR(e *evaluation) []condition {
	return j.outages(e, kerr.NotEnoughReplicas, "have too few replicas in sync for acks=all", func(t topicFacts) outage { return t.underMinISR })
}

func (j judge) outages(e *evaluation, cause *kerr.Error, lack string, of func(topicFacts) outage) (found []condition) {
	for i, t := range e.Topics {
		out := of(e.topics[i])
		if len(out.partitions) == 0 {
			continue
		}
		c := holds(j.grace, health.Critical, cause.Message, fmt.Sprintf("Partitions of %s %s: %d of %d.", t.Name, lack, len(out.partitions), t.Partitions))
		c.Topic = t.Name
		c.Partitions = out.partitions
		if out.brokerDown {
			c.SymptomOf = health.BrokerDown
		}
		found = append(found, c)
	}
	return found
}

// underReplicated goes by broker. In a rolling restart a topic is short of one
// replica or another for hours, but no one broker is missing for long.
func (j judge) underReplicated(e *evaluation) (found []condition) {
	for _, b := range e.Brokers {
		missing := e.brokers[b.ID].missing
		if missing.replicas == 0 {
			continue
		}
		topics := missing.topic
		if missing.topics > 1 {
			topics = fmt.Sprintf("%d topics, such as %s", missing.topics, missing.topic)
		}
		c := holds(j.stuck, health.Warning, "out_of_sync", fmt.Sprintf("Broker %d is out of sync for %s of %s.", b.ID, count(missing.replicas, "partition"), topics))
		c.Broker = &b.ID
		if e.brokers[b.ID].down() {
			c.Cause = b.Cause
			c.SymptomOf = health.BrokerDown
		} else if e.moving == nil {
			c.Message += " Reassignments cannot be read, so it may be that they are being added."
		}
		found = append(found, c)
	}
	return found
}

func (j judge) disksFilling(e *evaluation) (found []condition) {
	for _, b := range e.Brokers {
		if b.DiskUsed == nil || *b.DiskUsed < diskWarning {
			continue
		}
		c := holds(j.grace, health.Warning, "low_space",
			fmt.Sprintf("The volume of %s on broker %d is %.0f%% full.", e.brokers[b.ID].logs.fullest, b.ID, 100**b.DiskUsed))
		c.Broker = &b.ID
		if *b.DiskUsed >= diskCritical {
			c.Severity = health.Critical
		}
		found = append(found, c)
	}
	return found
}

// leaderSkew waits twice, since Kafka takes up to 5 min to hand leaders back to a
// broker that has caught up.
func (j judge) leaderSkew(e *evaluation) []condition {
	return e.skews(2*min(j.stuck, math.MaxInt64/2), "leader", e.leaders, func(t topicFacts) spread { return t.leaders })
}

func (j judge) replicaSkew(e *evaluation) []condition {
	return e.skews(j.stuck, "replica", e.replicas, func(t topicFacts) spread { return t.replicas })
}

// skews leaves a margin above the ceiling, since Kafka's own placement starts each
// topic at a random broker and so is never quite even.
func (e *evaluation) skews(wait time.Duration, noun string, overall spread, of func(topicFacts) spread) (found []condition) {
	if !e.settled() {
		return nil
	}
	add := func(s spread, topic, where string) {
		c := holds(wait, health.Info, "uneven",
			fmt.Sprintf("Broker %d has %s %s, where an even share is at most %d.", s.busiest, count(s.most, noun), where, s.ceiling))
		c.Topic = topic
		c.Broker = &s.busiest
		found = append(found, c)
	}
	if overall.excess() >= max(10, overall.ceiling/4) {
		add(overall, "", "in all")
	}
	for i, t := range e.Topics {
		if s := of(e.topics[i]); s.excess() >= max(3, s.ceiling/2) {
			add(s, t.Name, "of "+t.Name)
		}
	}
	return found
}

// settled reports whether every replica is in place. Until then, skew is expected.
func (e *evaluation) settled() bool {
	return e.Totals != nil && e.Totals.Offline+e.Totals.UnderReplicated+len(e.moving) == 0
}

func (j judge) dataSkew(e *evaluation) (found []condition) {
	for i, t := range e.Topics {
		var c condition
		switch size, rate := e.topics[i].size, e.topics[i].rate; {
		case t.Internal:
			continue // keyed by group or transaction, which nobody can change
		case t.SizeBytes != nil && size.lopsided(sizeFloor):
			c = holds(j.stuck, health.Info, "size",
				fmt.Sprintf("Partition %d holds %.0f of the %.0f MiB of %s.", size.heaviest, size.greatest/(1<<20), size.sum/(1<<20), t.Name))
			c.variant = size.heaviest
		case t.WriteRate != nil && rate.lopsided(rateFloor):
			c = holds(j.stuck, health.Info, "write_rate",
				fmt.Sprintf("Partition %d takes %.0f of the %.0f records a second of %s.", rate.heaviest, rate.greatest, rate.sum, t.Name))
			c.variant = rate.heaviest // a sticky partitioner heats one after another
		default:
			continue
		}
		c.Topic = t.Name
		c.Partitions = []int32{c.variant}
		found = append(found, c)
	}
	return found
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

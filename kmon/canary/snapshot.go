package canary

import (
	"time"

	"example.com/kmon/internal/text"
)

// A Snapshot is what a Canary knows at one moment. A nil value is unknown.
type Snapshot struct {
	// Cluster is the name that [Canary.ClusterName] returns.
	Cluster string `json:"cluster,omitempty"`
	Topic   string `json:"topic"`
	// NotRunning is empty while the Canary can look up its topic. Otherwise it is
	// starting, closed, or a cause such as UNKNOWN_TOPIC_OR_PARTITION or dial_failed.
	NotRunning string `json:"not_running,omitempty"`
	// Brokers are those that the cluster last listed, sorted by ID.
	Brokers []Broker `json:"brokers"`
	// Uncovered are the IDs of those that lead no partition of the topic, and so
	// get no records.
	Uncovered []int32 `json:"uncovered_brokers"`
}

// A Broker holds the figures of one broker. Medians and availability are over the
// last 12 intervals or 30 s, whichever is longer.
type Broker struct {
	ID int32 `json:"id"`
	// Partitions are those of the topic that it leads, sorted.
	Partitions []int32 `json:"partitions"`
	// Failure is the cause if its latest probe of some stage failed.
	Failure string    `json:"failure,omitempty"`
	Median  Latencies `json:"median"`
	// Estimate is nil unless the three medians that it comes from are known.
	Estimate *Estimate `json:"produce_estimate"`
	// Availability is the share of acks=all probes that it acknowledged, from 0 to 1.
	// Probes that failed only because the leader had changed are left out.
	Availability *float64 `json:"availability"`

	// These count the canary's records that were lost, repeated or out of order in the logs
	// that it leads, since the Canary began.
	Lost       int64 `json:"records_lost"`
	Repeated   int64 `json:"records_repeated"`
	OutOfOrder int64 `json:"records_out_of_order"`
}

// Latencies are in seconds, by stage.
type Latencies struct {
	Connect   *float64 `json:"connect_seconds"`    // dial, TLS, version check and SASL
	NoOp      *float64 `json:"no_op_seconds"`      // a request that does no work
	LeaderAck *float64 `json:"leader_ack_seconds"` // a produce with acks=1
	FullAck   *float64 `json:"full_ack_seconds"`   // a produce with acks=all
	EndToEnd  *float64 `json:"end_to_end_seconds"` // from sending that record to reading it
}

// An Estimate says where the time of a produce with acks=all goes, in seconds. Its
// parts are differences between medians of separate requests, not measurements.
type Estimate struct {
	NetworkAndQueues float64 `json:"network_and_queues_seconds"`
	LeaderWrite      float64 `json:"leader_write_seconds"`
	Replication      float64 `json:"replication_seconds"`
	// Largest names the greatest part: network_and_queues, leader_write or replication.
	Largest string `json:"largest"`
}

// Snapshot returns the Canary's present figures. It does no I/O, and the result is the caller's own.
func (c *Canary) Snapshot() Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := Snapshot{Cluster: c.ClusterName(), Topic: c.topic, NotRunning: text.Clean(c.notRunning), Brokers: []Broker{}, Uncovered: []int32{}}
	oldest := time.Now().Add(-c.span())
	for _, b := range c.sortedBrokers() {
		s.Brokers = append(s.Brokers, b.snapshot(oldest))
		if len(b.leads) == 0 {
			s.Uncovered = append(s.Uncovered, b.id)
		}
	}
	return s
}

func (b *broker) snapshot(oldest time.Time) Broker {
	median := func(s stage) *float64 { return b.recent[s].since(oldest).median() }
	out := Broker{
		ID:         b.id,
		Partitions: []int32{},
		Failure:    text.Clean(b.failure()),
		Median: Latencies{
			Connect:   median(connect),
			NoOp:      median(noOp),
			LeaderAck: median(leaderAck),
			FullAck:   median(fullAck),
			EndToEnd:  median(endToEnd),
		},
		Availability: b.recent[fullAck].since(oldest).availability(),
		Lost:         b.lost.Load(),
		Repeated:     b.repeated.Load(),
		OutOfOrder:   b.outOfOrder.Load(),
	}
	out.Estimate = out.Median.estimate()
	for _, p := range b.leads {
		out.Partitions = append(out.Partitions, p.index)
	}
	return out
}

// failure returns the cause of the first stage that is failing.
func (b *broker) failure() string {
	for s := range stages {
		if cause := b.failing[s].Cause; cause != "" {
			return cause
		}
		for _, p := range b.leads {
			if failing := p.failing[s]; failing.Cause != "" && failing.broker == b.id {
				return failing.Cause
			}
		}
	}
	return ""
}

// estimate caps each stage at the next, which noise can put below it, so that
// the parts are never negative and add up to the median of full_ack.
func (l Latencies) estimate() *Estimate {
	if l.NoOp == nil || l.LeaderAck == nil || l.FullAck == nil {
		return nil
	}
	written := min(*l.LeaderAck, *l.FullAck)
	reached := min(*l.NoOp, written)
	e := &Estimate{NetworkAndQueues: reached, LeaderWrite: written - reached, Replication: *l.FullAck - written}
	switch max(e.NetworkAndQueues, e.LeaderWrite, e.Replication) {
	case e.NetworkAndQueues:
		e.Largest = "network_and_queues"
	case e.LeaderWrite:
		e.Largest = "leader_write"
	default:
		e.Largest = "replication"
	}
	return e
}

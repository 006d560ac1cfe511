package canary

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/side"
)

const (
	longestLookupPeriod = 5 * time.Second

	maxReplicas     = 3
	retentionMillis = "21600000"
)

// A follower keeps the Canary's brokers and partitions like the cluster's.
type follower struct {
	*Canary
	addresses map[int32]string // as c.cluster last discovered them
	seen      bool             // the topic has existed
	created   bool
}

func (c *Canary) followTopic() {
	f := &follower{Canary: c}
	every(c.ctx, min(c.interval, longestLookupPeriod), f.refresh)
}

func (f *follower) refresh() {
	began := time.Now()
	view, err := f.lookUp()
	if err == nil {
		err = kerr.ErrorForCode(view.Topics[0].ErrorCode)
	}
	missing := errors.Is(err, kerr.UnknownTopicOrPartition)
	if missing && f.createTopic && !f.seen && !f.created {
		err = cmp.Or(f.create(view), err)
	}
	f.seen = f.seen || err == nil
	// News of a topic takes a moment to reach every broker.
	awaited := f.created && !f.seen && (errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.LeaderNotAvailable))

	f.update(f.ctx, func() {
		f.notRunning = causeOf(err)
		f.lookups.note(f.notRunning, noLeader, began, time.Now())
		if awaited && !f.lookups.spans(f.grace) {
			f.notRunning = starting
		}
		if view != nil { // else probes go on where they were going
			f.setBrokers(addressesOf(view))
			f.setPartitions(view.Topics[0])
		}
	})
}

func (f *follower) lookUp() (*kmsg.MetadataResponse, error) {
	view, err := side.First(f.ctx, f.cluster, func(via kmsg.Requestor) (*kmsg.MetadataResponse, error) {
		req := kmsg.NewPtrMetadataRequest()
		req.Topics = []kmsg.MetadataRequestTopic{{Topic: &f.topic}}
		resp, err := req.RequestWith(f.ctx, via)
		if err == nil && (len(resp.Brokers) == 0 || len(resp.Topics) != 1) {
			err = cmp.Or(kerr.ErrorForCode(resp.ErrorCode), error(kerr.BrokerNotAvailable))
		}
		return resp, err
	})
	if err != nil {
		return nil, err
	}
	// With this, lookups outlive the seed brokers. If it fails, the next one tries again.
	if addresses := addressesOf(view); !maps.Equal(addresses, f.addresses) {
		if _, err := f.cluster.Discover(f.ctx); err == nil {
			f.addresses = addresses
		}
	}
	return view, nil
}

func addressesOf(view *kmsg.MetadataResponse) map[int32]string {
	addresses := map[int32]string{}
	for _, b := range view.Brokers {
		if b.NodeID >= 0 {
			addresses[b.NodeID] = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
		}
	}
	return addresses
}

// create leaves placement to Kafka, which deals leaders out in turn.
func (f *follower) create(view *kmsg.MetadataResponse) error {
	req := kmsg.NewPtrCreateTopicsRequest()
	req.TimeoutMillis = brokerTimeoutMillis
	req.Topics = []kmsg.CreateTopicsRequestTopic{{
		Topic: f.topic, NumPartitions: int32(len(view.Brokers)), ReplicationFactor: int16(min(len(view.Brokers), maxReplicas)),
		Configs: []kmsg.CreateTopicsRequestTopicConfig{
			{Name: "cleanup.policy", Value: new("delete")},
			{Name: "retention.ms", Value: new(retentionMillis)},
			{Name: "segment.ms", Value: new(retentionMillis)},
		},
	}}
	resp, err := req.RequestWith(f.ctx, f.cluster.Broker(view.ControllerID))
	if err != nil {
		return err
	}
	for _, t := range resp.Topics {
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return err
		}
		f.created = true
	}
	return nil
}

func (c *Canary) setBrokers(addresses map[int32]string) {
	for id, b := range c.brokers {
		if addresses[id] != b.address {
			b.stop()
			delete(c.brokers, id)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(addresses)) {
		if c.brokers[id] == nil {
			b := &broker{id: id, address: addresses[id]}
			c.instrument(b)
			c.startProbes(b)
			c.brokers[id] = b
		}
	}
}

func (c *Canary) setPartitions(topic kmsg.MetadataResponseTopic) {
	before := c.partitions
	if topic.TopicID != c.topicID { // deleted, and perhaps made anew: its offsets start over
		c.topicID = topic.TopicID
		before = nil
	}
	c.partitions = map[int32]*partition{}
	for _, b := range c.brokers {
		b.leads = nil
	}

	now := time.Now()
	slices.SortFunc(topic.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return cmp.Compare(a.Partition, b.Partition) })
	for _, listed := range topic.Partitions {
		p := cmp.Or(before[listed.Partition], &partition{index: listed.Partition, leader: noLeader})
		c.partitions[p.index] = p
		leader := noLeader
		cause := kerr.LeaderNotAvailable.Message
		if b := c.brokers[listed.Leader]; b != nil {
			b.leads = append(b.leads, p)
			leader = b.id
			cause = ""
		} else {
			p.failing = [stages]streak{}
		}
		p.leaderless.note(cause, noLeader, now, now)
		if p.leader != leader {
			p.leader = leader
			p.watched = false
			p.restUntil = time.Time{}
		}
	}
}

// leads reports whether b still leads p, which may have moved or gone during a request.
func (c *Canary) leads(b *broker, p *partition) bool {
	return p.leader == b.id && c.partitions[p.index] == p
}

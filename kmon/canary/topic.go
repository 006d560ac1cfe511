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

const longestLookupPeriod = 5 * time.Second

// A topicRefresher keeps the Canary's brokers and partitions in step with the cluster's
// metadata. Only one goroutine uses it.
type topicRefresher struct {
	*Canary
	// addresses are the brokers as the Canary's side.Cluster last discovered them.
	addresses map[int32]string
	// seen is true once the topic has existed. From then on it is never created.
	seen bool
	// created is true once a CreateTopics request has succeeded, or found that the topic exists.
	created bool
	creator topicCreator
}

func (c *Canary) followTopic() {
	r := &topicRefresher{Canary: c}
	every(c.ctx, min(c.interval, longestLookupPeriod), r.refresh)
}

func (r *topicRefresher) refresh() {
	began := time.Now()
	metadata, err := r.lookUp()
	if err == nil {
		err = kerr.ErrorForCode(metadata.Topics[0].ErrorCode)
	}
	missing := errors.Is(err, kerr.UnknownTopicOrPartition)
	mayCreate := r.createTopic && !r.seen && !r.created
	var failure *creationFailure
	if missing && mayCreate {
		failure = r.creator.create(r.ctx, r.cluster.Broker(metadata.ControllerID), r.topic, len(metadata.Brokers))
		r.created = failure == nil
	}
	if failure != nil {
		err = failure.err
	}
	if err == nil {
		r.seen = true
	}
	// A new topic takes a moment to reach every broker's metadata.
	notReady := errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.LeaderNotAvailable)
	justCreated := r.created && !r.seen && notReady

	r.update(r.ctx, func() {
		r.notRunning = causeOf(err)
		r.notCreated = failure
		noteResult(&r.lookups, r.notRunning, began, time.Now())
		if justCreated && !r.lookups.Spans(r.grace) {
			r.notRunning = starting
		}
		if metadata != nil { // without it, the probes carry on with the brokers that they have
			r.setBrokers(addressesOf(metadata))
			r.setPartitions(metadata.Topics[0])
		}
		for _, p := range r.partitions {
			p.confirmTruncations(began)
		}
	})
}

func (r *topicRefresher) lookUp() (*kmsg.MetadataResponse, error) {
	metadata, err := side.AskAny(r.ctx, r.cluster, func(via kmsg.Requestor) (*kmsg.MetadataResponse, error) {
		req := kmsg.NewPtrMetadataRequest()
		req.Topics = []kmsg.MetadataRequestTopic{{Topic: &r.topic}}
		resp, err := req.RequestWith(r.ctx, via)
		if err == nil && (len(resp.Brokers) == 0 || len(resp.Topics) != 1) {
			err = cmp.Or(kerr.ErrorForCode(resp.ErrorCode), error(kerr.BrokerNotAvailable))
		}
		return resp, err
	})
	if err != nil {
		return nil, err
	}
	// Discovering the brokers lets lookups go on when the seed brokers are gone. If it fails,
	// the next lookup tries again.
	if addresses := addressesOf(metadata); !maps.Equal(addresses, r.addresses) {
		if _, err := r.cluster.Discover(r.ctx); err == nil {
			r.addresses = addresses
		}
	}
	return metadata, nil
}

func addressesOf(metadata *kmsg.MetadataResponse) map[int32]string {
	addresses := map[int32]string{}
	for _, b := range metadata.Brokers {
		if b.NodeID >= 0 {
			addresses[b.NodeID] = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
		}
	}
	return addresses
}

// setBrokers starts and stops probers to match the listed brokers. The caller holds mu.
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

// setPartitions gives each partition to its leader. The caller holds mu.
func (c *Canary) setPartitions(topic kmsg.MetadataResponseTopic) {
	before := c.partitions
	if topic.TopicID != c.topicID { // the topic was deleted and perhaps recreated, so its offsets start again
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
			p.failing = [stages]probeFailures{}
		}
		noteResult(&p.leaderless, cause, now, now)
		if p.leader != leader {
			p.leader = leader
			p.fetching = false
			p.retryAt = time.Time{}
		}
	}
}

// leads reports whether b still leads p, which may have moved or gone during a request.
func (c *Canary) leads(b *broker, p *partition) bool {
	return p.leader == b.id && c.partitions[p.index] == p
}

package cluster

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/side"
	"example.com/kmon/internal/text"
)

// metadata is a Metadata response about all topics.
type metadata struct {
	brokers       []Broker        // those that are listed
	topics        []topicMetadata // sorted by name
	hasController bool
	// controller is nil if the response names none. Under KRaft it is a random broker.
	controller *int32
	// isPartial is true if the View's filter has left some topic out.
	isPartial bool
}

type topicMetadata struct {
	name       string
	internal   bool
	partitions []partition // sorted by index, and never empty
}

type partition struct {
	index    int32
	leader   int32   // negative if there is none
	replicas []int32 // the preferred leader first
	isr      []int32
}

// requestMetadata names no topic, so it cannot create one.
func requestMetadata(ctx context.Context, via kmsg.Requestor) (*metadata, error) {
	resp, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, via)
	if err != nil {
		return nil, err
	}
	if len(resp.Brokers) == 0 {
		return nil, cmp.Or(kerr.ErrorForCode(resp.ErrorCode), error(kerr.BrokerNotAvailable))
	}
	// Version 0 has no field for the controller.
	meta := &metadata{hasController: resp.ControllerID >= 0 || resp.Version == 0}
	if resp.ControllerID >= 0 && resp.Version > 0 {
		meta.controller = new(resp.ControllerID)
	}
	for _, b := range resp.Brokers {
		listed := Broker{ID: b.NodeID, Listed: true, Address: text.Clean(net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))))}
		if b.Rack != nil {
			listed.Rack = text.Clean(*b.Rack)
		}
		meta.brokers = append(meta.brokers, listed)
	}
	for _, t := range resp.Topics {
		if t.Topic == nil || len(t.Partitions) == 0 {
			continue // being created or deleted
		}
		partitions := make([]partition, len(t.Partitions))
		for i, p := range t.Partitions {
			partitions[i] = partition{index: p.Partition, leader: p.Leader, replicas: p.Replicas, isr: p.ISR}
		}
		slices.SortFunc(partitions, func(a, b partition) int { return cmp.Compare(a.index, b.index) })
		meta.topics = append(meta.topics, topicMetadata{name: *t.Topic, internal: t.IsInternal, partitions: partitions})
	}
	slices.SortFunc(meta.topics, func(a, b topicMetadata) int { return cmp.Compare(a.name, b.name) })
	return meta, nil
}

// keepTopics may be called only before the metadata is shared.
func (meta *metadata) keepTopics(filter side.Filter) {
	all := len(meta.topics)
	meta.topics = slices.DeleteFunc(meta.topics, func(t topicMetadata) bool { return !filter.Selects(t.name) })
	meta.isPartial = len(meta.topics) < all
}

func (meta *metadata) byLeader() side.ByLeader {
	led := side.ByLeader{}
	for _, t := range meta.topics {
		for _, p := range t.partitions {
			led.Add(p.leader, side.Partition{Topic: t.name, Index: p.index})
		}
	}
	return led
}

type quorum struct {
	leader int32
	Quorum
}

// describeQuorum is the only way to learn the controller's ID under KRaft.
func describeQuorum(ctx context.Context, via kmsg.Requestor) (*quorum, error) {
	req := kmsg.NewPtrDescribeQuorumRequest()
	req.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}}
	resp, err := req.RequestWith(ctx, via)
	if err != nil {
		return nil, err
	}
	if resp.ErrorCode != 0 || len(resp.Topics) == 0 || len(resp.Topics[0].Partitions) == 0 {
		return nil, cmp.Or(kerr.ErrorForCode(resp.ErrorCode), error(kerr.UnknownTopicOrPartition))
	}
	log := resp.Topics[0].Partitions[0]
	if log.ErrorCode != 0 || log.LeaderID < 0 {
		return nil, cmp.Or(kerr.ErrorForCode(log.ErrorCode), error(kerr.LeaderNotAvailable))
	}
	q := &quorum{leader: log.LeaderID, Quorum: Quorum{Epoch: log.LeaderEpoch}}
	for _, v := range log.CurrentVoters {
		voter := Voter{ID: v.ReplicaID}
		if v.LogEndOffset >= 0 && log.HighWatermark >= 0 {
			voter.Lag = new(max(log.HighWatermark-v.LogEndOffset, 0))
		}
		q.Voters = append(q.Voters, voter)
	}
	slices.SortFunc(q.Voters, func(a, b Voter) int { return cmp.Compare(a.ID, b.ID) })
	return q, nil
}

// reassignments holds, for each partition that is being reassigned, the replicas being added.
type reassignments map[side.Partition][]int32

func listReassignments(ctx context.Context, via kmsg.Requestor) (*reassignments, error) {
	req := kmsg.NewPtrListPartitionReassignmentsRequest()
	req.TimeoutMillis = int32(requestTimeout.Milliseconds())
	resp, err := req.RequestWith(ctx, via)
	if err != nil {
		return nil, err
	}
	moving := reassignments{}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			moving[side.Partition{Topic: t.Topic, Index: p.Partition}] = p.AddingReplicas
		}
	}
	return &moving, kerr.ErrorForCode(resp.ErrorCode)
}

// configs is a DescribeConfigs response.
type configs struct {
	topics map[string]topicConfig // has every topic that was requested, even if it could not be read
	cause  string                 // why some could not be read, or empty
}

// A topicConfig has nil for a setting that is unknown.
type topicConfig struct {
	minISR  *int
	unclean *bool
}

const (
	minISRConfig  = "min.insync.replicas"
	uncleanConfig = "unclean.leader.election.enable"
)

// describeConfigs fails only if no topic can be read.
func describeConfigs(ctx context.Context, via kmsg.Requestor, topics []topicMetadata) (*configs, error) {
	all := &configs{topics: make(map[string]topicConfig, len(topics))}
	req := kmsg.NewPtrDescribeConfigsRequest()
	for _, t := range topics {
		all.topics[t.name] = topicConfig{}
		req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeTopic,
			ResourceName: t.name,
			ConfigNames:  []string{minISRConfig, uncleanConfig},
		})
	}
	resp, err := req.RequestWith(ctx, via)
	if err != nil {
		return nil, err
	}
	read := 0
	for _, r := range resp.Resources {
		if r.ErrorCode != 0 {
			err = kerr.ErrorForCode(r.ErrorCode)
			all.cause = side.Cause(err)
			continue
		}
		all.topics[r.ResourceName] = parseConfig(r.Configs)
		read++
	}
	if read == 0 && err != nil {
		return nil, err
	}
	return all, nil
}

func parseConfig(entries []kmsg.DescribeConfigsResponseResourceConfig) topicConfig {
	var c topicConfig
	for _, entry := range entries {
		if entry.Value == nil {
			continue
		}
		switch entry.Name {
		case minISRConfig:
			if minISR, err := strconv.Atoi(*entry.Value); err == nil {
				c.minISR = &minISR
			}
		case uncleanConfig:
			if unclean, err := strconv.ParseBool(*entry.Value); err == nil {
				c.unclean = &unclean
			}
		}
	}
	return c
}

// lacks reports whether a topic has appeared since the configs were read. It is false
// if they never were.
func (c *configs) lacks(topics []topicMetadata) bool {
	return c != nil && slices.ContainsFunc(topics, func(t topicMetadata) bool {
		_, asked := c.topics[t.name]
		return !asked
	})
}

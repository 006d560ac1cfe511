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

// A layout is the cluster's metadata.
type layout struct {
	brokers       []Broker // those listed
	topics        []topicLayout
	hasController bool
}

type topicLayout struct {
	name       string
	internal   bool
	partitions []partition
}

type partition struct {
	index, leader int32 // the leader is negative if there is none
	replicas, isr []int32
}

// askLayout names no topic, so it cannot create one.
func askLayout(ctx context.Context, via kmsg.Requestor) (*layout, error) {
	resp, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, via)
	if err != nil {
		return nil, err
	}
	if len(resp.Brokers) == 0 {
		return nil, cmp.Or(kerr.ErrorForCode(resp.ErrorCode), error(kerr.BrokerNotAvailable))
	}
	l := &layout{hasController: resp.ControllerID >= 0 || resp.Version == 0}
	for _, b := range resp.Brokers {
		listed := Broker{ID: b.NodeID, Listed: true, Address: text.Clean(net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))))}
		if b.Rack != nil {
			listed.Rack = text.Clean(*b.Rack)
		}
		l.brokers = append(l.brokers, listed)
	}
	for _, t := range resp.Topics {
		if t.Topic == nil || len(t.Partitions) == 0 {
			continue // being created or deleted
		}
		partitions := make([]partition, len(t.Partitions))
		for i, p := range t.Partitions {
			partitions[i] = partition{p.Partition, p.Leader, p.Replicas, p.ISR}
		}
		slices.SortFunc(partitions, func(a, b partition) int { return cmp.Compare(a.index, b.index) })
		l.topics = append(l.topics, topicLayout{*t.Topic, t.IsInternal, partitions})
	}
	slices.SortFunc(l.topics, func(a, b topicLayout) int { return cmp.Compare(a.name, b.name) })
	return l, nil
}

func (l *layout) byLeader() map[int32][]side.Partition {
	led := map[int32][]side.Partition{}
	for _, t := range l.topics {
		for _, p := range t.partitions {
			led[p.leader] = append(led[p.leader], side.Partition{Topic: t.name, Index: p.index})
		}
	}
	return led
}

type quorum struct {
	leader int32
	Quorum
}

// askQuorum is the only way to the controller's ID: under KRaft, the metadata
// names a random broker.
func askQuorum(ctx context.Context, via kmsg.Requestor) (*quorum, error) {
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
	q := &quorum{log.LeaderID, Quorum{Epoch: log.LeaderEpoch}}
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

// reassignments holds, for each partition on the move, the replicas being added.
type reassignments map[side.Partition][]int32

func askReassignments(ctx context.Context, via kmsg.Requestor) (*reassignments, error) {
	req := kmsg.NewPtrListPartitionReassignmentsRequest()
	req.TimeoutMillis = int32(answerTimeout.Milliseconds())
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

// configs has an entry for each topic that was asked about.
type configs struct {
	topics map[string]topicConfig
	cause  string // why some could not be read
}

type topicConfig struct {
	minISR  *int
	unclean *bool
}

const minISRConfig, uncleanConfig = "min.insync.replicas", "unclean.leader.election.enable"

// askConfigs fails only if no topic can be read.
func askConfigs(ctx context.Context, via kmsg.Requestor, topics []topicLayout) (*configs, error) {
	all := &configs{topics: make(map[string]topicConfig, len(topics))}
	req := kmsg.NewPtrDescribeConfigsRequest()
	for _, t := range topics {
		all.topics[t.name] = topicConfig{}
		req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: t.name, ConfigNames: []string{minISRConfig, uncleanConfig},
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

func parseConfig(entries []kmsg.DescribeConfigsResponseResourceConfig) (c topicConfig) {
	for _, entry := range entries {
		if entry.Value == nil {
			continue
		}
		if n, err := strconv.Atoi(*entry.Value); entry.Name == minISRConfig && err == nil {
			c.minISR = &n
		}
		if on, err := strconv.ParseBool(*entry.Value); entry.Name == uncleanConfig && err == nil {
			c.unclean = &on
		}
	}
	return c
}

// lacks reports whether a topic has appeared since the configs were read.
func (c *configs) lacks(topics []topicLayout) bool {
	return c != nil && slices.ContainsFunc(topics, func(t topicLayout) bool {
		_, asked := c.topics[t.name]
		return !asked
	})
}

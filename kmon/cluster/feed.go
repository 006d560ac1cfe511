package cluster

import (
	"slices"

	"example.com/kmon/internal/bridge/partitions"
	"example.com/kmon/internal/side"
)

// clusterFeed is embedded under this name, so that it is no part of the public API.
type clusterFeed = partitions.ClusterFeed

func (v *View) subscribeToPartitions() (unsubscribe func()) {
	v.partitionReaders.Add(1)
	return func() { v.partitionReaders.Add(-1) }
}

func (v *View) readPartitions() partitions.Cluster { return v.latest.Load().partitions() }

// partitions has only what the latest requests gave. A Snapshot outlasts a failure for a while,
// but an offset that stood still would look like a partition to which nobody writes.
func (p *publication) partitions() partitions.Cluster {
	var cluster partitions.Cluster
	meta := p.observed.metadata.latest(p.at)
	if meta == nil {
		return cluster
	}
	bounds := map[int32]logBounds{}
	for _, b := range p.snapshot.Brokers {
		if b.Listed {
			cluster.Brokers = append(cluster.Brokers, partitions.Broker{ID: b.ID, Address: b.Address})
			bounds[b.ID] = p.boundsOn(b.ID)
		}
	}
	var moving reassignments
	if known := p.observed.reassignments.fresh(p.at); known != nil {
		moving = *known
	}

	for _, t := range meta.topics {
		topic := partitions.Topic{Name: t.name, Partitions: make([]partitions.Partition, len(t.partitions))}
		for i, part := range t.partitions {
			key := side.Partition{Topic: t.name, Index: part.index}
			topic.Partitions[i] = part.withReplicas(moving[key])
			topic.Partitions[i].Start = offsetOf(bounds[part.leader].starts, key)
			topic.Partitions[i].End = offsetOf(bounds[part.leader].ends, key)
		}
		cluster.Topics = append(cluster.Topics, topic)
	}
	return cluster
}

// logBounds are those of the logs that one broker leads. Either map is nil if it is unknown.
type logBounds struct {
	starts map[side.Partition]side.Offset
	ends   map[side.Partition]side.Offset
}

func (p *publication) boundsOn(broker int32) logBounds {
	queries := p.observed.brokers[broker]
	writes := queries.writes.latest(p.at)
	if writes == nil || queries.ping.cause != "" {
		return logBounds{}
	}
	return logBounds{starts: writes.starts, ends: writes.ends}
}

func offsetOf(offsets map[side.Partition]side.Offset, key side.Partition) int64 {
	offset, listed := offsets[key]
	if !listed || offset.Cause != "" {
		return partitions.Unknown
	}
	return offset.Offset
}

// withReplicas returns the partition without its offsets. adding are the replicas that a
// reassignment is adding.
func (p partition) withReplicas(adding []int32) partitions.Partition {
	described := partitions.Partition{
		Index:              p.index,
		Leader:             max(p.leader, -1),
		Replicas:           len(p.replicas),
		HasPreferredLeader: len(p.replicas) > 0 && p.replicas[0] == p.leader,
	}
	for _, id := range p.replicas {
		if slices.Contains(p.isr, id) {
			described.InSync++
		} else if !slices.Contains(adding, id) {
			described.LacksReplica = true
		}
	}
	return described
}

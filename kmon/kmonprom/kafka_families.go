package kmonprom

import "example.com/kmon/internal/bridge/partitions"

// A family is one of kafka_exporter's metrics, which are all gauges of whole numbers.
type family struct {
	name   string
	help   string
	labels []string
	// series calls add for each series whose value is known, and never twice with the same labels.
	series func(sample *kafkaSample, add addSeries)
}

type addSeries func(labels labelSet, value int64)

func (add addSeries) ifKnown(labels labelSet, value int64) {
	if value != partitions.Unknown {
		add(labels, value)
	}
}

func kafkaFamilies() []family {
	return []family{
		{"kafka_brokers", "Brokers that the cluster's metadata lists.", nil, brokerCount},
		{"kafka_broker_info", "1 for each listed broker.", []string{labelAddress, labelID}, brokerInfo},
		{"kafka_topic_partitions", "Partitions of the topic.", []string{labelTopic}, partitionCounts},

		offsetFamily("kafka_topic_partition_current_offset", "The log end offset.",
			func(p *partitions.Partition) int64 { return p.End }),
		offsetFamily("kafka_topic_partition_oldest_offset", "The log start offset.",
			func(p *partitions.Partition) int64 { return p.Start }),
		replicaFamily("kafka_topic_partition_leader", "The leader's broker ID, or -1 if the partition is offline.",
			func(p *partitions.Partition) int64 { return int64(p.Leader) }),
		replicaFamily("kafka_topic_partition_replicas", "Replicas of the partition.",
			func(p *partitions.Partition) int64 { return int64(p.Replicas) }),
		replicaFamily("kafka_topic_partition_in_sync_replica", "Replicas that are in sync.",
			func(p *partitions.Partition) int64 { return int64(p.InSync) }),
		replicaFamily("kafka_topic_partition_leader_is_preferred", "1 if the first replica is the leader.",
			func(p *partitions.Partition) int64 { return oneIf(p.HasPreferredLeader) }),
		// An offline partition keeps its last replica in the ISR, although that is gone.
		replicaFamily("kafka_topic_partition_under_replicated_partition", "1 if a replica is out of sync, or the partition is offline.",
			func(p *partitions.Partition) int64 { return oneIf(p.LacksReplica || p.Leader < 0) }),

		{"kafka_consumergroup_members", "Members of the group.", []string{labelGroup}, memberCounts},
		groupFamily("kafka_consumergroup_current_offset", "The committed offset.", commitOf),
		groupSumFamily("kafka_consumergroup_current_offset_sum", "The sum of the committed offsets in the topic.", commitOf),
		groupFamily("kafka_consumergroup_lag", "The log end offset minus the committed offset.", lagOf),
		groupSumFamily("kafka_consumergroup_lag_sum", "The sum of the lag in the topic.", lagOf),
	}
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

func commitOf(p *partitions.GroupPartition) int64 { return p.Commit }
func lagOf(p *partitions.GroupPartition) int64    { return p.Lag }

func brokerCount(sample *kafkaSample, add addSeries) {
	if len(sample.brokers) > 0 {
		add(nil, int64(len(sample.brokers)))
	}
}

func brokerInfo(sample *kafkaSample, add addSeries) {
	for _, labels := range sample.brokers {
		add(labels, 1)
	}
}

func partitionCounts(sample *kafkaSample, add addSeries) {
	for _, t := range sample.topics {
		add(t.labels, int64(len(t.partitions)))
	}
}

func memberCounts(sample *kafkaSample, add addSeries) {
	for _, g := range sample.groups {
		add.ifKnown(g.labels, int64(g.members))
	}
}

// replicaFamily has a series for each partition.
func replicaFamily(name, help string, valueOf func(*partitions.Partition) int64) family {
	return family{name, help, []string{labelPartition, labelTopic}, func(sample *kafkaSample, add addSeries) {
		for _, t := range sample.topics {
			t.each(valueOf, add)
		}
	}}
}

// offsetFamily has a series for each partition whose leader has answered.
func offsetFamily(name, help string, valueOf func(*partitions.Partition) int64) family {
	return family{name, help, []string{labelPartition, labelTopic}, func(sample *kafkaSample, add addSeries) {
		for _, t := range sample.topics {
			t.each(valueOf, add.ifKnown)
		}
	}}
}

func groupFamily(name, help string, valueOf func(*partitions.GroupPartition) int64) family {
	return family{name, help, []string{labelGroup, labelPartition, labelTopic}, func(sample *kafkaSample, add addSeries) {
		for _, t := range sample.groupTopics {
			t.each(valueOf, add.ifKnown)
		}
	}}
}

func groupSumFamily(name, help string, valueOf func(*partitions.GroupPartition) int64) family {
	return family{name, help, []string{labelGroup, labelTopic}, func(sample *kafkaSample, add addSeries) {
		for _, t := range sample.groupTopics {
			add.ifKnown(t.labels, t.sum(valueOf))
		}
	}}
}

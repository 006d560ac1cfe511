package metrics

import "go.opentelemetry.io/otel/attribute"

// The attribute keys of the cluster view.
const (
	KeyCheck     attribute.Key = "kmon.cluster.check"
	KeyCondition attribute.Key = "kmon.partition.condition"
	KeyMeasure   attribute.Key = "kmon.skew.measure"
)

// The instruments of the cluster view.
const (
	ClusterCheckAvailable Name = "kmon.cluster.check.available"
	ClusterController     Name = "kmon.cluster.controller.active"
	ClusterVoterLag       Name = "kmon.cluster.voter.lag"

	ClusterPartitions Name = "kmon.cluster.partitions"
	ClusterAffected   Name = "kmon.cluster.affected_partitions"
	ClusterPreferred  Name = "kmon.cluster.preferred_leaders"
	ClusterSpread     Name = "kmon.cluster.broker_spread"
	ClusterSkewed     Name = "kmon.cluster.skewed_brokers"
	ClusterDataSkew   Name = "kmon.cluster.data_skew"

	ClusterBrokerListed   Name = "kmon.cluster.broker.listed"
	ClusterBrokerAnswers  Name = "kmon.cluster.broker.answers"
	ClusterBrokerLeaders  Name = "kmon.cluster.broker.leaders"
	ClusterBrokerReplicas Name = "kmon.cluster.broker.replicas"
	ClusterBrokerSize     Name = "kmon.cluster.broker.size"
	ClusterBrokerDiskUsed Name = "kmon.cluster.broker.disk_used"

	ClusterTopicPartitions Name = "kmon.cluster.topic.partitions"
	ClusterTopicAffected   Name = "kmon.cluster.topic.affected_partitions"
	ClusterTopicPreferred  Name = "kmon.cluster.topic.preferred_leaders"
	ClusterTopicSpread     Name = "kmon.cluster.topic.broker_spread"
	ClusterTopicSkewed     Name = "kmon.cluster.topic.skewed_brokers"
	ClusterTopicDataSkew   Name = "kmon.cluster.topic.data_skew"
	ClusterTopicSize       Name = "kmon.cluster.topic.size"
)

// ClusterNames returns the names of the cluster view's instruments.
func ClusterNames() (names []Name) {
	for _, def := range clusterDefs() {
		names = append(names, def.Name)
	}
	return names
}

func clusterDefs() []Def {
	keys := func(k ...attribute.Key) []attribute.Key { return k }
	broker := keys(KeyBroker)
	topic := keys(KeyTopic)
	return []Def{
		{ClusterCheckAvailable, Gauge, "", "1 if the cluster answers a check, 0 if it is denied or unsupported.", keys(KeyCheck), nil, true},
		{ClusterController, Gauge, "", "1 while the quorum has a leader, 0 while it has none that answers.", nil, nil, true},
		{ClusterVoterLag, Gauge, "{offset}", "How far a voter's metadata log is behind the high watermark.", broker, nil, false},

		{ClusterPartitions, UpDownCounter, "{partition}", "Partitions in the cluster.", nil, nil, false},
		{ClusterAffected, UpDownCounter, "{partition}", "Partitions in a condition.", keys(KeyCondition), nil, false},
		{ClusterPreferred, Gauge, "{share}", "Share of partitions that their first replica leads, from 0 to 1.", nil, nil, true},
		{ClusterSpread, Gauge, "{share}", "Share of brokers that hold a replica, from 0 to 1.", nil, nil, true},
		{ClusterSkewed, Gauge, "{share}", "Share of brokers with more than their even share, from 0 to 1.", keys(KeyMeasure), nil, false},
		{ClusterDataSkew, Gauge, "{share}", "Data led by the busiest broker, in even shares: 1 is even.", keys(KeyMeasure), nil, false},

		{ClusterBrokerListed, Gauge, "", "1 if the metadata lists a broker, 0 if only replicas name it.", broker, nil, true},
		{ClusterBrokerAnswers, Gauge, "", "1 if a listed broker answered its last request, else 0.", broker, nil, true},
		{ClusterBrokerLeaders, UpDownCounter, "{partition}", "Partitions that a broker leads.", broker, nil, false},
		{ClusterBrokerReplicas, UpDownCounter, "{replica}", "Replicas assigned to a broker.", broker, nil, false},
		{ClusterBrokerSize, UpDownCounter, "By", "Size of a broker's logs.", broker, nil, false},
		{ClusterBrokerDiskUsed, Gauge, "{share}", "Used share of a broker's fullest log volume, from 0 to 1.", broker, nil, false},

		{ClusterTopicPartitions, UpDownCounter, "{partition}", "Partitions of a topic.", topic, nil, false},
		{ClusterTopicAffected, UpDownCounter, "{partition}", "Partitions of a topic in a condition.", keys(KeyTopic, KeyCondition), nil, false},
		{ClusterTopicPreferred, Gauge, "{share}", "Share of a topic's partitions that their first replica leads, from 0 to 1.", topic, nil, true},
		{ClusterTopicSpread, Gauge, "{share}", "Share of brokers that hold a replica of a topic, from 0 to 1.", topic, nil, true},
		{ClusterTopicSkewed, Gauge, "{share}", "Share of a topic's brokers with more than their even share, from 0 to 1.", keys(KeyTopic, KeyMeasure), nil, false},
		{ClusterTopicDataSkew, Gauge, "{share}", "A topic's largest or busiest partition, in even shares: 1 is even.", keys(KeyTopic, KeyMeasure), nil, false},
		{ClusterTopicSize, UpDownCounter, "By", "Size of a topic's logs on their leaders.", topic, nil, false},
	}
}

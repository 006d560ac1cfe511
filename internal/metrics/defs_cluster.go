package metrics

import "go.opentelemetry.io/otel/attribute"

// The metrics of the cluster view.
var (
	ClusterCheckAvailable = ClusterView.gauge(Def{
		Name:        "kmon.cluster.check.available",
		Description: "1 if the cluster answers a check, 0 if it is denied or unsupported.",
		Keys:        []attribute.Key{KeyCluster, KeyCheck},
		LowIsBad:    true,
	})
	ClusterController = ClusterView.gauge(Def{
		Name:        "kmon.cluster.controller.active",
		Description: "1 while the cluster has a controller, 0 while it has none that answers.",
		Keys:        []attribute.Key{KeyCluster},
		LowIsBad:    true,
	})
	ClusterVoterLag = ClusterView.gauge(Def{
		Name:        "kmon.cluster.voter.lag",
		Unit:        "{offset}",
		Description: "How far a voter's metadata log is behind the high watermark.",
		Keys:        []attribute.Key{KeyCluster, KeyBroker},
	})
	ClusterPartitions = ClusterView.upDownCounter(Def{
		Name:        "kmon.cluster.partitions",
		Unit:        "{partition}",
		Description: "Partitions in the cluster.",
		Keys:        []attribute.Key{KeyCluster},
	})
	ClusterAffected = ClusterView.upDownCounter(Def{
		Name:        "kmon.cluster.affected_partitions",
		Unit:        "{partition}",
		Description: "Partitions in a condition.",
		Keys:        []attribute.Key{KeyCluster, KeyCondition},
	})
	ClusterPreferred = ClusterView.gauge(Def{
		Name:        "kmon.cluster.preferred_leaders",
		Unit:        "{share}",
		Description: "Share of partitions that their first replica leads, from 0 to 1.",
		Keys:        []attribute.Key{KeyCluster},
		LowIsBad:    true,
	})
	ClusterSpread = ClusterView.gauge(Def{
		Name:        "kmon.cluster.broker_spread",
		Unit:        "{share}",
		Description: "Share of brokers that hold a replica, from 0 to 1.",
		Keys:        []attribute.Key{KeyCluster},
		LowIsBad:    true,
	})
	ClusterSkewed = ClusterView.gauge(Def{
		Name:        "kmon.cluster.skewed_brokers",
		Unit:        "{share}",
		Description: "Share of brokers with more than their even share, from 0 to 1.",
		Keys:        []attribute.Key{KeyCluster, KeyMeasure},
	})
	ClusterDataSkew = ClusterView.gauge(Def{
		Name:        "kmon.cluster.data_skew",
		Unit:        "{share}",
		Description: "Data led by the busiest broker, in even shares: 1 is even.",
		Keys:        []attribute.Key{KeyCluster, KeyMeasure},
	})
	ClusterBrokerListed = ClusterView.gauge(Def{
		Name:        "kmon.cluster.broker.listed",
		Description: "1 if the metadata lists a broker, 0 if only replicas name it.",
		Keys:        []attribute.Key{KeyCluster, KeyBroker},
		LowIsBad:    true,
	})
	ClusterBrokerAnswers = ClusterView.gauge(Def{
		Name:        "kmon.cluster.broker.answers",
		Description: "1 if a listed broker answered its last request, else 0.",
		Keys:        []attribute.Key{KeyCluster, KeyBroker},
		LowIsBad:    true,
	})
	ClusterBrokerLeaders = ClusterView.upDownCounter(Def{
		Name:        "kmon.cluster.broker.leaders",
		Unit:        "{partition}",
		Description: "Partitions that a broker leads.",
		Keys:        []attribute.Key{KeyCluster, KeyBroker},
	})
	ClusterBrokerReplicas = ClusterView.upDownCounter(Def{
		Name:        "kmon.cluster.broker.replicas",
		Unit:        "{replica}",
		Description: "Replicas assigned to a broker.",
		Keys:        []attribute.Key{KeyCluster, KeyBroker},
	})
	ClusterBrokerSize = ClusterView.upDownCounter(Def{
		Name:        "kmon.cluster.broker.size",
		Unit:        "By",
		Description: "Size of a broker's logs.",
		Keys:        []attribute.Key{KeyCluster, KeyBroker},
	})
	ClusterBrokerDiskUsed = ClusterView.gauge(Def{
		Name:        "kmon.cluster.broker.disk_used",
		Unit:        "{share}",
		Description: "Used share of a broker's fullest log volume, from 0 to 1.",
		Keys:        []attribute.Key{KeyCluster, KeyBroker},
	})
	ClusterTopicPartitions = ClusterView.upDownCounter(Def{
		Name:        "kmon.cluster.topic.partitions",
		Unit:        "{partition}",
		Description: "Partitions of a topic.",
		Keys:        []attribute.Key{KeyCluster, KeyTopic},
	})
	ClusterTopicAffected = ClusterView.upDownCounter(Def{
		Name:        "kmon.cluster.topic.affected_partitions",
		Unit:        "{partition}",
		Description: "Partitions of a topic in a condition.",
		Keys:        []attribute.Key{KeyCluster, KeyTopic, KeyCondition},
	})
	ClusterTopicPreferred = ClusterView.gauge(Def{
		Name:        "kmon.cluster.topic.preferred_leaders",
		Unit:        "{share}",
		Description: "Share of a topic's partitions that their first replica leads, from 0 to 1.",
		Keys:        []attribute.Key{KeyCluster, KeyTopic},
		LowIsBad:    true,
	})
	ClusterTopicSpread = ClusterView.gauge(Def{
		Name:        "kmon.cluster.topic.broker_spread",
		Unit:        "{share}",
		Description: "Share of brokers that hold a replica of a topic, from 0 to 1.",
		Keys:        []attribute.Key{KeyCluster, KeyTopic},
		LowIsBad:    true,
	})
	ClusterTopicSkewed = ClusterView.gauge(Def{
		Name:        "kmon.cluster.topic.skewed_brokers",
		Unit:        "{share}",
		Description: "Share of a topic's brokers with more than their even share, from 0 to 1.",
		Keys:        []attribute.Key{KeyCluster, KeyTopic, KeyMeasure},
	})
	ClusterTopicDataSkew = ClusterView.gauge(Def{
		Name:        "kmon.cluster.topic.data_skew",
		Unit:        "{share}",
		Description: "A topic's largest or busiest partition, in even shares: 1 is even.",
		Keys:        []attribute.Key{KeyCluster, KeyTopic, KeyMeasure},
	})
	ClusterTopicSize = ClusterView.upDownCounter(Def{
		Name:        "kmon.cluster.topic.size",
		Unit:        "By",
		Description: "Size of a topic's logs on their leaders.",
		Keys:        []attribute.Key{KeyCluster, KeyTopic},
	})
)

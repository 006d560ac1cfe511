package canary

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	maxReplicas     = 3
	retentionMillis = "21600000" // 6 h
	// clusterDefault leaves the number of partitions or replicas to the cluster, since Kafka 2.4.
	clusterDefault = -1
)

// topicSettings are one way to create the canary's topic.
type topicSettings struct {
	partitions countChoice
	replicas   countChoice
	configs    []kmsg.CreateTopicsRequestTopicConfig
}

// A countChoice is a number of partitions or of replicas.
type countChoice struct {
	value int
	// guess is true unless the value is the canary's own or the cluster's default. A guess is
	// sent only if the cluster has complained about that number.
	guess bool
}

// settingChoices returns the ways to create the topic, best first. Partitions are given up
// last, since a broker that leads none gets no records, and configs first.
func settingChoices(brokers int) []topicSettings {
	replicas := min(brokers, maxReplicas)
	var choices []topicSettings
	for _, partitionChoice := range countChoices(brokers, clusterDefault, 1) {
		// Two replicas come before the default, because Kafka's own default is one.
		for _, replicaChoice := range countChoices(replicas, maxReplicas, 2, clusterDefault, 1) {
			for _, configs := range configChoices() {
				choices = append(choices, topicSettings{partitions: partitionChoice, replicas: replicaChoice, configs: configs})
			}
		}
	}
	return choices
}

func countChoices(wanted int, fallbacks ...int) []countChoice {
	choices := []countChoice{{value: wanted}}
	for _, value := range fallbacks {
		if value != wanted {
			choices = append(choices, countChoice{value: value, guess: value != clusterDefault})
		}
	}
	return choices
}

// configChoices returns every subset of the configs, the largest first. The cleanup policy is
// kept longest, since a compacted topic refuses the canary's records.
func configChoices() [][]kmsg.CreateTopicsRequestTopicConfig {
	policy := kmsg.CreateTopicsRequestTopicConfig{Name: "cleanup.policy", Value: new("delete")}
	retention := kmsg.CreateTopicsRequestTopicConfig{Name: "retention.ms", Value: new(retentionMillis)}
	segment := kmsg.CreateTopicsRequestTopicConfig{Name: "segment.ms", Value: new(retentionMillis)}
	return [][]kmsg.CreateTopicsRequestTopicConfig{
		{policy, retention, segment},
		{policy, retention}, {policy, segment}, {retention, segment},
		{policy}, {retention}, {segment},
		{},
	}
}

func (s topicSettings) request(topic string) *kmsg.CreateTopicsRequest {
	req := kmsg.NewPtrCreateTopicsRequest()
	req.TimeoutMillis = brokerTimeoutMillis
	req.Topics = []kmsg.CreateTopicsRequestTopic{{
		Topic:             topic,
		NumPartitions:     int32(s.partitions.value),
		ReplicationFactor: int16(s.replicas.value),
		Configs:           slices.Clone(s.configs),
	}}
	return req
}

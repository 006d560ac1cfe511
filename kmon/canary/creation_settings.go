package canary

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	usualReplicas   = 3
	retentionMillis = "21600000" // 6 h
	// clusterDefault leaves the number of partitions or replicas to the cluster, since Kafka 2.4.
	clusterDefault = -1

	maxQuotedCounts = 4
	// largestQuotedCount keeps a duration or a size from being taken for a number of partitions.
	largestQuotedCount = 100
)

var (
	settingName = regexp.MustCompile(`(?i)cleanup.policy|retention.ms|segment.ms|partition|replica`)
	number      = regexp.MustCompile(`\b\d+\b`)
)

// topicSettings are one way to create the canary's topic.
type topicSettings struct {
	partitions int
	replicas   int
	configs    configSet
}

// A configSet has a bit for each config that is sent. The cleanup policy has the highest, and
// so is kept longest, since a compacted topic refuses the canary's records.
type configSet int

const (
	segmentConfig configSet = 1 << iota
	retentionConfig
	policyConfig
	allConfigs = policyConfig | retentionConfig | segmentConfig
)

func firstChoice(brokers int) topicSettings {
	return topicSettings{partitions: brokers, replicas: min(brokers, usualReplicas), configs: allConfigs}
}

// settingChoices returns the ways to create the topic, best first. Those that change the fewest
// settings lead, since a service seldom refuses more than one. Among equals, partitions are
// given up last, since a broker that leads none gets no records, and configs first.
func settingChoices(brokers int, quoted []int) []topicSettings {
	first := firstChoice(brokers)
	otherPartitions := append([]int{2, 2 * brokers}, quoted...)
	otherReplicas := append([]int{2, 3, 4}, quoted...)
	// A service behind a proxy may list fewer brokers than it has, and still ask for three replicas.
	otherReplicas = slices.DeleteFunc(otherReplicas, func(n int) bool { return n > max(brokers, usualReplicas) })

	var choices []topicSettings
	for _, partitions := range countChoices(first.partitions, otherPartitions) {
		for _, replicas := range countChoices(first.replicas, otherReplicas) {
			for configs := allConfigs; configs >= 0; configs-- {
				choices = append(choices, topicSettings{partitions: partitions, replicas: replicas, configs: configs})
			}
		}
	}
	slices.SortStableFunc(choices, func(a, b topicSettings) int { return cmp.Compare(a.changesFrom(first), b.changesFrom(first)) })
	return choices
}

// countChoices puts more than is wanted before less, each with the nearest first. The default
// comes late, because Kafka's own is one.
func countChoices(wanted int, others []int) []int {
	counts := slices.Concat(others, []int{wanted})
	slices.Sort(counts)
	counts = slices.Compact(counts)
	at := slices.Index(counts, wanted)
	slices.Reverse(counts[:at])
	choices := slices.Concat(counts[at:], counts[:at], []int{clusterDefault})
	if wanted != 1 {
		choices = append(choices, 1)
	}
	return choices
}

// quotedCounts returns the numbers in the cluster's messages that might be its limits. What
// each one limits is found by trying it, so the words around it do not matter.
func quotedCounts(reasons []string) []int {
	var counts []int
	for _, digits := range number.FindAllString(strings.Join(reasons, " "), -1) {
		n, err := strconv.Atoi(digits)
		plausible := err == nil && n > 1 && n <= largestQuotedCount
		if plausible && !slices.Contains(counts, n) {
			counts = append(counts, n)
		}
	}
	return counts[:min(len(counts), maxQuotedCounts)]
}

func (s topicSettings) changesFrom(first topicSettings) int {
	changes := 0
	for _, changed := range []bool{s.partitions != first.partitions, s.replicas != first.replicas, s.configs != first.configs} {
		if changed {
			changes++
		}
	}
	return changes
}

func (s topicSettings) request(topic string) *kmsg.CreateTopicsRequest {
	req := kmsg.NewPtrCreateTopicsRequest()
	req.TimeoutMillis = brokerTimeoutMillis
	req.Topics = []kmsg.CreateTopicsRequestTopic{{
		Topic:             topic,
		NumPartitions:     int32(s.partitions),
		ReplicationFactor: int16(s.replicas),
		Configs:           s.configs.list(),
	}}
	return req
}

func (c configSet) list() []kmsg.CreateTopicsRequestTopicConfig {
	var configs []kmsg.CreateTopicsRequestTopicConfig
	add := func(config configSet, name, value string) {
		if c&config != 0 {
			configs = append(configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
		}
	}
	add(policyConfig, "cleanup.policy", "delete")
	add(retentionConfig, "retention.ms", retentionMillis)
	add(segmentConfig, "segment.ms", retentionMillis)
	return configs
}

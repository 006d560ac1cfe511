// Package advice says which settings are worth changing. It is pure: options,
// observations and goals go in, and advice comes out.
package advice

import (
	"slices"

	"example.com/kmon/internal/bridge/usage"
	"example.com/kmon/kmon/health"
)

// TopicSettings are what a cluster view could read. What it could not is nil.
type TopicSettings struct {
	ReplicationFactor *int
	MinISR            *int
	UncleanElection   *bool
}

// A Rule declares one kind of advice. It has one of the two checks, which return
// the evidence, or "" if there is none.
type Rule struct {
	health.Advice
	client func(*usage.Client) string
	topic  func(*usage.Client, usage.Topic, TopicSettings) string
}

// For returns the advice for a client that serves any of the goals, or all of it
// if there are none.
func For(c *usage.Client, topics map[string]TopicSettings, goals []health.Goal) (all []health.Advice) {
	for _, rule := range Catalogue() {
		wanted := func(g health.Goal) bool { return slices.Contains(rule.Goals, g) }
		if len(goals) > 0 && !slices.ContainsFunc(goals, wanted) {
			continue
		}
		add := func(topic, evidence string) {
			if a := rule.Advice; evidence != "" {
				a.Goals = slices.Clone(a.Goals)
				a.Client = c.Name
				a.Topic = topic
				a.Evidence = evidence
				all = append(all, a)
			}
		}
		if rule.client != nil {
			add("", rule.client(c))
			continue
		}
		for _, t := range c.Topics {
			add(t.Name, rule.topic(c, t, topics[t.Name]))
		}
	}
	return all
}

// Catalogue returns every rule, those that prevent harm first.
func Catalogue() []Rule {
	type goals = []health.Goal
	var (
		every      = goals{health.Throughput, health.Latency, health.Durability, health.Availability}
		throughput = goals{health.Throughput}
		latency    = goals{health.Latency}
		durability = goals{health.Durability}
	)
	advise := func(code string, serves goals, option, kafkaName, change string) health.Advice {
		return health.Advice{Code: code, Goals: serves, Option: option, KafkaName: kafkaName, Change: change}
	}
	return []Rule{
		{client: slowHeartbeat, Advice: advise("slow_heartbeat", every, "kgo.HeartbeatInterval", "heartbeat.interval.ms",
			"Heartbeat at least three times a session, so that one lost heartbeat does not evict the member.")},
		{client: longPollWork, Advice: advise("long_poll_work", every, "kgo.RebalanceTimeout", "max.poll.interval.ms",
			"Take less at a time with PollRecords, or raise the timeout: a member that misses a rebalance is evicted and its work repeated.")},
		{topic: largeRecords, Advice: advise("large_records", every, "kgo.ProducerBatchMaxBytes", "max.request.size",
			"Make records smaller, or raise this together with the topic's max.message.bytes.")},
		{client: pinnedVersions, Advice: advise("pinned_versions", every, "kgo.MaxVersions", "none; the Java client always negotiates",
			"Remove the option. Old versions lack faster recovery from leader moves, and protection against log truncation.")},

		{client: weakAcks, Advice: advise("weak_acks", durability, "kgo.RequiredAcks", "acks",
			"Use kgo.AllISRAcks(), the default, or acknowledged records are lost when a leader fails.")},
		{client: noIdempotence, Advice: advise("no_idempotence", durability, "kgo.DisableIdempotentWrite", "enable.idempotence",
			"Remove the option, or a retry can repeat and reorder records.")},
		{client: skippingReset, Advice: advise("skipping_reset", durability, "kgo.ConsumeResetOffset", "auto.offset.reset",
			"Leave this and kgo.ConsumeStartOffset at their defaults, or use kgo.NoResetOffset() to get an error instead.")},
		{client: greedyCommits, Advice: advise("greedy_commits", durability, "kgo.GreedyAutoCommit", "enable.auto.commit",
			"Use kgo.AutoCommitMarks(), and mark each record when it is done.")},
		{topic: fewReplicas, Advice: advise("few_replicas", goals{health.Durability, health.Availability}, "", "replication.factor",
			"Reassign the topic to three replicas.")},
		{topic: lowMinISR, Advice: advise("low_min_isr", durability, "", "min.insync.replicas",
			"Set it to 2, or acks=all can mean the leader alone.")},
		{topic: highMinISR, Advice: advise("high_min_isr", goals{health.Availability}, "", "min.insync.replicas",
			"Keep it below the replication factor, or each broker restart stops acks=all writes.")},
		{topic: uncleanElection, Advice: advise("unclean_election", durability, "", "unclean.leader.election.enable",
			"Set it to false, or a replica that is behind can become leader and drop acknowledged records.")},

		{client: tinyBatches, Advice: advise("tiny_batches", throughput, "kgo.ProducerLinger", "linger.ms",
			"Linger longer, and use Produce rather than a ProduceSync for each record, which never lingers.")},
		{client: noCompression, Advice: advise("no_compression", throughput, "kgo.ProducerBatchCompression", "compression.type",
			"Compress with lz4 or zstd, unless the records are compressed already.")},
		{client: smallFetches, Advice: advise("small_fetch_limit", throughput, "kgo.FetchMaxPartitionBytes", "max.partition.fetch.bytes",
			"Raise it towards the default of 1 MiB, unless it is low to keep a poll's work short.")},
		{client: tinyFetches, Advice: advise("tiny_fetches", throughput, "kgo.FetchMinBytes", "fetch.min.bytes",
			"Let the broker gather some tens of KiB, and bound the delay with kgo.FetchMaxWait.")},

		{client: longLinger, Advice: advise("long_linger", latency, "kgo.ProducerLinger", "linger.ms",
			"Lower it to the default of 10 ms, or to 0.")},
		{client: gatheringFetches, Advice: advise("gathering_fetches", latency, "kgo.FetchMinBytes", "fetch.min.bytes",
			"Set it to 1, the default, or lower kgo.FetchMaxWait.")},
	}
}

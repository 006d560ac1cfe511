// Package advice says which settings are worth changing. It does no I/O and keeps no
// state: a client's options, its observed use and the user's goals go in, and advice comes out.
package advice

import (
	"slices"
	"strings"

	"example.com/kmon/internal/bridge/usage"
	"example.com/kmon/kmon/health"
)

// TopicSettings are a topic's settings as a cluster view read them. One that it could not read is nil.
type TopicSettings struct {
	ReplicationFactor *int
	MinISR            *int
	UncleanElection   *bool
}

// A Rule defines one kind of advice. Exactly one of its two checks is set. A check
// returns its evidence as a sentence, or "" if the advice does not apply.
type Rule struct {
	health.Advice
	client func(*usage.Client) string                             // called once for the client
	topic  func(*usage.Client, usage.Topic, TopicSettings) string // called for each topic that it uses
	// fit, if set, rewrites the advice for a client that already has some of what it recommends.
	fit func(*usage.Client, *health.Advice)
}

// For returns the advice for one client that serves any of the goals. With no goals,
// it returns all of the client's advice. topics has a topic's settings on each cluster that has it.
func For(c *usage.Client, topics map[string][]TopicSettings, goals []health.Goal) []health.Advice {
	var all []health.Advice
	for _, rule := range Catalogue() {
		if !rule.serves(goals) {
			continue
		}
		if rule.client != nil {
			if evidence := rule.client(c); evidence != "" {
				all = append(all, rule.adviceFor(c, "", evidence))
			}
			continue
		}
		for _, t := range c.Topics {
			if evidence := rule.checkOnEachCluster(c, t, topics[t.Name]); evidence != "" {
				all = append(all, rule.adviceFor(c, t.Name, evidence))
			}
		}
	}
	return all
}

// checkOnEachCluster returns evidence only if the advice applies on all of the clusters,
// since it is not known which of them the client uses.
func (r Rule) checkOnEachCluster(c *usage.Client, t usage.Topic, clusters []TopicSettings) string {
	if len(clusters) == 0 {
		return r.topic(c, t, TopicSettings{})
	}
	var distinct []string
	for _, settings := range clusters {
		evidence := r.topic(c, t, settings)
		if evidence == "" {
			return ""
		}
		if !slices.Contains(distinct, evidence) {
			distinct = append(distinct, evidence)
		}
	}
	if len(distinct) == 1 {
		return distinct[0]
	}
	return "On one cluster: " + strings.Join(distinct, " On another: ")
}

func (r Rule) serves(goals []health.Goal) bool {
	if len(goals) == 0 {
		return true
	}
	return slices.ContainsFunc(goals, func(g health.Goal) bool { return slices.Contains(r.Goals, g) })
}

func (r Rule) adviceFor(c *usage.Client, topic, evidence string) health.Advice {
	a := r.Advice
	a.Goals = slices.Clone(a.Goals) // several rules share one list
	a.Client = c.Name
	a.Topic = topic
	a.Evidence = evidence
	if r.fit != nil {
		r.fit(c, &a)
	}
	return a
}

// Catalogue returns every rule. Those that prevent harm come first.
func Catalogue() []Rule {
	type goals = []health.Goal
	var (
		every      = goals{health.Throughput, health.Latency, health.Durability, health.Availability}
		throughput = goals{health.Throughput}
		latency    = goals{health.Latency}
		durability = goals{health.Durability}
	)
	// internal/compat finds the codes in the source, as the first argument of this function.
	advise := func(code string, serves goals, option, kafkaName, change string) health.Advice {
		return health.Advice{Code: code, Goals: serves, Option: option, KafkaName: kafkaName, Change: change}
	}
	return []Rule{
		{client: slowHeartbeat, Advice: advise("slow_heartbeat", every, "kgo.HeartbeatInterval", "heartbeat.interval.ms",
			"Set the heartbeat interval to at most a third of the session timeout, so that one lost heartbeat does not get the member evicted.")},
		{client: longPollWork, Advice: advise("long_poll_work", every, "kgo.RebalanceTimeout", "max.poll.interval.ms",
			"Poll fewer records at a time with PollRecords, or raise the rebalance timeout. "+
				"A member that does not rejoin in time is evicted, and its uncommitted records are processed again.")},
		{topic: largeRecords, Advice: advise("large_records", every, "kgo.ProducerBatchMaxBytes", "max.request.size",
			"Make the records smaller, or raise the producer's batch limit together with the topic's max.message.bytes.")},
		{client: pinnedVersions, Advice: advise("pinned_versions", every, "kgo.MaxVersions", "none; the Java client always negotiates",
			"Remove kgo.MaxVersions. Older request versions recover more slowly from a change of leader, and cannot detect log truncation.")},

		{client: weakAcks, Advice: advise("weak_acks", durability, "kgo.RequiredAcks", "acks",
			"Use kgo.AllISRAcks(), which is the default. Otherwise records that were reported as written can be lost when a leader fails.")},
		{client: noIdempotence, Advice: advise("no_idempotence", durability, "kgo.DisableIdempotentWrite", "enable.idempotence",
			"Remove kgo.DisableIdempotentWrite. Without idempotence, a retry can duplicate and reorder records.")},
		{client: skippingReset, fit: fitSkippingReset, Advice: advise("skipping_reset", durability, "kgo.ConsumeResetOffset", "auto.offset.reset",
			"Remove kgo.ConsumeResetOffset, or set it to kgo.NoResetOffset().AtStart() to get an error instead of skipping.")},
		{client: greedyCommits, Advice: advise("greedy_commits", durability, "kgo.GreedyAutoCommit", "enable.auto.commit",
			"Use kgo.AutoCommitMarks() instead, and mark each record once it has been processed.")},
		{topic: fewReplicas, Advice: advise("few_replicas", goals{health.Durability, health.Availability}, "", "replication.factor",
			"Reassign the topic's partitions so that each has three replicas.")},
		{topic: lowMinISR, Advice: advise("low_min_isr", durability, "", "min.insync.replicas",
			"Set min.insync.replicas to 2. Otherwise a write with acks=all can succeed when only the leader has it.")},
		{topic: highMinISR, Advice: advise("high_min_isr", goals{health.Availability}, "", "min.insync.replicas",
			"Keep min.insync.replicas below the replication factor. Otherwise writes with acks=all fail whenever a replica's broker restarts.")},
		{topic: uncleanElection, Advice: advise("unclean_election", durability, "", "unclean.leader.election.enable",
			"Set unclean.leader.election.enable to false. Otherwise a replica that is behind can become the leader and lose acknowledged records.")},

		{client: tinyBatches, fit: fitTinyBatches, Advice: advise("tiny_batches", throughput, "kgo.ProducerLinger", "linger.ms",
			"Raise the linger so that batches fill. If each record has a ProduceSync of its own, use Produce instead, because ProduceSync never lingers.")},
		{client: noCompression, Advice: advise("no_compression", throughput, "kgo.ProducerBatchCompression", "compression.type",
			"Compress batches with lz4 or zstd, unless the records are already compressed.")},
		{client: smallFetches, Advice: advise("small_fetch_limit", throughput, "kgo.FetchMaxPartitionBytes", "max.partition.fetch.bytes",
			"Raise the limit towards its default of 1 MiB, unless you lowered it on purpose to keep the work of each poll short.")},
		{client: tinyFetches, Advice: advise("tiny_fetches", throughput, "kgo.FetchMinBytes", "fetch.min.bytes",
			"Raise kgo.FetchMinBytes to some tens of KiB. A record then waits at the broker for at most kgo.FetchMaxWait.")},

		{client: longLinger, Advice: advise("long_linger", latency, "kgo.ProducerLinger", "linger.ms",
			"Lower the linger to its default of 10 ms, or to 0.")},
		{client: gatheringFetches, Advice: advise("gathering_fetches", latency, "kgo.FetchMinBytes", "fetch.min.bytes",
			"Set kgo.FetchMinBytes to its default of 1, or lower kgo.FetchMaxWait.")},
	}
}

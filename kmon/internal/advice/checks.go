package advice

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/kmon/internal/bridge/usage"
)

// franz-go's defaults.
const (
	defaultLinger         = 10 * time.Millisecond
	defaultPartitionBytes = 1 << 20
)

// Batches or fetch responses are worth advice when they are both frequent and tiny.
const (
	highRate    = 500  // a second
	tinyBytes   = 1024 // the mean size that they stay under
	tinyRecords = 4    // the mean number of records that they stay under
	// minSample is how many it takes to tell steady traffic from a passing burst.
	minSample = 2000
)

// minFetches is how many fetch responses it takes to say that most of them are full.
const minFetches = 10

func slowHeartbeat(c *usage.Client) string {
	// Under KIP-848 the broker sets both the interval and the timeout.
	isClassicMember := c.Group != "" && !c.ServerSide
	if !isClassicMember || !c.Knows("HeartbeatInterval", "SessionTimeout") {
		return ""
	}
	if c.HeartbeatInterval <= c.SessionTimeout/3 {
		return ""
	}
	return fmt.Sprintf("The heartbeat interval is %v, and the session timeout is %v.", c.HeartbeatInterval, c.SessionTimeout)
}

func longPollWork(c *usage.Client) string {
	if c.Group == "" || !c.Knows("RebalanceTimeout") {
		return ""
	}
	if c.LongestWork <= c.RebalanceTimeout/2 {
		return ""
	}
	return fmt.Sprintf("Processing the records of one poll took %v, and the rebalance timeout is %v.",
		c.LongestWork.Round(time.Second), c.RebalanceTimeout)
}

func largeRecords(c *usage.Client, t usage.Topic, _ TopicSettings) string {
	if t.TooLarge {
		return "Records have been refused because they were too large."
	}
	nearLimit := int64(c.MaxBatchBytes) * 8 / 10
	if t.LargestRecord <= nearLimit {
		return ""
	}
	return fmt.Sprintf("One record took %d bytes, and a batch may take at most %d.", t.LargestRecord, c.MaxBatchBytes)
}

// pinnedVersions compares each limit with the newest version that both the broker and
// franz-go support. A broker that is newer than franz-go is not the option's doing.
func pinnedVersions(c *usage.Client) string {
	if c.MaxVersions == nil {
		return ""
	}
	unpinned := kversion.Stable()
	for _, key := range []kmsg.Key{kmsg.Produce, kmsg.Fetch, kmsg.Metadata} {
		pinned, _ := c.MaxVersions.LookupMaxKeyVersion(int16(key))
		franzGo, _ := unpinned.LookupMaxKeyVersion(int16(key))
		broker, brokerIsKnown := c.BrokerVersions[key]
		if brokerIsKnown && pinned >= 0 && pinned < min(broker, franzGo) {
			return fmt.Sprintf("%s requests are limited to version %d, and the broker supports version %d.", key.Name(), pinned, broker)
		}
	}
	return ""
}

func weakAcks(c *usage.Client) string {
	switch c.Acks {
	case kgo.NoAck():
		return "The producer does not wait for any acknowledgement (acks=0)."
	case kgo.LeaderAck():
		return "The producer waits only for the leader's acknowledgement (acks=1)."
	}
	return ""
}

func noIdempotence(c *usage.Client) string {
	if !c.NotIdempotent {
		return ""
	}
	return "Idempotent writes are turned off."
}

func isAtEnd(offset kgo.Offset) bool { return offset.EpochOffset().Offset == -1 }

// resetsToEnd is false under kgo.NoResetOffset(), which is at the end too but never resets.
func resetsToEnd(c *usage.Client) bool {
	// franz-go hides that flag. AtCommitted sets it, and AtStart undoes all else that AtCommitted does.
	neverResets := c.ResetOffset.AtStart() == c.ResetOffset.AtCommitted().AtStart()
	return isAtEnd(c.ResetOffset) && !neverResets
}

func skippingReset(c *usage.Client) string {
	if resetsToEnd(c) {
		return "When its offset is lost or out of range, the consumer skips to the end of the partition."
	}
	if c.Group != "" && isAtEnd(c.StartOffset) {
		return "Where there is no committed offset the member starts at the end, so it misses the first records of a new partition."
	}
	return ""
}

func greedyCommits(c *usage.Client) string {
	if !c.GreedyCommits {
		return ""
	}
	return "Offsets can be committed as soon as their records are polled, before the records have been processed."
}

func fewReplicas(_ *usage.Client, _ usage.Topic, s TopicSettings) string {
	if s.ReplicationFactor == nil || *s.ReplicationFactor >= 3 {
		return ""
	}
	return fmt.Sprintf("The topic's replication factor is %d.", *s.ReplicationFactor)
}

func (s TopicSettings) knowsReplication() bool { return s.MinISR != nil && s.ReplicationFactor != nil }

func lowMinISR(_ *usage.Client, t usage.Topic, s TopicSettings) string {
	if !t.Produced || !s.knowsReplication() {
		return ""
	}
	if *s.MinISR >= 2 || *s.ReplicationFactor < 3 {
		return ""
	}
	return "The topic accepts writes with only one replica in sync."
}

func highMinISR(_ *usage.Client, t usage.Topic, s TopicSettings) string {
	if !t.Produced || !s.knowsReplication() {
		return ""
	}
	if *s.MinISR <= 1 || *s.MinISR < *s.ReplicationFactor {
		return ""
	}
	return "The topic accepts writes only while all of its replicas are in sync."
}

func uncleanElection(_ *usage.Client, _ usage.Topic, s TopicSettings) string {
	if s.UncleanElection == nil || !*s.UncleanElection {
		return ""
	}
	return "The topic allows unclean leader elections."
}

func isFrequentAndTiny(t *usage.Traffic) bool {
	isFrequent := t.Count >= minSample && t.PerSecond() >= highRate
	isTiny := t.Bytes < tinyBytes*t.Count && t.Records < tinyRecords*t.Count
	return isFrequent && isTiny
}

func tinyBatches(c *usage.Client) string {
	t := &c.Produced
	if !isFrequentAndTiny(t) || !c.Knows("ProducerLinger") {
		return ""
	}
	return fmt.Sprintf("The producer sends %.0f batches a second, which average %.1f records and %d bytes. Its linger is %v.",
		t.PerSecond(), float64(t.Records)/float64(t.Count), t.Bytes/t.Count, c.Linger)
}

func noCompression(c *usage.Client) string {
	if !c.Uncompressed {
		return ""
	}
	return "The producer does not compress its batches."
}

func smallFetches(c *usage.Client) string {
	mostAreFull := c.Fetched.Count >= minFetches && c.FullFetches > c.Fetched.Count/2
	if c.MaxPartitionBytes >= defaultPartitionBytes || !mostAreFull {
		return ""
	}
	return fmt.Sprintf("%d of %d fetches reached the limit of %d bytes for a partition.", c.FullFetches, c.Fetched.Count, c.MaxPartitionBytes)
}

func tinyFetches(c *usage.Client) string {
	t := &c.Fetched
	if !isFrequentAndTiny(t) || !c.Knows("FetchMinBytes", "FetchMaxPartitionBytes") {
		return ""
	}
	// A fetch that is tiny because it reached the partition limit would not grow by waiting.
	mostHaveRoom := c.FullFetches < t.Count/2
	if c.FetchMinBytes >= tinyBytes || !mostHaveRoom {
		return ""
	}
	return fmt.Sprintf("The consumer makes %.0f fetches a second, which average %d bytes.", t.PerSecond(), t.Bytes/t.Count)
}

func longLinger(c *usage.Client) string {
	if !c.Knows("ProducerLinger") || c.Linger <= defaultLinger {
		return ""
	}
	return fmt.Sprintf("A record may wait %v for its batch to fill.", c.Linger)
}

func gatheringFetches(c *usage.Client) string {
	if !c.Knows("FetchMaxWait") || c.FetchMinBytes <= 1 {
		return ""
	}
	// A wait no longer than the producer's default linger is not worth mentioning.
	if c.FetchMaxWait <= defaultLinger {
		return ""
	}
	return fmt.Sprintf("A record may wait %v at the broker, until there are %d bytes to fetch.", c.FetchMaxWait, c.FetchMinBytes)
}

package advice

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/kmon/internal/bridge/usage"
)

const (
	defaultLinger         = 10 * time.Millisecond
	defaultPartitionBytes = 1 << 20

	// Requests are a cost worth a word above highRate a second, and with less than
	// tiny bytes in each. Fewer than enough of them may be a passing burst.
	highRate = 500
	tiny     = 1024
	enough   = 2000
)

// when returns the evidence if holds is true.
func when(holds bool, evidence string) string {
	if holds {
		return evidence
	}
	return ""
}

func slowHeartbeat(c *usage.Client) string {
	return when(c.Group != "" && !c.ServerSide && c.Knows("HeartbeatInterval", "SessionTimeout") && c.HeartbeatInterval > c.SessionTimeout/3,
		fmt.Sprintf("Heartbeats are %v apart, in a session of %v.", c.HeartbeatInterval, c.SessionTimeout))
}

func longPollWork(c *usage.Client) string {
	return when(c.Group != "" && c.Knows("RebalanceTimeout") && c.LongestWork > c.RebalanceTimeout/2,
		fmt.Sprintf("One poll's work took %v, and a rebalance waits %v.", c.LongestWork.Round(time.Second), c.RebalanceTimeout))
}

func largeRecords(c *usage.Client, t usage.Topic, _ TopicSettings) string {
	if t.TooLarge {
		return "Records have been refused as too large."
	}
	return when(t.LargestRecord > int64(c.MaxBatchBytes)*8/10,
		fmt.Sprintf("A record took %d bytes, and the limit is %d.", t.LargestRecord, c.MaxBatchBytes))
}

// pinnedVersions does not count a broker that is newer than franz-go itself.
func pinnedVersions(c *usage.Client) string {
	if c.MaxVersions == nil {
		return ""
	}
	unpinned := kversion.Stable()
	for _, key := range []kmsg.Key{kmsg.Produce, kmsg.Fetch, kmsg.Metadata} {
		pinned, _ := c.MaxVersions.LookupMaxKeyVersion(int16(key))
		known, _ := unpinned.LookupMaxKeyVersion(int16(key))
		if offered, asked := c.BrokerVersions[key]; asked && pinned >= 0 && pinned < min(offered, known) {
			return fmt.Sprintf("%s is held at version %d, and the broker takes %d.", key.Name(), pinned, offered)
		}
	}
	return ""
}

func weakAcks(c *usage.Client) string {
	if c.Acks == kgo.NoAck() {
		return "No acknowledgement is awaited."
	}
	return when(c.Acks == kgo.LeaderAck(), "Only the leader's acknowledgement is awaited.")
}

func noIdempotence(c *usage.Client) string {
	return when(c.NotIdempotent, "Idempotent writes are off.")
}

func skippingReset(c *usage.Client) string {
	const end = -1
	if c.ResetOffset.EpochOffset().Offset == end {
		return "When its offset is lost or out of range, the consumer jumps to the end."
	}
	return when(c.Group != "" && c.StartOffset.EpochOffset().Offset == end,
		"With no commit the member starts at the end, so it misses the first records of a new partition.")
}

func greedyCommits(c *usage.Client) string {
	return when(c.GreedyCommits, "Records are committed when they are polled, before they are handled.")
}

func fewReplicas(_ *usage.Client, _ usage.Topic, s TopicSettings) string {
	if s.ReplicationFactor == nil {
		return ""
	}
	return when(*s.ReplicationFactor < 3, fmt.Sprintf("The replication factor is %d.", *s.ReplicationFactor))
}

func lowMinISR(_ *usage.Client, t usage.Topic, s TopicSettings) string {
	return when(t.Produced && s.MinISR != nil && *s.MinISR < 2 && s.ReplicationFactor != nil && *s.ReplicationFactor >= 3,
		"One in-sync replica is enough for a write.")
}

func highMinISR(_ *usage.Client, t usage.Topic, s TopicSettings) string {
	return when(t.Produced && s.MinISR != nil && s.ReplicationFactor != nil && *s.MinISR > 1 && *s.MinISR >= *s.ReplicationFactor,
		"Every replica must be in sync for a write.")
}

func uncleanElection(_ *usage.Client, _ usage.Topic, s TopicSettings) string {
	return when(s.UncleanElection != nil && *s.UncleanElection, "Unclean leader election is on.")
}

func chatty(t *usage.Traffic) bool {
	return t.Count >= enough && t.PerSecond() >= highRate && t.Bytes < tiny*t.Count && t.Records < 4*t.Count
}

func tinyBatches(c *usage.Client) string {
	if t := &c.Produced; chatty(t) && c.Knows("ProducerLinger") {
		return fmt.Sprintf("%.0f batches a second hold %.1f records and %d bytes each, with a linger of %v.",
			t.PerSecond(), float64(t.Records)/float64(t.Count), t.Bytes/t.Count, c.Linger)
	}
	return ""
}

func noCompression(c *usage.Client) string {
	return when(c.Uncompressed, "Batches are not compressed.")
}

func smallFetches(c *usage.Client) string {
	return when(c.MaxPartitionBytes < defaultPartitionBytes && c.Fetched.Count >= 10 && c.FullFetches > c.Fetched.Count/2,
		fmt.Sprintf("%d of %d fetches reached the limit of %d bytes a partition.", c.FullFetches, c.Fetched.Count, c.MaxPartitionBytes))
}

func tinyFetches(c *usage.Client) string {
	if t := &c.Fetched; chatty(t) && c.Knows("FetchMinBytes", "FetchMaxPartitionBytes") && c.FetchMinBytes < tiny && c.FullFetches < t.Count/2 {
		return fmt.Sprintf("%.0f fetches a second bring %d bytes each.", t.PerSecond(), t.Bytes/t.Count)
	}
	return ""
}

func longLinger(c *usage.Client) string {
	return when(c.Knows("ProducerLinger") && c.Linger > defaultLinger, fmt.Sprintf("A record may wait %v for its batch to fill.", c.Linger))
}

func gatheringFetches(c *usage.Client) string {
	return when(c.Knows("FetchMaxWait") && c.FetchMinBytes > 1 && c.FetchMaxWait > defaultLinger,
		fmt.Sprintf("A record may wait %v at the broker for %d bytes to gather.", c.FetchMaxWait, c.FetchMinBytes))
}

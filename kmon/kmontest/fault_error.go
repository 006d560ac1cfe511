package kmontest

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// FailPartition responds with err to produces to a partition and to fetches from it.
// Other partitions in the same requests are served. If keys are given, it fails the
// partition in those requests instead. For example, kmsg.Produce alone leaves
// consumers unaffected.
func (c *Cluster) FailPartition(topic string, partition int32, err *kerr.Error, keys ...kmsg.Key) *Fault {
	c.reporter.Helper()
	c.must("FailPartition", c.checkPartition(topic, partition), checkKafkaError(err), checkKeys(keys...))
	return c.respondWith(kfake.Fault{Keys: orDataKeys(keys), Topic: topic, Partitions: []int32{partition}, Err: err})
}

// FailHeartbeats responds with err to the heartbeats of a classic, KIP-848 or share
// group. Members of the last two kinds also join and leave by heartbeat, so joining
// and leaving fail as well. The group need not exist yet.
func (c *Cluster) FailHeartbeats(group string, err *kerr.Error) *Fault {
	c.reporter.Helper()
	c.must("FailHeartbeats", c.checkOpen(), checkNamed("group", group), checkKafkaError(err))
	keys := []kmsg.Key{kmsg.Heartbeat, kmsg.ConsumerGroupHeartbeat, kmsg.ShareGroupHeartbeat}
	return c.respondWith(kfake.Fault{Keys: keys, Group: group, Err: err})
}

// FailCommits responds with err to a group's offset commits, including transactional
// ones. The group need not exist yet.
func (c *Cluster) FailCommits(group string, err *kerr.Error) *Fault {
	c.reporter.Helper()
	c.must("FailCommits", c.checkOpen(), checkNamed("group", group), checkKafkaError(err))
	keys := []kmsg.Key{kmsg.OffsetCommit, kmsg.TxnOffsetCommit}
	return c.respondWith(kfake.Fault{Keys: keys, Group: group, Err: err})
}

// FailRequests responds with err to every request of one kind. The error is set on each
// topic, partition or group that the request names, or else on the response as a whole.
func (c *Cluster) FailRequests(key kmsg.Key, err *kerr.Error) *Fault {
	c.reporter.Helper()
	c.must("FailRequests", c.checkOpen(), checkKeys(key), checkKafkaError(err))
	return c.respondWith(kfake.Fault{Keys: []kmsg.Key{key}, Err: err})
}

func (c *Cluster) respondWith(fault kfake.Fault) *Fault {
	fault.Count = -1 // until removed
	fault.When = func(req kmsg.Request) bool {
		if fromUpstream(req) {
			return false
		}
		if c.virtual {
			c.connFaults.failures.Add(1)
		}
		return true
	}
	handle := c.kfake.Fault(fault)
	return c.newFault(handle.Hits, func() error {
		handle.Remove()
		return nil
	})
}

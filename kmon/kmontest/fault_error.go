package kmontest

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// FailPartition answers produces to a partition, and fetches from it, with err.
// Other partitions in the same requests are served. Given keys, it fails the
// partition in those requests instead: kmsg.Produce alone leaves consumers be.
func (c *Cluster) FailPartition(topic string, partition int32, err *kerr.Error, keys ...kmsg.Key) *Fault {
	c.reporter.Helper()
	c.must("FailPartition", c.checkPartition(topic, partition), checkKafkaError(err), checkKeys(keys...))
	return c.answerWith(kfake.Fault{Keys: orDataKeys(keys), Topic: topic, Partitions: []int32{partition}, Err: err})
}

// FailHeartbeats answers the heartbeats of a classic, KIP-848 or share group
// with err. The last two kinds also join and leave by heartbeat, so those fail
// as well. The group need not exist yet.
func (c *Cluster) FailHeartbeats(group string, err *kerr.Error) *Fault {
	c.reporter.Helper()
	c.must("FailHeartbeats", c.checkOpen(), checkNamed("group", group), checkKafkaError(err))
	keys := []kmsg.Key{kmsg.Heartbeat, kmsg.ConsumerGroupHeartbeat, kmsg.ShareGroupHeartbeat}
	return c.answerWith(kfake.Fault{Keys: keys, Group: group, Err: err})
}

// FailCommits answers a group's offset commits, transactional ones too, with
// err. The group need not exist yet.
func (c *Cluster) FailCommits(group string, err *kerr.Error) *Fault {
	c.reporter.Helper()
	c.must("FailCommits", c.checkOpen(), checkNamed("group", group), checkKafkaError(err))
	keys := []kmsg.Key{kmsg.OffsetCommit, kmsg.TxnOffsetCommit}
	return c.answerWith(kfake.Fault{Keys: keys, Group: group, Err: err})
}

// FailRequests answers every request of one kind with err: on each topic,
// partition or group that it names, or else as a whole.
func (c *Cluster) FailRequests(key kmsg.Key, err *kerr.Error) *Fault {
	c.reporter.Helper()
	c.must("FailRequests", c.checkOpen(), checkKeys(key), checkKafkaError(err))
	return c.answerWith(kfake.Fault{Keys: []kmsg.Key{key}, Err: err})
}

func (c *Cluster) answerWith(fault kfake.Fault) *Fault {
	fault.Count = -1 // until removed
	if c.virtual {
		fault.When = func(kmsg.Request) bool {
			c.rules.failures.Add(1)
			return true
		}
	}
	handle := c.kfake.Fault(fault)
	return c.newFault(handle.Hits, func() error {
		handle.Remove()
		return nil
	})
}

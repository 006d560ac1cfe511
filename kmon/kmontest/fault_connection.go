package kmontest

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// AllBrokers stands for every broker wherever a fault takes a broker's ID.
// It is not -1, which kfake returns for a leader that it cannot find.
const AllBrokers int32 = math.MinInt32

// longestDelay is the most that fits in a Kafka field of 32 bits of milliseconds.
const longestDelay = math.MaxInt32 * time.Millisecond

// SilenceBroker makes a broker accept connections and read requests, but neither
// act on them nor respond. If keys are given, only those kinds of request are held,
// along with any that follow them on the same connection.
//
// After Undo the broker serves the requests whose clients are still waiting,
// as a frozen process would when it resumes.
func (c *Cluster) SilenceBroker(id int32, keys ...kmsg.Key) *Fault {
	c.reporter.Helper()
	c.must("SilenceBroker", c.checkBrokers(id), checkKeys(keys...))
	return c.stage(&connFault{effect: silencing, brokers: selectBrokers(id), keys: slices.Clone(keys)})
}

// SlowBroker delays each of a broker's responses. A connection is served one
// request at a time, as on Kafka, so the delays of pipelined requests add up.
// Undo releases the responses that are being delayed.
func (c *Cluster) SlowBroker(id int32, delay time.Duration) *Fault {
	c.reporter.Helper()
	c.must("SlowBroker", c.checkBrokers(id), checkDuration(delay, time.Nanosecond, longestDelay))
	return c.stage(&connFault{effect: slowing, brokers: selectBrokers(id), duration: delay})
}

// Throttle sets throttle_time_ms to d, at least 1 ms, in a broker's otherwise real
// responses. By default it does so for Produce, Fetch and ShareFetch, as a byte-rate quota
// would. If keys are given, it does so for those requests instead. The broker itself does
// not wait: it leaves that to the client, and franz-go does wait.
func (c *Cluster) Throttle(id int32, d time.Duration, keys ...kmsg.Key) *Fault {
	c.reporter.Helper()
	c.must("Throttle", c.checkBrokers(id), checkDuration(d, time.Millisecond, longestDelay), checkKeys(keys...))
	return c.stage(&connFault{effect: throttling, brokers: selectBrokers(id), keys: orDataKeys(keys), duration: d})
}

// RefuseDials closes the brokers' connections and refuses new ones with
// ECONNREFUSED. With no IDs it applies to every broker. The brokers stay in the
// metadata and keep their partitions and groups.
//
// Hits counts the connections closed, and the refused dials of clients that use
// [Cluster.ClientOptions]. In real time the broker's port is free until Undo.
func (c *Cluster) RefuseDials(ids ...int32) *Fault {
	c.reporter.Helper()
	c.must("RefuseDials", c.checkBrokers(ids...))
	refusal := &connFault{effect: refusing, brokers: selectBrokers(ids...)}
	c.connFaults.add(refusal)
	brokers := slices.DeleteFunc(c.allBrokers(), func(b *broker) bool {
		return !refusal.matches(b.id, requestHeader{})
	})
	for _, b := range brokers {
		dropped := b.refuse()
		refusal.hits.Add(int64(dropped))
	}
	return c.newFault(refusal.hitCount, func() (err error) {
		defer c.connFaults.remove(refusal)
		for _, b := range brokers {
			err = errors.Join(err, b.endRefusal())
		}
		return err
	})
}

// KillMember cuts off the client that has this kgo.ClientID, as if its process
// had died. Its connections are closed, and each new one is dropped at its first
// request. It cannot leave its group, so the coordinator evicts it when its session
// times out. The client must have connected already. Give it an ID of its own,
// because every client with that ID is cut off.
//
// Hits counts the connections closed. After Undo the client can rejoin.
func (c *Cluster) KillMember(clientID string) *Fault {
	c.reporter.Helper()
	c.must("KillMember", checkNamed("client ID", clientID), c.checkConnected(clientID))
	kill := &connFault{effect: killing, clientID: clientID}
	fault := c.stage(kill)
	for _, conn := range c.openConns() {
		if conn.client() == clientID {
			kill.hits.Add(1)
			conn.Close()
		}
	}
	return fault
}

func (c *Cluster) checkConnected(clientID string) error {
	var connected []string
	for _, conn := range c.openConns() {
		connected = append(connected, conn.client())
	}
	if slices.Contains(connected, clientID) {
		return nil
	}
	slices.Sort(connected)
	return fmt.Errorf("no client with ID %q is connected, only %q", clientID, slices.Compact(connected))
}

func (c *Cluster) openConns() []*brokerConn {
	var conns []*brokerConn
	for _, b := range c.allBrokers() {
		conns = append(conns, b.openConns()...)
	}
	return conns
}

func (c *Cluster) stage(f *connFault) *Fault {
	c.connFaults.add(f)
	return c.newFault(f.hitCount, func() error {
		c.connFaults.remove(f)
		return nil
	})
}

// selectBrokers returns ids as a connFault holds them, where an empty list means all brokers.
func selectBrokers(ids ...int32) []int32 {
	if slices.Contains(ids, AllBrokers) {
		return nil
	}
	return slices.Clone(ids)
}

// orDataKeys returns keys or, if there are none, the requests that carry records.
func orDataKeys(keys []kmsg.Key) []kmsg.Key {
	if len(keys) == 0 {
		return []kmsg.Key{kmsg.Produce, kmsg.Fetch, kmsg.ShareFetch}
	}
	return slices.Clone(keys)
}

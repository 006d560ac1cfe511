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

// longestDelay is the most that Kafka's 32 bits of milliseconds can say.
const longestDelay = math.MaxInt32 * time.Millisecond

// SilenceBroker makes a broker accept connections and read requests, but
// neither act on them nor answer. Given keys, only those requests go
// unanswered, along with any behind them on the same connection.
//
// After Undo the broker serves the requests whose clients are still waiting,
// as a frozen process would.
func (c *Cluster) SilenceBroker(id int32, keys ...kmsg.Key) *Fault {
	c.reporter.Helper()
	c.must("SilenceBroker", c.checkBrokers(id), checkKeys(keys...))
	return c.impose(&rule{effect: silencing, brokers: selected(id), keys: slices.Clone(keys)})
}

// SlowBroker delays each of a broker's answers. A connection is served one
// request at a time, as on Kafka, so the delays of pipelined requests add up.
// Undo releases the answers being delayed.
func (c *Cluster) SlowBroker(id int32, delay time.Duration) *Fault {
	c.reporter.Helper()
	c.must("SlowBroker", c.checkBrokers(id), checkDuration(delay, time.Nanosecond, longestDelay))
	return c.impose(&rule{effect: slowing, brokers: selected(id), duration: delay})
}

// Throttle sets the throttle time in a broker's otherwise real answers: to
// produces and fetches, as a byte-rate quota would, or to the given requests.
// It is left to the client to wait, which franz-go does.
func (c *Cluster) Throttle(id int32, d time.Duration, keys ...kmsg.Key) *Fault {
	c.reporter.Helper()
	c.must("Throttle", c.checkBrokers(id), checkDuration(d, time.Millisecond, longestDelay), checkKeys(keys...))
	return c.impose(&rule{effect: throttling, brokers: selected(id), keys: orDataKeys(keys), duration: d})
}

// RefuseDials closes the brokers' connections and refuses new ones with
// ECONNREFUSED. No IDs means every broker. The brokers stay in the metadata and
// keep their partitions and groups.
//
// Hits counts the connections closed, and the refused dials of clients that use
// [Cluster.ClientOptions]. In real time the port is given up until Undo.
func (c *Cluster) RefuseDials(ids ...int32) *Fault {
	c.reporter.Helper()
	c.must("RefuseDials", c.checkBrokers(ids...))
	refusal := &rule{effect: refusing, brokers: selected(ids...)}
	c.rules.add(refusal)
	brokers := slices.DeleteFunc(c.allBrokers(), func(b *broker) bool {
		return !refusal.matches(b.id, requestHeader{})
	})
	for _, b := range brokers {
		refusal.hits.Add(int64(b.refuse()))
	}
	return c.newFault(refusal.hitCount, func() (err error) {
		defer c.rules.lift(refusal)
		for _, b := range brokers {
			err = errors.Join(err, b.admit())
		}
		return err
	})
}

// KillMember cuts off the client that has this kgo.ClientID, as if its process
// had died. Its connections are closed, and each new one is dropped at its first
// request. It cannot leave its group, so the coordinator finds out by session
// timeout. The client must have connected, and needs an ID of its own: all that
// share it are cut off.
//
// Hits counts the connections closed. After Undo the client can rejoin.
func (c *Cluster) KillMember(clientID string) *Fault {
	c.reporter.Helper()
	c.must("KillMember", checkNamed("client ID", clientID), c.checkConnected(clientID))
	kill := &rule{effect: killing, clientID: clientID}
	fault := c.impose(kill)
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

func (c *Cluster) impose(r *rule) *Fault {
	c.rules.add(r)
	return c.newFault(r.hitCount, func() error {
		c.rules.lift(r)
		return nil
	})
}

// selected returns ids in a rule's terms, where none means all.
func selected(ids ...int32) []int32 {
	if slices.Contains(ids, AllBrokers) {
		return nil
	}
	return slices.Clone(ids)
}

// orDataKeys defaults to the requests that carry records.
func orDataKeys(keys []kmsg.Key) []kmsg.Key {
	if len(keys) == 0 {
		return []kmsg.Key{kmsg.Produce, kmsg.Fetch, kmsg.ShareFetch}
	}
	return slices.Clone(keys)
}

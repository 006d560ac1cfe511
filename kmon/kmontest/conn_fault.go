package kmontest

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// An effect is what a connFault does.
type effect int

const (
	silencing effect = iota
	slowing
	throttling
	refusing
	killing
	corrupting
)

// A connFault is a fault that acts on connections, which kfake's own faults cannot do.
// Only hits changes once it has been added.
type connFault struct {
	effect   effect
	brokers  []int32       // empty means all
	keys     []kmsg.Key    // empty means all
	clientID string        // empty means all
	duration time.Duration // the delay when slowing, and the throttle time when throttling
	batch    batchPlace    // the one to change when corrupting

	hits    atomic.Int64
	removed chan struct{} // closed when the fault is undone
}

func (f *connFault) matches(broker int32, req requestHeader) bool {
	onBroker := len(f.brokers) == 0 || slices.Contains(f.brokers, broker)
	onKey := len(f.keys) == 0 || slices.Contains(f.keys, req.key)
	onClient := f.clientID == "" || f.clientID == req.clientID
	return onBroker && onKey && onClient
}

func (f *connFault) hitCount() int { return int(f.hits.Load()) }

// connFaults holds the connection faults that are in force in a cluster.
type connFaults struct {
	// failures counts staged Kafka errors and runs of empty fetches, for the
	// retry limiters. It only rises.
	failures atomic.Int64
	loops    loopGuard

	mu     sync.Mutex   // guards active
	active []*connFault // oldest first
}

func (c *connFaults) add(f *connFault) {
	f.removed = make(chan struct{})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.active = append(c.active, f)
}

func (c *connFaults) remove(f *connFault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.active = slices.DeleteFunc(c.active, func(other *connFault) bool { return other == f })
	close(f.removed)
}

// find returns the newest fault that has this effect on req, or nil.
func (c *connFaults) find(effect effect, broker int32, req requestHeader) *connFault {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range slices.Backward(c.active) {
		if f.effect == effect && f.matches(broker, req) {
			return f
		}
	}
	return nil
}

// findAll returns every fault that has this effect on req.
func (c *connFaults) findAll(effect effect, broker int32, req requestHeader) []*connFault {
	c.mu.Lock()
	defer c.mu.Unlock()
	var found []*connFault
	for _, f := range c.active {
		if f.effect == effect && f.matches(broker, req) {
			found = append(found, f)
		}
	}
	return found
}

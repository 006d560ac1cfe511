package kmontest

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type effect int

const (
	silencing effect = iota
	slowing
	throttling
	refusing
	killing
)

// A rule is a fault that acts on connections, where kfake's own cannot.
type rule struct {
	effect   effect
	brokers  []int32    // none means all
	keys     []kmsg.Key // none means all
	clientID string     // empty means all
	duration time.Duration

	hits   atomic.Int64
	lifted chan struct{}
}

func (r *rule) matches(broker int32, req requestHeader) bool {
	return (len(r.brokers) == 0 || slices.Contains(r.brokers, broker)) &&
		(len(r.keys) == 0 || slices.Contains(r.keys, req.key)) &&
		(r.clientID == "" || r.clientID == req.clientID)
}

func (r *rule) hitCount() int { return int(r.hits.Load()) }

// A rulebook holds the rules in force in a cluster.
type rulebook struct {
	failures atomic.Int64 // staged Kafka errors and futile fetches, counted in virtual time for the brakes

	mu     sync.Mutex
	active []*rule
}

func (rb *rulebook) add(r *rule) {
	r.lifted = make(chan struct{})
	rb.mu.Lock()
	defer rb.mu.Unlock()
	rb.active = append(rb.active, r)
}

func (rb *rulebook) lift(r *rule) {
	rb.mu.Lock()
	defer rb.mu.Unlock()
	rb.active = slices.DeleteFunc(rb.active, func(other *rule) bool { return other == r })
	close(r.lifted)
}

// find returns the newest rule with this effect on req, or nil.
func (rb *rulebook) find(effect effect, broker int32, req requestHeader) *rule {
	rb.mu.Lock()
	defer rb.mu.Unlock()
	for _, r := range slices.Backward(rb.active) {
		if r.effect == effect && r.matches(broker, req) {
			return r
		}
	}
	return nil
}

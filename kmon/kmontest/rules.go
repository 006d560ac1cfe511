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

// rules are those in force in a cluster.
type rules struct {
	failures atomic.Int64 // staged Kafka errors, counted in virtual time for the brakes

	mu     sync.Mutex
	active []*rule
}

func (rs *rules) add(r *rule) {
	r.lifted = make(chan struct{})
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.active = append(rs.active, r)
}

func (rs *rules) lift(r *rule) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.active = slices.DeleteFunc(rs.active, func(other *rule) bool { return other == r })
	close(r.lifted)
}

// find returns the newest rule with this effect on req, or nil.
func (rs *rules) find(effect effect, broker int32, req requestHeader) *rule {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, r := range slices.Backward(rs.active) {
		if r.effect == effect && r.matches(broker, req) {
			return r
		}
	}
	return nil
}

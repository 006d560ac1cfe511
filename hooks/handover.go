package hooks

import (
	"slices"
	"time"

	"example.com/kmon/hooks/internal/producer"
)

// This file passes a transactional client's failures on to the client that replaces it.
// An application that builds a new client after each failed transaction would otherwise
// never have one that fails for as long as the grace period.

const (
	// maxHandovers is how many closed clients' failures a Tracker keeps. The oldest make room.
	maxHandovers = 256
	// handoverTTL is how long they wait for a successor.
	handoverTTL = time.Hour
)

// A role is what a transactional client has in common with its successor. That is the
// transactional ID or, since some applications make up a new one each time, the name.
type role struct {
	transactionalID string
	name            string // as the application chose it, without a suffix that makes it unique
	since           time.Time
}

// A handover is the failures of a client that has closed.
type handover struct {
	from     role
	failed   producer.FailedTransactions
	closedAt time.Time
}

// handovers are those that no client has taken yet, oldest first.
type handovers []handover

func (all *handovers) add(h handover) {
	if len(*all) == maxHandovers {
		*all = slices.Delete(*all, 0, 1)
	}
	*all = append(*all, h)
}

// take removes and returns the handover for a client that has just been built.
func (all *handovers) take(to role) (_ handover, found bool) {
	*all = slices.DeleteFunc(*all, func(h handover) bool { return to.since.Sub(h.closedAt) > handoverTTL })
	i := slices.IndexFunc(*all, func(h handover) bool { return h.from.transactionalID == to.transactionalID })
	if i < 0 {
		i = slices.IndexFunc(*all, func(h handover) bool { return h.from.name == to.name })
	}
	if i < 0 {
		return handover{}, false
	}
	h := (*all)[i]
	*all = slices.Delete(*all, i, i+1)
	return h, true
}

// takeOver is called inside OnNewClient with the Tracker's lock, before anything else can use the client.
func (c *client) takeOver(name string) {
	id := c.settings.TransactionalID
	if id == "" {
		return
	}
	c.role = role{transactionalID: id, name: name, since: time.Now()}
	if h, found := c.tracker.handovers.take(c.role); found {
		c.producer.Inherit(h.failed)
	}
}

// handOver is called without a lock, once the client has been removed from its Tracker.
func (c *client) handOver() {
	if c.role.transactionalID == "" {
		return
	}
	h := handover{from: c.role}
	c.update(func(now time.Time) {
		h.failed = c.producer.FailedTransactions(now)
		h.closedAt = now
	})
	if h.failed.Cause == "" {
		return
	}
	if successor := c.tracker.findSuccessorOrKeep(h); successor != nil {
		successor.update(func(time.Time) { successor.producer.Inherit(h.failed) })
	}
}

// findSuccessorOrKeep returns the successor if that was built before the client closed.
// Otherwise it keeps the handover for one that is built later, and returns nil.
func (t *Tracker) findSuccessorOrKeep(h handover) *client {
	t.mu.Lock()
	defer t.mu.Unlock()
	var namesake *client
	for c := range t.clients {
		if c.role.transactionalID == h.from.transactionalID {
			return c
		}
		// One that is older than the failures works beside the client, as in a pool.
		isNewer := c.role.since.After(h.from.since) && !c.role.since.Before(h.failed.First)
		if c.role.name == h.from.name && isNewer {
			namesake = c
		}
	}
	if namesake == nil {
		t.handovers.add(h)
	}
	return namesake
}

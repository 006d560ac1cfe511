package hooks

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/wire"
)

// learn takes a Metadata answer.
func (c *client) learn(a *wire.Answer) {
	c.requests.clusterSize = a.Brokers
	ts := &c.topics
	for i := range a.Topics {
		w := &a.Topics[i]
		if len(w.Name) == 0 && ts.byID[w.ID] == nil {
			continue
		}
		t := ts.resolve(w, a.At)
		if t == ts.rest {
			continue
		}
		t.describedAt = a.At
		if w.Err != 0 {
			t.errors.fail(causes.OfCode(w.Err), a.At, a.At, forever)
			continue
		}
		t.errors = streak{}
		if w.ID != t.id && w.ID != t.formerID && w.ID != (topicID{}) {
			ts.identify(t, w.ID)
		}
		ts.grow(t, len(w.Partitions), a.At)
		for j := range w.Partitions {
			if p := t.find(w.Partitions[j].Index); p != nil {
				c.setLeader(p, max(w.Partitions[j].Leader, wire.NoBroker), a.At)
			}
		}
	}
}

func (c *client) setLeader(p *partition, leader int32, now time.Time) {
	p.leader = leader
	if leader != wire.NoBroker {
		p.lastLeader = leader
		p.offlineSince = time.Time{}
		return
	}
	// The outage began when the leader died, not when the cluster noticed.
	if s := c.unreachable(p.lastLeader, now); s != nil {
		now = s.first
	}
	holdSince(&p.offlineSince, true, now)
}

// identify gives a topic its ID, or a new one if it has been recreated.
func (ts *topics) identify(t *topic, id topicID) {
	if t.id != (topicID{}) {
		for i := range t.partitions {
			t.partitions[i].in = nil
		}
	}
	delete(ts.byID, t.formerID)
	t.id, t.formerID = id, t.id
	ts.byID[id] = t
}

// obstacle returns what metadata and failed connections say is in the way of
// reaching a partition, or "". franz-go keeps asking for metadata that it needs
// and cannot use, so an old complaint is no longer in anything's way.
func (c *client) obstacle(t *topic, p *partition, now time.Time) (cause string, since time.Time) {
	switch described := now.Sub(t.describedAt) <= recent; {
	case t.errors.open() && described:
		return t.errors.cause, t.errors.first
	case p == nil:
	case !p.offlineSince.IsZero() && described:
		return kerr.LeaderNotAvailable.Message, p.offlineSince
	default:
		if s := c.unreachable(p.leader, now); s != nil {
			return s.cause, s.first
		}
	}
	return "", time.Time{}
}

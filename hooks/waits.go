package hooks

import (
	"iter"
	"time"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/wire"
)

// A wait is unacknowledged work whose place is known.
type wait struct {
	topic     string
	partition int32
	broker    int32
	cause     string
	since     time.Time
	graceFrom time.Time
}

// waits yields the partitions with a batch that was sent and not settled. If
// records are being left behind in the buffer, it also yields the places that
// they could not have been sent to, since those leave no trace on the wire.
func (c *client) waits(now time.Time) iter.Seq[wait] {
	s := &c.sender
	backlog := !s.backlogSince.IsZero() && !c.settings.ManualFlushing
	unsent := func(t *topic, index, broker int32, cause string, since time.Time) wait {
		if p := t.find(index); p != nil && p.out != nil {
			since = latest(since, p.out.ackedAt)
		}
		since = latest(since, s.backlogSince)
		return wait{t.name, index, broker, cause, since, since.Add(c.settings.Linger)}
	}
	return func(yield func(wait) bool) {
		for t := range c.topics.all() {
			if !t.produced {
				// franz-go keeps asking for a topic while records wait for it.
				if backlog && !c.subscribes(t) {
					if cause, since := c.unusable(t, now); cause != "" && !yield(unsent(t, noPartition, wire.NoBroker, cause, since)) {
						return
					}
				}
				continue
			}
			for i := range t.partitions {
				p := &t.partitions[i]
				index := int32(i)
				if s.waits(p.out) {
					if !yield(c.sentWait(t, index, now)) {
						return
					}
				} else if backlog {
					if cause, since := c.obstacle(t, p, now); cause != "" && !yield(unsent(t, index, p.lastLeader, cause, since)) {
						return
					}
				}
			}
		}
	}
}

// unusable returns why fresh metadata has no place for a topic's records, or "".
func (c *client) unusable(t *topic, now time.Time) (cause string, since time.Time) {
	if now.Sub(t.describedAt) > hindered {
		return "", time.Time{}
	}
	cause, since = c.obstacle(t, nil, now)
	for i := 0; cause == "" && i < len(t.partitions); i++ {
		if p := &t.partitions[i]; !p.offlineSince.IsZero() {
			cause, since = c.obstacle(t, p, now)
		}
	}
	return cause, since
}

func (c *client) sentWait(t *topic, index int32, now time.Time) wait {
	p := &t.partitions[index]
	out := p.out
	w := wait{t.name, index, out.broker, out.cause, out.since, out.since}

	b := c.requests.brokers[out.broker]
	if b != nil && b.produceFailedAt.After(latest(out.failedAt, out.since)) {
		w.cause = b.produceCause
	}
	if cause, _ := c.obstacle(t, p, now); cause != "" && out.inFlight == 0 {
		w.cause = cause
		w.broker = p.lastLeader
	}
	if w.cause != "" || out.inFlight == 0 {
		w.graceFrom = w.since.Add(c.settings.Linger) // franz-go lingers again before a retry
	}
	if w.cause == "" {
		w.cause = causes.NoResponse
		if b != nil {
			w.graceFrom = latest(w.graceFrom, b.throttledUntil)
		}
	}
	return w
}

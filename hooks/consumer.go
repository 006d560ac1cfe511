package hooks

import (
	"iter"
	"slices"
	"time"

	"example.com/kmon/internal/text"
	"example.com/kmon/internal/wire"
)

// consumes reports whether the client was built to consume, or has since polled.
// Close polls too, but by then the client is gone.
func (c *client) consumes() bool {
	return len(c.settings.Topics) > 0 || len(c.settings.Partitions) > 0 || !c.polls.at.IsZero() || c.fetchesUnreadableTopics()
}

// subscribes reports whether the client may ask about a topic in order to consume it.
func (c *client) subscribes(t *topic) bool {
	if _, listed := slices.BinarySearch(c.settings.Topics, t.key); listed || c.settings.Regex || t.fetched != nil {
		return true
	}
	_, listed := c.settings.Partitions[t.key]
	return listed || c.member != nil && slices.Contains(c.member.subscribed, t.key)
}

// consumed yields the partitions that a member owns, or that a direct consumer
// has tried to fetch.
func (c *client) consumed() iter.Seq2[*topic, int32] {
	if c.member != nil {
		return c.member.partitions
	}
	return func(yield func(*topic, int32) bool) {
		for t := range c.topics.all() {
			for i := range t.partitions {
				if t.partitions[i].in != nil && !yield(t, int32(i)) {
					return
				}
			}
		}
	}
}

func (c *client) consumerFacts(now time.Time) *Consumer {
	if !c.consumes() && c.member == nil {
		return nil
	}
	f := &Consumer{BufferedRecords: c.polls.buffered, PolledAt: c.polls.at, OverdueSince: c.polls.overdueSince}
	f.MarksUnseenUntil = c.polls.marksUnseenUntil
	f.RecordsInHand = c.recordsInHand()
	f.FetchesOnPoll = c.settings.MaxConcurrentFetches == 0
	if !c.sight.seesFetch() || c.member != nil && c.member.departed() {
		return f
	}
	var failing failures
	for t, index := range c.consumed() {
		if cause, since, broker := c.fetchFailure(t, t.find(index), now); cause != "" {
			failing.add(t.name, index, broker, cause, since)
		}
	}
	if m := c.member; m != nil && m.status != inside && m.offsetFetches.keepsFailing(c.tracker.grace, now) {
		// The failure ends each session, and outlasts the moment without partitions.
		for _, name := range m.subscribed {
			failing.add(text.Clean(name), noPartition, m.offsetFetchBroker, m.offsetFetches.cause, m.offsetFetches.first)
		}
	}
	if c.member == nil && !c.settings.Regex {
		// A direct consumer whose topic never loads has no partition to blame.
		for t := range c.topics.all() {
			if len(t.partitions) == 0 && c.subscribes(t) && t.errors.keepsFailing(c.tracker.grace, now) {
				failing.add(t.name, noPartition, wire.NoBroker, t.errors.cause, t.errors.first)
			}
		}
	}
	f.Failing = failing.sorted()
	return f
}

// fetchFailure returns why fetching a partition keeps failing, or "".
func (c *client) fetchFailure(t *topic, p *partition, now time.Time) (cause string, since time.Time, broker int32) {
	if p == nil {
		return "", time.Time{}, 0
	}
	grace := c.tracker.grace
	if m := c.member; m != nil && (p.in == nil || p.in.broker == nil) && m.offsetFetches.keepsFailing(grace, now) {
		return m.offsetFetches.cause, m.offsetFetches.first, m.offsetFetchBroker
	}
	if in := p.in; in != nil {
		in.catchUp()
		if s := in.errors; s.keepsFailing(grace, now) {
			return s.cause, s.first, p.lastLeader
		}
		if in.broker != nil && (in.inSession() || c.settings.ShareGroup != "") && in.broker.fetches.keepsFailing(grace, now) {
			return in.broker.fetches.cause, in.broker.fetches.first, in.broker.id
		}
		// Metadata can be minutes old, so an answer since then overrules it.
		if in.covered() && now.Sub(in.broker.fetchedAt) < grace {
			return "", time.Time{}, 0
		}
	}
	if s := c.unreachable(p.leader, now); s != nil && !s.spans(grace) {
		return "", time.Time{}, 0
	}
	cause, since = c.obstacle(t, p, now)
	if cause != "" && now.Sub(since) >= grace {
		return cause, since, p.lastLeader
	}
	return "", time.Time{}, 0
}

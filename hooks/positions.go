package hooks

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/text"
)

// A positionFeed is how package lag reads a Tracker.
type positionFeed = position.Feed

func (t *Tracker) readPositions() (consumers []position.Consumer) {
	for _, c := range t.open() {
		if consumer, ok := c.positions(); ok {
			consumers = append(consumers, consumer)
		}
	}
	return consumers
}

// holdings is what only franz-go knows about a consumer.
type holdings struct {
	buffered         int64
	pausedTopics     []string // sorted
	pausedPartitions assignment
	polled           map[string]map[int32]kgo.EpochOffset
}

// holdings takes franz-go's locks, and so is called without the client's.
func (c *client) holdings() (h holdings) {
	h.buffered = c.kgo.BufferedFetchRecords()
	h.pausedTopics = c.kgo.PauseFetchTopics()
	h.pausedPartitions = assignment{}
	slices.Sort(h.pausedTopics)
	for name, partitions := range c.kgo.PauseFetchPartitions(nil) {
		h.pausedPartitions.add(topicRef{name: name}, partitions)
	}
	// Otherwise the offsets in the Fetch requests say it all.
	if h.buffered > 0 || len(h.pausedTopics)+len(h.pausedPartitions) > 0 || c.settings.MaxConcurrentFetches >= 0 {
		h.polled = c.kgo.UncommittedOffsets()
	}
	return h
}

func (h *holdings) paused(t *topic, index int32) bool {
	_, whole := slices.BinarySearch(h.pausedTopics, t.key)
	return whole || h.pausedPartitions.has(topicRef{name: t.key}, index)
}

func (c *client) positions() (consumer position.Consumer, ok bool) {
	if !c.running.Load() || c.settings.ShareGroup != "" || c.mayBeUnseenMember() {
		return consumer, false
	}
	h := c.holdings()
	c.update(func(now time.Time) {
		m := c.member
		ok = c.sight.seesFetch() && (m == nil && c.consumes() || m != nil && c.sight.seesGroup())
		if !ok {
			return
		}
		consumer = position.Consumer{Client: c.kgo, Name: c.name, Group: text.Clean(c.settings.Group), ReadCommitted: c.settings.ReadCommitted}
		if m != nil && m.gone(now) {
			return
		}
		var drained map[*inbound]int64
		if m == nil && h.buffered > 0 {
			drained = c.drained(&h, now)
		}
		sorted := c.consumedInOrder()
		consumer.Partitions = make([]position.Reading, 0, len(sorted))
		for _, p := range sorted {
			t := p.topic
			index := p.index
			in := c.inbound(t, index)
			if in == nil {
				continue
			}
			taken := drained[in]
			if polled, known := h.polled[t.key][index]; known {
				taken = polled.Offset
			}
			if r := c.reading(t, index, &h, taken, now); m != nil || c.stillWanted(in, &r, now) || c.awaitsFirstFetch(t, index, &h) {
				consumer.Partitions = append(consumer.Partitions, r)
			}
		}
	})
	return consumer, ok
}

type topicPartition struct {
	topic *topic
	index int32
}

func (c *client) consumedInOrder() (all []topicPartition) {
	for t, index := range c.consumed() {
		all = append(all, topicPartition{t, index})
	}
	slices.SortFunc(all, func(a, b topicPartition) int {
		if a.topic == b.topic {
			return cmp.Compare(a.index, b.index)
		}
		return cmp.Compare(a.topic.key, b.topic.key)
	})
	return all
}

// reading describes a partition whose records the application has taken up to
// at least the given offset. The last Fetch's offset is only a lower bound too,
// since the next one waits until the broker's whole answer has been taken.
func (c *client) reading(t *topic, index int32, h *holdings, taken int64, now time.Time) position.Reading {
	p := &t.partitions[index]
	in := p.in
	in.catchUp()
	r := position.Reading{
		Topic: t.key, TopicID: t.id, Index: index,
		Position:  in.position,
		Committed: in.committed, CommitKnown: in.commitKnown,
		Start: in.start, End: in.end, At: in.boundsAt,
		FetchedAt: in.fetchedAt, Paused: h.paused(t, index),
		Skipped: in.skipped, SkippedTo: in.skippedTo, Tenure: in.tenure,
	}
	if r.Position == position.Unknown {
		r.Position = in.committed
	}
	if in.undelivered > 0 {
		if taken <= in.arrivedTo { // else it is from before a reset
			in.taken = max(in.taken, taken)
		}
		r.Position = max(r.Position, in.taken)
		if r.Position > in.arrived.Last.Offset {
			r.Position = in.arrivedTo // only markers were left
		}
	}
	if len(in.arrived.Marks) > 0 && r.Position >= in.arrivedFrom {
		r.Written = in.arrived.TimeAt(r.Position)
		if r.Written.IsZero() {
			r.Written = in.arrived.TimeAt(in.arrived.Last.Offset)
			r.OfEarlier = true
		}
	}

	b := in.broker
	if in.inSession() {
		r.Fetching = b.fetching > 0 && now.Sub(b.askedAt) <= c.settings.FetchMaxWait+time.Second
		r.Failing = b.fetches.within(recent, now) || b.fetching > 0 && !r.Fetching
		r.Buffered = b.holding && h.buffered > 0
	}
	r.ArrivedTo = r.Position
	if in.undelivered > 0 && !r.Paused {
		r.ArrivedTo = max(r.Position, in.arrivedTo)
	}
	obstacle, _ := c.obstacle(t, p, now)
	r.Failing = r.Failing || in.errors.within(recent, now) || obstacle != "" ||
		!r.Paused && !r.Buffered && c.hindrance(now) != ""
	return r
}

// drained estimates how far a direct consumer's application has got into the
// buffered answers, which franz-go tells only for a group. It hands them out in
// the order in which they came, and says how many records remain.
func (c *client) drained(h *holdings, now time.Time) map[*inbound]int64 {
	var held []*inbound
	taken := -h.buffered
	addsUp := true
	for t, index := range c.consumed() {
		switch in := t.partitions[index].in; {
		case in.undelivered == 0:
		// The newest answer may not have reached the buffer yet.
		case !in.inSession() || h.paused(t, index) || now.Sub(in.arrivedAt) <= c.tracker.period()/4:
			addsUp = false
		default:
			held = append(held, in)
			taken += in.undelivered
		}
	}
	slices.SortFunc(held, func(a, b *inbound) int { return cmp.Compare(a.arrival, b.arrival) })
	offsets := map[*inbound]int64{}
	addsUp = addsUp && taken >= 0
	for _, in := range held {
		if addsUp {
			// Answers that came together may be handed out in another order. The
			// next Fetch shows that, so an earlier estimate must not stand.
			in.taken = in.position
		}
		if taken >= in.undelivered {
			offsets[in] = in.arrivedTo
		} else if taken > 0 {
			offsets[in] = in.position + taken
		}
		taken -= in.undelivered
	}
	return offsets
}

// stillWanted reports whether a direct consumer has not dropped the partition.
// franz-go does not say, but it goes on fetching whatever it has no reason not to.
func (c *client) stillWanted(in *inbound, r *position.Reading, now time.Time) bool {
	switch {
	case r.Paused:
		return true
	case in.broker == nil:
		return false
	case r.Fetching, r.Failing, r.Buffered:
		return true
	case in.inSession() && c.settings.MaxConcurrentFetches >= 0:
		return true // it waits for its turn, or for a poll
	default:
		return now.Sub(r.FetchedAt) < min(hindered, c.tracker.grace/2)
	}
}

// awaitsFirstFetch reports whether a direct consumer's partition became ready only
// after its leader's last Fetch, whose answer the application has yet to drain.
// Unless the whole topic is consumed, someone else may have listed its offsets.
func (c *client) awaitsFirstFetch(t *topic, index int32, h *holdings) bool {
	p := &t.partitions[index]
	if p.in.broker != nil || h.buffered == 0 {
		return false
	}
	_, whole := slices.BinarySearch(c.settings.Topics, t.key)
	leader := c.requests.brokers[p.leader]
	return (whole || c.settings.Regex && t.fetched != nil) && leader != nil && leader.holding
}

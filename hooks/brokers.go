package hooks

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/wire"
)

// maxBrokers bounds the brokers remembered for one client. Past it, the half
// that were connected to longest ago are forgotten.
const maxBrokers = 2048

// shareFetchMargin is what franz-go allows a ShareFetch beyond its wait, connecting included.
const shareFetchMargin = 5 * time.Second

// A broker is a client's dealings with one broker, or with one seed.
type broker struct {
	id          int32
	series      *metrics.Series
	produceRTT  *metrics.Timer
	produceWait *metrics.Timer

	trips, olderTrips roundTrips

	dialedAt      time.Time
	connects      streak
	slowConnectAt time.Time // the end of the last one that took shareFetchMargin

	throttles      streak
	throttledUntil time.Time

	cause    string // why the last request got no answer
	failedAt time.Time
	// A broker that freezes is first noticed by a request, sent at outageSince and
	// given up at outageAt. Failures to connect that follow count from there.
	outageSince, outageAt time.Time

	produceCause    string // the same for Produce alone
	produceFailedAt time.Time

	fetches   streak
	fetching  int // requests in flight
	askedAt   time.Time
	holding   bool      // its last answer had records, so the next Fetch waits for a poll
	session   int       // counts full fetches, each of which starts a session
	answers   int       // counts clean answers, each of which speaks for the whole session
	fetchedAt time.Time // the last of them
}

func (c *client) broker(id int32) *broker {
	r := &c.requests
	if r.lastBroker == nil || r.lastBroker.id != id {
		r.lastBroker = r.brokers[id]
		if r.lastBroker == nil {
			r.lastBroker = c.addBroker(id)
		}
	}
	return r.lastBroker
}

func (c *client) addBroker(id int32) *broker {
	if c.requests.brokers == nil {
		c.requests.brokers = map[int32]*broker{}
	}
	if len(c.requests.brokers) == maxBrokers {
		byAge := func(a, b *broker) int { return a.dialedAt.Compare(b.dialedAt) }
		for _, b := range slices.SortedFunc(maps.Values(c.requests.brokers), byAge)[:maxBrokers/2] {
			delete(c.requests.brokers, b.id)
		}
	}
	series := c.series.With(metrics.KeyBroker.String(c.tracker.brokerLabel(id)))
	b := &broker{
		id:          id,
		series:      series,
		produceRTT:  c.tracker.meter.Timer(metrics.ProduceDuration, series),
		produceWait: c.tracker.meter.Timer(metrics.ProduceWait, series),
	}
	c.requests.brokers[id] = b
	return b
}

func (c *client) connected(meta kgo.BrokerMetadata, took time.Duration, dialed bool, err error, now time.Time) {
	b := c.broker(meta.NodeID)
	b.dialedAt = now
	if err == nil {
		b.connects = streak{}
		b.outageSince = time.Time{}
		if took >= shareFetchMargin {
			b.slowConnectAt = now
		}
		c.record(c.tracker.meter.Timer(metrics.ConnectDuration, b.series), took)
		return
	}
	cause := c.connectCause(err, dialed)
	if causes.Intended(cause) {
		return
	}
	c.count(metrics.ConnectErrors, b.series.With(metrics.KeyError.String(cause)), 1)
	since := now.Add(-took)
	if !b.outageSince.IsZero() && since.Sub(b.outageAt) <= maxBackoff {
		since = b.outageSince
	}
	b.connects.fail(cause, since, now, recent)
	c.requests.setback.fail(cause, since, now, recent)
	c.requests.isolation.fail(cause, latest(since, c.requests.answeredAt), now, recent)
	address := net.JoinHostPort(meta.Host, strconv.Itoa(int(meta.Port)))
	if r := &c.requests; len(r.refusing) < enoughBrokers && !slices.Contains(r.refusing, address) {
		r.refusing = append(r.refusing, address)
	}
}

func (c *client) connectCause(err error, dialed bool) string {
	cause := causes.Of(err)
	switch _, closedAtOnce := errors.AsType[*kgo.ErrFirstReadEOF](err); {
	case causes.Intended(cause), cause == causes.TLSFailed:
		return cause
	case !dialed:
		return causes.DialFailed
	case closedAtOnce:
		return causes.ConnectionClosed
	case len(c.settings.SASL) > 0 && (cause == causes.ConnectionClosed || cause == causes.ClientError):
		return causes.SASLFailed
	}
	return cause
}

// throttleGap is how long a broker may go without throttling and still be said
// to keep at it. A client near its quota gets many answers with no throttle.
func (c *client) throttleGap() time.Duration { return min(c.tracker.grace*2/3, recent) }

func (c *client) throttled(meta kgo.BrokerMetadata, pause time.Duration, now time.Time) {
	b := c.broker(meta.NodeID)
	c.record(c.tracker.meter.Timer(metrics.ThrottleDuration, b.series), pause)
	if now.Sub(b.throttledUntil) > c.throttleGap() {
		b.throttles = streak{}
	}
	b.throttles.fail(causes.Quota, now, now, forever)
	b.throttledUntil = latest(b.throttledUntil, now.Add(pause))
}

// unreachable returns the broker's streak of failed connections, if it is still going.
func (c *client) unreachable(id int32, now time.Time) *streak {
	if b := c.requests.brokers[id]; b != nil && b.connects.within(recent, now) {
		return &b.connects
	}
	return nil
}

func (c *client) brokerFacts(now time.Time) (f Brokers) {
	grace := c.tracker.grace
	var failing []*broker
	var throttled failures
	for _, b := range c.requests.brokers {
		if b.connects.keepsFailing(grace, now) {
			failing = append(failing, b)
		}
		if b.throttles.spans(grace) && now.Sub(b.throttledUntil) <= c.throttleGap() {
			throttled.add("", noPartition, b.id, causes.Quota, b.throttles.first)
		}
	}
	f.Throttled = throttled.sorted()
	f.RoundTrips = c.roundTrips()

	if s := &c.requests.isolation; s.keepsFailing(grace, now) && c.triedEnough() {
		f.Isolated = c.hasWork(now)
		if f.Isolated {
			f.Unreachable = []Failure{{Cause: s.cause, Since: s.first, Broker: c.onlyBroker()}}
		}
		return f
	}
	if len(failing) == 0 {
		return f
	}
	needed := c.neededBrokers()
	var unreachable failures
	for _, b := range failing {
		// Without the wire, it is not known whom the work is for.
		if needed[b.id] || c.sight.lost != nil && b.id >= 0 && c.hasWork(now) {
			unreachable.add("", noPartition, b.id, b.connects.cause, b.connects.first)
		}
	}
	f.Unreachable = unreachable.sorted()
	return f
}

// enoughBrokers failing, with none answering, stand for a whole cluster. Attempts
// go round the brokers, and in a large one it takes minutes to try them all.
const enoughBrokers = 3

func (c *client) triedEnough() bool {
	known := cmp.Or(c.requests.clusterSize, len(slices.Compact(slices.Sorted(slices.Values(c.settings.Seeds)))), enoughBrokers)
	return len(c.requests.refusing) >= min(known, enoughBrokers)
}

// onlyBroker returns the ID of the one broker that the client has dealt with, or nil.
func (c *client) onlyBroker() (only *int32) {
	for id := range c.requests.brokers {
		if id >= 0 {
			if only != nil {
				return nil
			}
			only = &id
		}
	}
	return only
}

// neededBrokers returns those that the client is known to have work for. It also
// dials others, merely to ask for metadata.
func (c *client) neededBrokers() map[int32]bool {
	needed := map[int32]bool{}
	for t := range c.topics.all() {
		for i := range t.partitions {
			if p := &t.partitions[i]; c.sender.waits(p.out) || t.produced && !c.sender.backlogSince.IsZero() {
				needed[p.leader] = true
			}
		}
	}
	if m := c.member; m == nil || !m.departed() {
		for t, index := range c.consumed() {
			if p := t.find(index); p != nil {
				needed[p.leader] = true
			}
		}
		if m != nil {
			needed[m.coordinator] = true
		}
	}
	if c.txn.open {
		needed[c.txn.coordinator] = true
	}
	delete(needed, wire.NoBroker)
	return needed
}

func (c *client) hasWork(now time.Time) bool {
	// Under acks=0 the buffer empties into a frozen broker's connection.
	producing := c.sender.buffered > 0 || now.Sub(c.sender.promiseAt) <= hindered
	if producing || c.txn.open || len(c.topics.rejecting) > 0 {
		return true
	}
	if c.member != nil && c.member.departed() {
		return false
	}
	return c.consumes()
}

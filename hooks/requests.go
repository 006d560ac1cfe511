package hooks

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/task"
)

// hindered is how long after a setback the client is taken to be retrying. It
// is a few times franz-go's longest back-off.
const hindered = 15 * time.Second

// requests is the state of a client's traffic as a whole.
type requests struct {
	brokers    map[int32]*broker
	lastBroker *broker // spares most requests the map
	timers     map[kmsg.Key]*metrics.Timer
	errors     map[requestError]*metrics.Count

	windowBegan time.Time // of the brokers' round trips
	answeredAt  time.Time
	awaited     int      // prerequisites in flight
	isolation   streak   // failures to connect, since any broker last answered
	refusing    []string // the first few addresses that were tried in it
	clusterSize int
	setback     streak // failures to connect, and of prerequisites
}

type requestError struct {
	key   kmsg.Key
	cause string
}

// prerequisite reports whether producing or joining may have to wait for the request.
func prerequisite(key kmsg.Key) bool {
	return handshake(key) || key == kmsg.Metadata || key == kmsg.FindCoordinator ||
		key == kmsg.InitProducerID || key == kmsg.AddPartitionsToTxn
}

// handshake reports whether the request is part of opening a connection.
func handshake(key kmsg.Key) bool {
	return key == kmsg.ApiVersions || key == kmsg.SASLHandshake || key == kmsg.SASLAuthenticate
}

func (r *requests) answered(key kmsg.Key, now time.Time) {
	if handshake(key) {
		return
	}
	r.answeredAt = now
	if r.isolation.open() {
		r.isolation = streak{}
		r.refusing = nil
	}
}

func (r *requests) await(key kmsg.Key, delta int) {
	if prerequisite(key) {
		r.awaited += delta
	}
}

// hindrance returns what on the network may be holding the client up, or "".
// Work that does not go out is the process's own fault only if there is none.
func (c *client) hindrance(now time.Time) string {
	switch {
	case c.requests.setback.within(hindered, now):
		return c.requests.setback.cause
	case c.dialing.Load() > 0:
		return causes.DialFailed
	case c.requests.awaited > 0:
		return causes.NoResponse
	}
	return ""
}

// timeRequest runs for every request. It records outside the lock, which the
// connections would otherwise wait for while a run of samples goes to the SDK.
func (c *client) timeRequest(meta kgo.BrokerMetadata, key kmsg.Key, e2e *kgo.BrokerE2E) {
	defer task.Recover("timing a request")
	wait, roundTrip := c.requestEnded(meta.NodeID, key, e2e)
	if wait != nil {
		c.record(wait, e2e.WriteWait)
	}
	if roundTrip != nil {
		c.record(roundTrip, e2e.DurationE2E())
	}
}

// requestEnded takes the lock itself, and returns the timers that apply.
func (c *client) requestEnded(broker int32, key kmsg.Key, e2e *kgo.BrokerE2E) (wait, roundTrip *metrics.Timer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sight.lost != nil && e2e.BytesRead > 0 {
		c.requests.answered(key, time.Now())
	}
	if key == kmsg.Metadata {
		c.topics.sweep(max(c.settings.MetadataMaxAge, time.Minute), time.Now())
	}
	if key != kmsg.Produce {
		return nil, c.requestTimer(key)
	}
	b := c.broker(broker)
	if e2e.BytesRead == 0 { // acks=0 has no round trip
		return b.produceWait, nil
	}
	b.trips.add(e2e.DurationE2E())
	return b.produceWait, b.produceRTT
}

func (c *client) requestTimer(key kmsg.Key) *metrics.Timer {
	timer := c.requests.timers[key]
	if timer == nil {
		if c.requests.timers == nil {
			c.requests.timers = map[kmsg.Key]*metrics.Timer{}
		}
		timer = c.tracker.meter.Timer(metrics.RequestDuration, c.series.With(metrics.KeyAPI.String(key.Name())))
		c.requests.timers[key] = timer
	}
	return timer
}

func (c *client) countError(key kmsg.Key, cause string) {
	count := c.requests.errors[requestError{key, cause}]
	if count == nil {
		if c.requests.errors == nil {
			c.requests.errors = map[requestError]*metrics.Count{}
		}
		series := c.series.With(metrics.KeyAPI.String(key.Name()), metrics.KeyError.String(cause))
		count = c.tracker.meter.Count(metrics.RequestErrors, series)
		c.requests.errors[requestError{key, cause}] = count
	}
	count.Add(1)
}

// requestFailed takes a request that got no answer. Only the hook can tell a
// timeout from a cancellation: on the connection both are a passed deadline.
func (c *client) requestFailed(meta kgo.BrokerMetadata, key kmsg.Key, err error, sentAt, now time.Time) {
	b := c.broker(meta.NodeID)
	cause := causes.Of(err)
	switch {
	case causes.Intended(cause): // every rebalance cancels the fetches
		return
	case cause == causes.Timeout:
		cause = causes.NoResponse
	case causes.ClosedByClient(err):
		if now.Sub(b.failedAt) > time.Second {
			return
		}
		cause = b.cause // the failure of the request before it took the connection
	}
	if cause == causes.NoResponse && !handshake(key) && key != kmsg.JoinGroup && key != kmsg.SyncGroup {
		if now.Sub(b.outageAt) > recent {
			b.outageSince = time.Time{}
		}
		b.outageSince = earliest(b.outageSince, sentAt)
		b.outageAt = now
	}
	b.cause = cause
	b.failedAt = now
	c.countError(key, cause)

	switch {
	case key == kmsg.Produce:
		b.produceCause = cause
		b.produceFailedAt = now
	case key == kmsg.ShareFetch && cause == causes.NoResponse && sentAt.Sub(b.slowConnectAt).Abs() < time.Second:
		// Connecting used up the margin of the deadline, which ended a long poll before it was due.
	case key == kmsg.Fetch || key == kmsg.ShareFetch:
		b.fetches.fail(cause, sentAt, now, recent)
	case prerequisite(key):
		c.requests.setback.fail(cause, sentAt, now, recent)
	}
	if c.settings.Transactional {
		c.txn.fail(key, cause, sentAt, now)
	}
	if c.member != nil {
		c.member.requestFailed(key, cause, sentAt, now)
	}
}

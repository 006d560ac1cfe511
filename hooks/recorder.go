package hooks

import (
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/membership"
	"example.com/kmon/hooks/internal/network"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/task"
	"example.com/kmon/internal/text"
)

// A recorder turns one client's events into counters, histograms and spans, so
// that the state machines need not know of OpenTelemetry. The client's lock
// guards it, except for record, flush, tick and stopQueueing.
type recorder struct {
	meter  *metrics.Meter
	labels *labels
	spans  *spans

	name     string
	group    string          // safe to export; empty without a group
	client   *metrics.Series // names the client
	consumer *metrics.Series // names the client and its group

	// Finding a series takes a lock that all clients share, so these keep what was found.
	brokers       network.PerBroker[brokerSeries]  // at most network.MaxBrokers
	throttles     network.PerBroker[metrics.Timer] // at most network.MaxBrokers
	requestTimers map[kmsg.Key]*metrics.Timer
	requestErrors map[requestError]*metrics.Count

	traffic traffic

	unqueued atomic.Bool // no collection will ask for the samples any more
	samples  metrics.Samples
}

type brokerSeries struct {
	produceRoundTrip *metrics.Timer
	produceWait      *metrics.Timer
}

type requestError struct {
	key   kmsg.Key
	cause string
}

func newRecorder(t *Tracker, name, group string, maxPartitionBytes int32) *recorder {
	r := &recorder{
		meter:         t.meter,
		labels:        &t.labels,
		spans:         t.spans,
		name:          name,
		group:         text.Clean(group),
		client:        metrics.NewSeries(metrics.KeyClient.String(name)),
		requestTimers: map[kmsg.Key]*metrics.Timer{},
		requestErrors: map[requestError]*metrics.Count{},
		traffic:       traffic{maxPartitionBytes: maxPartitionBytes},
	}
	r.consumer = r.client
	if group != "" {
		r.consumer = r.client.With(metrics.KeyGroup.String(r.group))
	}
	return r
}

// record adds a sample to a histogram.
func (r *recorder) record(timer *metrics.Timer, d time.Duration) {
	r.samples.Add(timer, d)
	if r.unqueued.Load() {
		r.flush()
	}
}

func (r *recorder) flush() { r.samples.Flush() }

// tick hands the samples over, because the SDK never calls for them if its views keep only histograms.
func (r *recorder) tick() {
	defer task.Recover("recording samples")
	r.meter.Clients().Review(r.name)
	r.flush()
}

// stopQueueing is for a detached client, whose hooks may run on.
func (r *recorder) stopQueueing() {
	r.unqueued.Store(true)
	r.flush()
}

// broker is only for Produce requests, so that a consumer takes no room in their histograms.
func (r *recorder) broker(id int32) *brokerSeries {
	if known := r.brokers.Get(id); known != nil {
		return known
	}
	if r.brokers.Len() == network.MaxBrokers {
		r.brokers = network.PerBroker[brokerSeries]{}
	}
	series := r.labels.withBroker(r.client, id)
	b := &brokerSeries{
		produceRoundTrip: r.meter.Timer(metrics.ProduceDuration, series),
		produceWait:      r.meter.Timer(metrics.ProduceWait, series),
	}
	r.brokers.Add(id, b)
	return b
}

// connectEnded takes the cause that the network gave the attempt.
func (r *recorder) connectEnded(attempt network.Attempt, cause string) {
	series := r.labels.withBroker(r.client, attempt.Broker.NodeID)
	if attempt.Err == nil {
		r.record(r.meter.Timer(metrics.ConnectDuration, series), attempt.Took)
	} else if cause != "" {
		r.meter.Count(metrics.ConnectErrors, series.With(metrics.KeyError.String(cause))).Add(1)
	}
}

func (r *recorder) throttled(broker int32, pause time.Duration) {
	timer := r.throttles.Get(broker)
	if timer == nil {
		if r.throttles.Len() == network.MaxBrokers {
			r.throttles = network.PerBroker[metrics.Timer]{}
		}
		timer = r.meter.Timer(metrics.ThrottleDuration, r.labels.withBroker(r.client, broker))
		r.throttles.Add(broker, timer)
	}
	r.record(timer, pause)
}

func (r *recorder) requestTimer(key kmsg.Key) *metrics.Timer {
	timer := r.requestTimers[key]
	if timer == nil {
		timer = r.meter.Timer(metrics.RequestDuration, r.client.With(metrics.KeyAPI.String(key.Name())))
		r.requestTimers[key] = timer
	}
	return timer
}

func (r *recorder) requestFailed(key kmsg.Key, cause string) {
	count := r.requestErrors[requestError{key, cause}]
	if count == nil {
		series := r.client.With(metrics.KeyAPI.String(key.Name()), metrics.KeyError.String(cause))
		count = r.meter.Count(metrics.RequestErrors, series)
		r.requestErrors[requestError{key, cause}] = count
	}
	count.Add(1)
}

func (r *recorder) RebalanceBegan(trigger string) {
	r.meter.Count(metrics.RebalanceEpisodes, r.consumer.With(metrics.KeyTrigger.String(trigger))).Add(1)
}

func (r *recorder) PhaseEnded(name string, took time.Duration) {
	r.record(r.meter.Timer(metrics.PhaseDuration, r.consumer.With(metrics.KeyPhase.String(name))), took)
}

func (r *recorder) RebalanceEnded(ended membership.Rebalance, moved membership.Moves) {
	r.record(r.meter.Timer(metrics.RebalanceDuration, r.consumer), ended.End.Sub(ended.Start))
	r.spans.add(tracedRebalance{Rebalance: ended, client: r.name, group: r.group, moved: moved})
}

// The kinds of change to a member's partitions.
const (
	changeGained  = "gained"
	changeRevoked = "revoked"
	changeLost    = "lost"
)

// PartitionsChanged adds zeros too, so that each series exists before its first change.
func (r *recorder) PartitionsChanged(gained, revoked, lost int) {
	add := func(change string, partitions int) {
		r.meter.Count(metrics.PartitionChanges, r.consumer.With(metrics.KeyChange.String(change))).Add(int64(partitions))
	}
	add(changeGained, gained)
	add(changeRevoked, revoked)
	add(changeLost, lost)
}

package hooks

import (
	"time"

	"example.com/kmon/hooks/internal/fetcher"
	"example.com/kmon/hooks/internal/producer"
	"example.com/kmon/internal/metrics"
)

// producedTopic counts what is produced to one topic.
type producedTopic struct {
	recorder *recorder
	series   *metrics.Series // names the client and the topic

	// These are nil until a broker has settled a batch, so that a topic whose
	// records never leave the client has no series for them.
	sendSeries *metrics.Series
	records    *metrics.Count
	bytes      *metrics.Count
	batches    *metrics.Count

	failures map[string]*metrics.Count // by cause
}

func (r *recorder) ProducedTopic(name string) producer.TopicRecorder {
	return &producedTopic{recorder: r, series: r.client.With(metrics.KeyTopic.String(name))}
}

func (t *producedTopic) startSendCounts() {
	meter := t.recorder.meter
	t.sendSeries = t.series.With(metrics.KeySystem.String("kafka"), metrics.KeyOperation.String("send"))
	t.records = meter.Count(metrics.SentMessages, t.sendSeries)
	t.bytes = meter.Count(metrics.ProduceBytes, t.series)
	t.batches = meter.Count(metrics.ProduceBatches, t.series)
}

func (t *producedTopic) Acknowledged(batches, records, bytes int64, now time.Time) {
	if t.sendSeries == nil {
		t.startSendCounts()
	}
	t.records.Add(records)
	t.bytes.Add(bytes)
	t.batches.Add(batches)
	t.recorder.traffic.produced.Add(batches, records, bytes, now)
}

func (t *producedTopic) Refused(cause string, records int64) {
	if t.sendSeries == nil {
		t.startSendCounts()
	}
	t.recorder.meter.Count(metrics.SentMessages, t.sendSeries.With(metrics.KeyError.String(cause))).Add(records)
}

func (t *producedTopic) PromiseFailed(cause string) {
	count := t.failures[cause]
	if count == nil {
		if t.failures == nil {
			t.failures = map[string]*metrics.Count{}
		}
		count = t.recorder.meter.Count(metrics.RecordErrors, t.series.With(metrics.KeyError.String(cause)))
		t.failures[cause] = count
	}
	count.Add(1)
}

// fetchedTopic counts what is fetched from one topic.
type fetchedTopic struct {
	recorder  *recorder
	delivered *metrics.Count
	records   *metrics.Count
	bytes     *metrics.Count
	batches   *metrics.Count
	age       *metrics.Timer
}

func (r *recorder) FetchedTopic(name string) fetcher.TopicRecorder {
	series := r.consumer.With(metrics.KeyTopic.String(name))
	pollSeries := series.With(metrics.KeySystem.String("kafka"), metrics.KeyOperation.String("poll"))
	return &fetchedTopic{
		recorder:  r,
		delivered: r.meter.Count(metrics.ConsumedMessages, pollSeries),
		records:   r.meter.Count(metrics.FetchRecords, series),
		bytes:     r.meter.Count(metrics.FetchBytes, series),
		batches:   r.meter.Count(metrics.FetchBatches, series),
		age:       r.meter.Timer(metrics.RecordAge, r.timedTopic(name)),
	}
}

func (r *recorder) RecordsArrived(records, bytes, largest int64, now time.Time) {
	r.traffic.addFetch(records, bytes, largest, now)
}

func (t *fetchedTopic) Arrived(batches, records, bytes int64) {
	t.records.Add(records)
	t.bytes.Add(bytes)
	t.batches.Add(batches)
}

func (t *fetchedTopic) OldestArrived(age time.Duration) { t.recorder.record(t.age, age) }

func (t *fetchedTopic) Delivered(records int64) { t.delivered.Add(records) }

package metrics

import "go.opentelemetry.io/otel/attribute"

// The metrics of a client that consumes.
var (
	ConsumedMessages = Tracker.counter(Def{
		Name:        "messaging.client.consumed.messages",
		Unit:        "{message}",
		Description: "Number of messages that were delivered to the application.",
		Keys:        []attribute.Key{KeyClient, KeyGroup, KeyTopic, KeySystem, KeyOperation},
	})
	FetchRecords = Tracker.counter(Def{
		Name:        "kmon.fetch.records",
		Unit:        "{record}",
		Description: "Records that arrived for the application, whether or not it then polled them.",
		Keys:        []attribute.Key{KeyClient, KeyGroup, KeyTopic},
	})
	FetchBytes = Tracker.counter(Def{
		Name:        "kmon.fetch.bytes",
		Unit:        "By",
		Description: "Bytes of the batches that arrived, before decompression.",
		Keys:        []attribute.Key{KeyClient, KeyGroup, KeyTopic},
	})
	FetchBatches = Tracker.counter(Def{
		Name:        "kmon.fetch.batches",
		Unit:        "{batch}",
		Description: "Batches that arrived.",
		Keys:        []attribute.Key{KeyClient, KeyGroup, KeyTopic},
	})
	PollAge = Tracker.gauge(Def{
		Name:        "kmon.poll.age",
		Unit:        "s",
		Description: "Time since the last poll began.",
		Keys:        []attribute.Key{KeyClient, KeyGroup},
	})
	PollOverdue = Tracker.gauge(Def{
		Name:        "kmon.poll.overdue",
		Unit:        "s",
		Description: "Time that fetched records have waited with no poll, mark or commit.",
		Keys:        []attribute.Key{KeyClient, KeyGroup},
	})
	RecordAge = Tracker.histogram(Def{
		Name:        "kmon.fetch.record.age",
		Unit:        "s",
		Description: "Age of the oldest record of a topic in a fetch answer.",
		Keys:        []attribute.Key{KeyClient, KeyGroup, KeyTopic},
		Buckets:     ageBuckets,
	})
)

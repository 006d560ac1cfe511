package metrics

import "go.opentelemetry.io/otel/attribute"

// The metrics of a client that produces.
var (
	ProduceDuration = Tracker.histogram(Def{
		Name:        "kmon.produce.request.duration",
		Unit:        "s",
		Description: "Round trip of a Produce request, from its write to its answer.",
		Keys:        []attribute.Key{KeyClient, KeyBroker},
		Buckets:     produceBuckets,
	})
	ProduceWait = Tracker.histogram(Def{
		Name:        "kmon.produce.request.wait",
		Unit:        "s",
		Description: "Time a Produce request waited in the client before it was written.",
		Keys:        []attribute.Key{KeyClient, KeyBroker},
		Buckets:     waitBuckets,
	})
	SenderAlive = Tracker.gauge(Def{
		Name:        "kmon.sender.alive",
		Description: "0 while accepted records are stuck, else 1.",
		Keys:        []attribute.Key{KeyClient},
		LowIsBad:    true,
	})
	SenderAge = Tracker.gauge(Def{
		Name:        "kmon.sender.pending.age",
		Unit:        "s",
		Description: "Age of the oldest unacknowledged work.",
		Keys:        []attribute.Key{KeyClient},
	})
	SenderInFlight = Tracker.upDownCounter(Def{
		Name:        "kmon.sender.request.in_flight",
		Unit:        "{request}",
		Description: "Produce requests that await an answer.",
		Keys:        []attribute.Key{KeyClient},
	})
	BufferRecords = Tracker.upDownCounter(Def{
		Name:        "kmon.sender.buffer.record.usage",
		Unit:        "{record}",
		Description: "Records in the produce buffer, or waiting to get in.",
		Keys:        []attribute.Key{KeyClient},
	})
	BufferRecordLimit = Tracker.upDownCounter(Def{
		Name:        "kmon.sender.buffer.record.limit",
		Unit:        "{record}",
		Description: "Records that the produce buffer holds at most.",
		Keys:        []attribute.Key{KeyClient},
	})
	BufferBytes = Tracker.upDownCounter(Def{
		Name:        "kmon.sender.buffer.memory.usage",
		Unit:        "By",
		Description: "Bytes in the produce buffer, or waiting to get in.",
		Keys:        []attribute.Key{KeyClient},
	})
	BufferByteLimit = Tracker.upDownCounter(Def{
		Name:        "kmon.sender.buffer.memory.limit",
		Unit:        "By",
		Description: "Bytes that the produce buffer holds at most.",
		Keys:        []attribute.Key{KeyClient},
	})
	RecordErrors = Tracker.counter(Def{
		Name:        "kmon.produce.record.errors",
		Unit:        "{record}",
		Description: "Records whose promise got an error.",
		Keys:        []attribute.Key{KeyClient, KeyTopic, KeyError},
	})
	SentMessages = Tracker.counter(Def{
		Name:        "messaging.client.sent.messages",
		Unit:        "{message}",
		Description: "Number of messages producer attempted to send to the broker.",
		Keys:        []attribute.Key{KeyClient, KeyTopic, KeySystem, KeyOperation, KeyError},
	})
	ProduceBytes = Tracker.counter(Def{
		Name:        "kmon.produce.bytes",
		Unit:        "By",
		Description: "Bytes of acknowledged batches, after compression.",
		Keys:        []attribute.Key{KeyClient, KeyTopic},
	})
	ProduceBatches = Tracker.counter(Def{
		Name:        "kmon.produce.batches",
		Unit:        "{batch}",
		Description: "Acknowledged batches.",
		Keys:        []attribute.Key{KeyClient, KeyTopic},
	})
)

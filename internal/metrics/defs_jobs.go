package metrics

import "go.opentelemetry.io/otel/attribute"

// The metrics of a client whose records are tracked.
var (
	ProcessDuration = Tracker.histogram(Def{
		Name:        "messaging.process.duration",
		Unit:        "s",
		Description: "Duration of processing operation.",
		Keys:        []attribute.Key{KeyClient, KeyGroup, KeyTopic, KeySystem, KeyOperation, KeyError},
		Buckets:     processBuckets,
	})
	JobWait = Tracker.histogram(Def{
		Name:        "kmon.job.wait.duration",
		Unit:        "s",
		Description: "Time from a record's Add to its first Do.",
		Keys:        []attribute.Key{KeyClient, KeyGroup, KeyTopic},
		Buckets:     jobWaitBuckets,
	})
	JobsUnfinished = Tracker.upDownCounter(Def{
		Name:        "kmon.job.unfinished",
		Unit:        "{record}",
		Description: "Records that have been added and are not finished.",
		Keys:        []attribute.Key{KeyClient, KeyGroup},
	})
	JobAge = Tracker.gauge(Def{
		Name:        "kmon.job.oldest.age",
		Unit:        "s",
		Description: "Time since the oldest unfinished record was added.",
		Keys:        []attribute.Key{KeyClient, KeyGroup},
	})
)

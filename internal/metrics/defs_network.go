package metrics

import "go.opentelemetry.io/otel/attribute"

// The metrics of a client's requests and connections.
var (
	RequestDuration = Tracker.histogram(Def{
		Name:        "kmon.request.duration",
		Unit:        "s",
		Description: "Round trip of a request other than Produce.",
		Keys:        []attribute.Key{KeyClient, KeyAPI},
		Buckets:     requestBuckets,
	})
	RequestErrors = Tracker.counter(Def{
		Name:        "kmon.request.errors",
		Unit:        "{request}",
		Description: "Requests that got a Kafka error or no answer.",
		Keys:        []attribute.Key{KeyClient, KeyAPI, KeyError},
	})
	ConnectDuration = Tracker.histogram(Def{
		Name:        "kmon.connect.duration",
		Unit:        "s",
		Description: "Time to open a connection: dial, TLS, version check and SASL.",
		Keys:        []attribute.Key{KeyClient, KeyBroker},
		Buckets:     connectBuckets,
	})
	ConnectErrors = Tracker.counter(Def{
		Name:        "kmon.connect.errors",
		Unit:        "{connection}",
		Description: "Connections that could not be opened.",
		Keys:        []attribute.Key{KeyClient, KeyBroker, KeyError},
	})
	ThrottleDuration = Tracker.histogram(Def{
		Name:        "kmon.throttle.duration",
		Unit:        "s",
		Description: "Pauses that a broker imposed for a quota.",
		Keys:        []attribute.Key{KeyClient, KeyBroker},
		Buckets:     throttleBuckets,
	})
)

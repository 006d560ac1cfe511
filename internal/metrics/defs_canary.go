package metrics

import "go.opentelemetry.io/otel/attribute"

var probeBuckets = []float64{.00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30}

// The metrics of the canary.
var (
	CanaryDuration = Canary.histogram(Def{
		Name:        "kmon.canary.duration",
		Unit:        "s",
		Description: "Latency of a canary's probes that succeeded.",
		Keys:        []attribute.Key{KeyCluster, KeyTopic, KeyBroker, KeyStage},
		Buckets:     probeBuckets,
	})
	CanaryProbes = Canary.counter(Def{
		Name:        "kmon.canary.probes",
		Unit:        "{probe}",
		Description: "A canary's probes, with an error if they failed.",
		Keys:        []attribute.Key{KeyCluster, KeyTopic, KeyBroker, KeyStage, KeyError},
	})
	CanaryAvailability = Canary.gauge(Def{
		Name:        "kmon.canary.availability",
		Unit:        "{share}",
		Description: "Share of recent acks=all probes that were acknowledged, from 0 to 1.",
		Keys:        []attribute.Key{KeyCluster, KeyTopic, KeyBroker},
		LowIsBad:    true,
	})
	CanaryPartitions = Canary.upDownCounter(Def{
		Name:        "kmon.canary.partitions",
		Unit:        "{partition}",
		Description: "Partitions of the canary's topic that a broker leads.",
		Keys:        []attribute.Key{KeyCluster, KeyTopic, KeyBroker},
	})
	CanaryLost = Canary.counter(Def{
		Name:        "kmon.canary.record.lost",
		Unit:        "{record}",
		Description: "Records acknowledged under acks=all that the log does not hold.",
		Keys:        []attribute.Key{KeyCluster, KeyTopic, KeyBroker},
	})
	CanaryRepeated = Canary.counter(Def{
		Name:        "kmon.canary.record.repeated",
		Unit:        "{record}",
		Description: "Copies of a record in the log beyond those that were sent.",
		Keys:        []attribute.Key{KeyCluster, KeyTopic, KeyBroker},
	})
	CanaryOutOfOrder = Canary.counter(Def{
		Name:        "kmon.canary.record.out_of_order",
		Unit:        "{record}",
		Description: "Records that follow one sent after they were acknowledged.",
		Keys:        []attribute.Key{KeyCluster, KeyTopic, KeyBroker},
	})
)

package metrics

import "go.opentelemetry.io/otel/attribute"

// KeyStage names what a canary's probe measures.
const KeyStage attribute.Key = "kmon.canary.stage"

// The canary's instruments.
const (
	CanaryDuration     Name = "kmon.canary.duration"
	CanaryProbes       Name = "kmon.canary.probes"
	CanaryAvailability Name = "kmon.canary.availability"
	CanaryPartitions   Name = "kmon.canary.partitions"
	CanaryLost         Name = "kmon.canary.record.lost"
	CanaryRepeated     Name = "kmon.canary.record.repeated"
	CanaryOutOfOrder   Name = "kmon.canary.record.out_of_order"
)

func canaryDefs() []Def {
	var (
		broker  = []attribute.Key{KeyTopic, KeyBroker}
		stage   = []attribute.Key{KeyTopic, KeyBroker, KeyStage}
		outcome = []attribute.Key{KeyTopic, KeyBroker, KeyStage, KeyError}
		probe   = []float64{.00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30}
	)
	return []Def{
		{CanaryDuration, Histogram, "s", "Latency of a canary's probes that succeeded.", stage, probe, false},
		{CanaryProbes, Counter, "{probe}", "A canary's probes, with an error if they failed.", outcome, nil, false},
		{CanaryAvailability, Gauge, "{share}", "Share of recent acks=all probes that were acknowledged, from 0 to 1.", broker, nil, true},
		{CanaryPartitions, UpDownCounter, "{partition}", "Partitions of the canary's topic that a broker leads.", broker, nil, false},
		{CanaryLost, Counter, "{record}", "Records acknowledged under acks=all that the log does not hold.", broker, nil, false},
		{CanaryRepeated, Counter, "{record}", "Copies of a record in the log beyond those that were sent.", broker, nil, false},
		{CanaryOutOfOrder, Counter, "{record}", "Records that follow one sent after they were acknowledged.", broker, nil, false},
	}
}

// Package kmonview has OpenTelemetry views for a fleet that wants fewer of kmon's series.
// It links the OpenTelemetry SDK, but no exporter.
package kmonview

import (
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/kmon/internal/metrics"
)

// Compact returns views that bring a process with a producer and a consumer under 300
// Prometheus series. Pass them to sdkmetric.WithView. They match only kmon's instruments.
//
// They add lag up by topic, and histograms over brokers and topics. They drop
// kmon.consumer.lead, and leave only the counts and sums of kmon.request.duration and
// kmon.rebalance.phase.duration. Findings, time lag and all counters keep their details,
// except that kmon.finding.active is added up over the clients.
//
// The SDK exports an instrument once for each view that matches it, so a view of your own
// should match none of the instruments that these change.
func Compact() []sdkmetric.View {
	return []sdkmetric.View{
		view(metrics.FindingActive.Def, nil, metrics.KeyClient),
		view(metrics.ConsumerLag.Def, nil, metrics.KeyPartition),
		view(metrics.ConsumerCommittedLag.Def, nil, metrics.KeyPartition),
		// Without its partition, a gauge would show the last partition's value and not the worst.
		view(metrics.ConsumerLead.Def, sdkmetric.AggregationDrop{}),

		view(metrics.ProduceDuration.Def, nil, metrics.KeyBroker),
		view(metrics.ProduceWait.Def, nil, metrics.KeyBroker),
		view(metrics.ThrottleDuration.Def, nil, metrics.KeyBroker),
		view(metrics.ConnectDuration.Def, nil, metrics.KeyBroker, metrics.KeyClient),
		view(metrics.RecordAge.Def, nil, metrics.KeyTopic),
		view(metrics.JobWait.Def, nil, metrics.KeyTopic),
		view(metrics.ProcessDuration.Def, nil, metrics.KeyTopic),

		// These keep their kinds apart, since a long poll and a heartbeat have nothing in common.
		view(metrics.RequestDuration.Def, noBuckets, metrics.KeyClient),
		view(metrics.PhaseDuration.Def, noBuckets),
	}
}

var noBuckets = sdkmetric.AggregationExplicitBucketHistogram{Boundaries: []float64{}}

// view drops attributes of a metric. A nil aggregation leaves the choice to the reader.
func view(def *metrics.Def, aggregation sdkmetric.Aggregation, dropped ...attribute.Key) sdkmetric.View {
	return sdkmetric.NewView(
		sdkmetric.Instrument{Name: def.Name, Scope: instrumentation.Scope{Name: metrics.ScopeName}},
		sdkmetric.Stream{Aggregation: aggregation, AttributeFilter: attribute.NewDenyKeysFilter(dropped...)},
	)
}

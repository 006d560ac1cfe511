package main

import (
	"context"
	"fmt"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
)

// The metrics and attributes that the demo reads, as a dashboard would name them.
const (
	senderAlive       = "kmon.sender.alive"
	bufferedRecords   = "kmon.sender.buffer.record.usage"
	produceDuration   = "kmon.produce.request.duration"
	heartbeatAlive    = "kmon.heartbeat.alive"
	heartbeatAge      = "kmon.heartbeat.age"
	rebalanceDuration = "kmon.rebalance.duration"
	rebalanceAge      = "kmon.rebalance.age"
	partitionsOwned   = "kmon.member.partition.owned"
	assignmentSpread  = "kmon.assignment.spread"
	assignmentIdle    = "kmon.assignment.idle_members"
	assignmentUsable  = "kmon.assignment.usable_capacity"
	requestErrors     = "kmon.request.errors"
	connectErrors     = "kmon.connect.errors"
	sentMessages      = "messaging.client.sent.messages"
	consumedMessages  = "messaging.client.consumed.messages"

	clientKey attribute.Key = "kmon.client.name"
	brokerKey attribute.Key = "kmon.broker.id"
	topicKey  attribute.Key = "messaging.destination.name"
	errorKey  attribute.Key = "error.type"
)

// metricPoints holds one collection's points, by metric name.
type metricPoints map[string]series

// A series is some of one metric's points. kmon exports none for what it does not know.
type series []point

type point struct {
	attrs attribute.Set
	value float64 // for a histogram, the number of samples

	sum, max float64 // of a histogram's samples, and 0 for other kinds
}

func collect(reader sdkmetric.Reader) (metricPoints, error) {
	var collected metricdata.ResourceMetrics
	if err := reader.Collect(context.Background(), &collected); err != nil {
		return nil, fmt.Errorf("collecting metrics: %w", err)
	}
	now := metricPoints{}
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			now[m.Name] = slices.Concat(pointsOf[int64](m.Data), pointsOf[float64](m.Data))
		}
	}
	return now, nil
}

func pointsOf[N int64 | float64](data metricdata.Aggregation) (points series) {
	switch data := data.(type) {
	case metricdata.Sum[N]:
		for _, p := range data.DataPoints {
			points = append(points, point{attrs: p.Attributes, value: float64(p.Value)})
		}
	case metricdata.Gauge[N]:
		for _, p := range data.DataPoints {
			points = append(points, point{attrs: p.Attributes, value: float64(p.Value)})
		}
	case metricdata.Histogram[N]:
		for _, p := range data.DataPoints {
			largest, _ := p.Max.Value()
			points = append(points, point{attrs: p.Attributes, value: float64(p.Count), sum: float64(p.Sum), max: float64(largest)})
		}
	}
	return points
}

// label is "" if the point does not have the attribute.
func (p point) label(key attribute.Key) string {
	if value, ok := p.attrs.Value(key); ok {
		return value.String()
	}
	return ""
}

func (s series) where(key attribute.Key, label string) series {
	return slices.DeleteFunc(slices.Clone(s), func(p point) bool { return p.label(key) != label })
}

// labels returns the values that an attribute takes, sorted.
func (s series) labels(key attribute.Key) []string {
	var labels []string
	for _, p := range s {
		labels = append(labels, p.label(key))
	}
	slices.Sort(labels)
	return slices.Compact(labels)
}

func (s series) total() (total float64) {
	for _, p := range s {
		total += p.value
	}
	return total
}

// of returns the points of one client.
func (r metricPoints) of(client string) metricPoints {
	own := metricPoints{}
	for name, points := range r {
		own[name] = points.where(clientKey, client)
	}
	return own
}

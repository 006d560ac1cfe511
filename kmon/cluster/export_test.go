package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/collected"
)

// Each figure differs from the others, so that one exported under the wrong name shows.
func TestEachFigureIsExportedUnderItsOwnName(t *testing.T) {
	shown := &publication{snapshot: Snapshot{
		Quorum:  &Quorum{Voters: []Voter{{ID: 1, Lag: new(int64(11))}}},
		Totals:  &Summary{PreferredLeaders: new(.1), BrokerSpread: new(.2), LeaderSkew: new(.3), ReplicaSkew: new(.4), SizeSkew: new(1.5), RateSkew: new(1.6)},
		Brokers: []Broker{{ID: 1, Listed: true, Replicas: 12, DiskUsed: new(.5)}},
		Topics: []Topic{{
			Name:    "orders",
			Summary: Summary{SizeBytes: new(int64(13)), PreferredLeaders: new(.6), BrokerSpread: new(.7), LeaderSkew: new(.8), ReplicaSkew: new(.9)},
		}},
	}}
	reader := sdkmetric.NewManualReader()
	_, err := metrics.NewMeter(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)), metrics.ClusterView, shown.export)
	require.NoError(t, err)
	got := collected.From(t, reader)

	broker := metrics.KeyBroker.String("1")
	topic := metrics.KeyTopic.String("orders")
	measure := metrics.KeyMeasure.String
	for _, c := range []struct {
		name string
		with attribute.KeyValue // or none
		want float64
	}{
		{name: metrics.ClusterVoterLag.Name, with: broker, want: 11},
		{name: metrics.ClusterPreferred.Name, want: .1},
		{name: metrics.ClusterSpread.Name, want: .2},
		{name: metrics.ClusterSkewed.Name, with: measure("leaders"), want: .3},
		{name: metrics.ClusterSkewed.Name, with: measure("replicas"), want: .4},
		{name: metrics.ClusterDataSkew.Name, with: measure("size"), want: 1.5},
		{name: metrics.ClusterDataSkew.Name, with: measure("write_rate"), want: 1.6},
		{name: metrics.ClusterBrokerListed.Name, with: broker, want: 1},
		{name: metrics.ClusterBrokerReplicas.Name, with: broker, want: 12},
		{name: metrics.ClusterBrokerDiskUsed.Name, with: broker, want: .5},
		{name: metrics.ClusterTopicSize.Name, with: topic, want: 13},
		{name: metrics.ClusterTopicPreferred.Name, with: topic, want: .6},
		{name: metrics.ClusterTopicSpread.Name, with: topic, want: .7},
		{name: metrics.ClusterTopicSkewed.Name, with: measure("leaders"), want: .8},
		{name: metrics.ClusterTopicSkewed.Name, with: measure("replicas"), want: .9},
	} {
		points := got[c.name]
		if c.with.Valid() {
			points = points.With(c.with)
		}
		if assert.Len(t, points, 1, c.name) {
			assert.Equal(t, c.want, points[0].Value, c.name)
		}
	}
}

package integration

import (
	"maps"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/collected"
	"example.com/kmon/kmon"
)

// A testMonitor is a Monitor on a cluster, and the SDK reader that its metrics reach.
type testMonitor struct {
	c       *cluster
	monitor *kmon.Monitor
	reader  *sdkmetric.ManualReader
}

func (c *cluster) newTestMonitor(opts ...kmon.Option) *testMonitor {
	c.t.Helper()
	c.warmUp()
	reader := sdkmetric.NewManualReader()
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))
	monitor, err := kmon.New(append(opts, kmon.WithMeterProvider(provider))...)
	require.NoError(c.t, err)
	c.t.Cleanup(monitor.Close)
	return &testMonitor{c: c, monitor: monitor, reader: reader}
}

// newClient returns a watched client that is closed with the test.
func (w *testMonitor) newClient(opts ...kgo.Opt) *kgo.Client {
	w.c.t.Helper()
	client, err := w.monitor.NewClient(w.c.clientOpts(opts...)...)
	require.NoError(w.c.t, err)
	w.c.t.Cleanup(client.Close)
	return client
}

// newProducer returns a client named "producer" whose records choose their partition.
func (w *testMonitor) newProducer(opts ...kgo.Opt) *kgo.Client {
	w.c.t.Helper()
	return w.newClient(append([]kgo.Opt{
		kgo.ClientID("producer"),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
	}, opts...)...)
}

// join starts a watched, polling member.
func (w *testMonitor) join(g *consumerGroup, clientID string, opts ...kgo.Opt) {
	w.c.t.Helper()
	consume(w.c.t, w.newClient(g.memberOpts(clientID, opts...)...), g.records)
}

// facts returns a client's part of the Report.
func (w *testMonitor) facts(t require.TestingT, client string) kmon.Client {
	clients := w.monitor.Report().Clients
	i := slices.IndexFunc(clients, func(c kmon.Client) bool { return c.Name == client })
	require.GreaterOrEqual(t, i, 0, "%s is not in the Report", client)
	return clients[i]
}

// series are some of one metric's points.
type series []point

type point struct {
	attrs attribute.Set
	value float64 // of a histogram, its number of samples
	sum   float64 // of a histogram's samples
}

// read collects from the SDK and returns a metric's points for one client.
func (w *testMonitor) read(t require.TestingT, name string, client string) series {
	var points series
	for _, p := range collected.From(t, w.reader)[name] {
		points = append(points, point{p.Attributes, p.Value, p.Total})
	}
	return points.where(metrics.KeyClient, client)
}

// label is "" if the point does not have the attribute.
func (p point) label(key attribute.Key) string {
	if value, ok := p.attrs.Value(key); ok {
		return value.AsString()
	}
	return ""
}

func (s series) where(key attribute.Key, label string) series {
	return slices.DeleteFunc(slices.Clone(s), func(p point) bool { return p.label(key) != label })
}

// by adds up the points for each value of an attribute.
func (s series) by(key attribute.Key) map[string]float64 {
	totals := map[string]float64{}
	for _, p := range s {
		totals[p.label(key)] += p.value
	}
	return totals
}

// labels returns the values that an attribute takes, sorted.
func (s series) labels(key attribute.Key) []string {
	return slices.Sorted(maps.Keys(s.by(key)))
}

// only fails unless there is exactly one point, so that absence never passes for 0.
func (s series) only(t require.TestingT) point {
	require.Len(t, s, 1)
	return s[0]
}

// value returns the value of a client's only point of a metric.
func (w *testMonitor) value(t require.TestingT, name string, client string) float64 {
	return w.read(t, name, client).only(t).value
}

// awaitValue waits until a client's only point of a metric has the value.
func (w *testMonitor) awaitValue(name string, client string, want float64) {
	w.c.t.Helper()
	eventually(w.c.t, name+" of "+client+" is as expected", func(t *assert.CollectT) {
		require.Equal(t, want, w.value(t, name, client))
	})
}

// awaitConsumed waits until the clients together have counted this many records.
// A record counts when the next Fetch goes out, a moment after its poll.
func (w *testMonitor) awaitConsumed(want int, clients ...string) {
	w.c.t.Helper()
	var total float64
	eventually(w.c.t, "the consumed records are counted", func(t *assert.CollectT) {
		total = 0
		for _, client := range clients {
			for _, p := range w.read(t, metrics.ConsumedMessages.Name, client) {
				total += p.value
			}
		}
		require.GreaterOrEqual(t, total, float64(want))
	})
	assert.Equal(w.c.t, float64(want), total, "consumed records")
}

// requestErrors returns a client's error counts by "API error".
func (w *testMonitor) requestErrors(t require.TestingT, client string) map[string]float64 {
	counts := map[string]float64{}
	for _, p := range w.read(t, metrics.RequestErrors.Name, client) {
		counts[p.label(metrics.KeyAPI)+" "+p.label(metrics.KeyError)] += p.value
	}
	return counts
}

// assertNoGaps checks that the observer has followed every client's connections.
func (w *testMonitor) assertNoGaps() {
	w.c.t.Helper()
	clients := w.monitor.Report().Clients
	require.NotEmpty(w.c.t, clients)
	for _, client := range clients {
		assert.Empty(w.c.t, client.Gaps, client.Name)
	}
}

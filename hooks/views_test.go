//go:build synctests

package hooks_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/collected"
	"example.com/kmon/internal/test/workload"
)

func keepOnlyHistograms(in sdkmetric.Instrument) (sdkmetric.Stream, bool) {
	return sdkmetric.Stream{Aggregation: sdkmetric.AggregationDrop{}}, in.Kind != sdkmetric.InstrumentKindHistogram
}

func TestSamplesArriveWithinSecondsIfViewsKeepOnlyHistograms(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		reader := sdkmetric.NewManualReader()
		provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader), sdkmetric.WithView(keepOnlyHistograms))
		tracker, err := hooks.New(hooks.WithMeterProvider(provider))
		require.NoError(t, err)
		defer tracker.Close()
		cl, err := tracker.NewClient(append(r.ClientOptions(), workload.Manual())...)
		require.NoError(t, err)
		defer cl.Close()

		require.NoError(t, cl.ProduceSync(t.Context(), workload.Record(topic, 0)).FirstErr())
		require.Empty(t, collected.From(t, reader), "the SDK does not call kmon, so the samples are still queued")
		time.Sleep(2 * time.Second)
		assert.Equal(t, 1.0, collected.From(t, reader)[metrics.ProduceDuration.Name].Sum())
	})
}

package metrics_test

import (
	"runtime"
	"strconv"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/collected"
)

func newProvider() (*sdkmetric.MeterProvider, *sdkmetric.ManualReader) {
	reader := sdkmetric.NewManualReader()
	return sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)), reader
}

func meterOn(t *testing.T, provider metric.MeterProvider, collect func(*metrics.Collection)) *metrics.Meter {
	meter, err := metrics.NewMeter(provider, metrics.Tracker, collect)
	require.NoError(t, err)
	return meter
}

func claim(t *testing.T, provider metric.MeterProvider) string {
	name, release := meterOn(t, provider, nil).Clients().Claim("billing")
	t.Cleanup(release)
	return name
}

// A wrappedProvider cannot be compared with ==, or be the key of a map.
type wrappedProvider struct {
	metric.MeterProvider
	_ []string
}

func TestNamesAreUniqueOnAProviderHoweverItIsReached(t *testing.T) {
	provider, _ := newProvider()
	other, _ := newProvider()
	assert.Equal(t, "billing", claim(t, wrappedProvider{MeterProvider: provider}))
	runtime.GC()
	assert.Equal(t, "billing-2", claim(t, provider))
	assert.Equal(t, "billing-3", claim(t, wrappedProvider{MeterProvider: provider}))
	assert.Equal(t, "billing", claim(t, other))
}

func TestNamesAreUniqueBeforeAndAfterTheGlobalProviderIsSet(t *testing.T) {
	assert.Equal(t, "billing", claim(t, otel.GetMeterProvider()))
	// Only the first one set in a process takes over from the stand-in.
	if _, isSet := otel.GetMeterProvider().(*sdkmetric.MeterProvider); !isSet {
		provider, _ := newProvider()
		otel.SetMeterProvider(provider)
	}
	assert.Equal(t, "billing-2", claim(t, otel.GetMeterProvider()))
}

func TestASecondReleaseDoesNotFreeTheSuccessorsName(t *testing.T) {
	provider, _ := newProvider()
	_, release := meterOn(t, provider, nil).Clients().Claim("billing")
	release()
	assert.Equal(t, "billing", claim(t, provider))
	release()
	assert.Equal(t, "billing-2", claim(t, provider))
}

func TestMetersOnOneProviderShareItsSeriesLimit(t *testing.T) {
	provider, reader := newProvider()
	for part := range 3 {
		meterOn(t, provider, func(c *metrics.Collection) {
			for i := range 1000 {
				c.Bool(metrics.SenderAlive, metrics.NewSeries(metrics.KeyClient.String(strconv.Itoa(1000*part+i))), true)
			}
		})
	}
	got := collected.From(t, reader)
	assert.Less(t, len(got[metrics.SenderAlive.Name]), 2000, "the SDK's own limit")
	assert.EqualValues(t, 3000-metrics.MaxSeries, got[metrics.SeriesFolded.Name].Sum())
}

func TestTheWorstValueOfASharedGaugeStands(t *testing.T) {
	for _, values := range [][]bool{{false, true}, {true, false}} {
		provider, reader := newProvider()
		for _, alive := range values {
			meterOn(t, provider, func(c *metrics.Collection) {
				c.Bool(metrics.SenderAlive, series(0, 0), alive)
			})
		}
		got := collected.From(t, reader)
		require.Len(t, got[metrics.SenderAlive.Name], 1)
		assert.Zero(t, got[metrics.SenderAlive.Name].Sum())
	}
}

func TestOneMetersPanicSparesTheOthers(t *testing.T) {
	provider, reader := newProvider()
	meterOn(t, provider, func(*metrics.Collection) { panic("staged") })
	meterOn(t, provider, func(c *metrics.Collection) { c.Bool(metrics.SenderAlive, series(0, 0), true) })
	assert.Len(t, collected.From(t, reader)[metrics.SenderAlive.Name], 1)
}

func TestADroppedProviderIsFreed(t *testing.T) {
	provider, reader := newProvider()
	meterOn(t, provider, func(*metrics.Collection) {}).Count(metrics.ProduceBytes, series(0, 0)).Add(1)
	weakProvider, weakReader := weak.Make(provider), weak.Make(reader)
	runtime.GC()
	runtime.GC()
	assert.Nil(t, weakProvider.Value())
	assert.Nil(t, weakReader.Value())
}

package kmonprom_test

import (
	"context"
	"maps"
	"slices"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/kmon/kmonprom"
)

// scrapeCatalogue gives every instrument one series, which no single run of a
// client would. Each attribute's value is its key.
func scrapeCatalogue(t *testing.T) families {
	registry := prometheus.NewRegistry()
	prom, err := kmonprom.New(kmonprom.WithRegistry(registry, registry))
	require.NoError(t, err)
	meter := prom.MeterProvider().Meter(metrics.ScopeName)
	for _, def := range metrics.Catalogue() {
		attrs := []attribute.KeyValue{attribute.String("instrument", def.Name)}
		for _, key := range def.Keys {
			attrs = append(attrs, key.String(string(key)))
		}
		series := metric.WithAttributes(attrs...)
		unit := metric.WithUnit(def.Unit)
		help := metric.WithDescription(def.Description)
		one := metric.WithFloat64Callback(func(_ context.Context, o metric.Float64Observer) error {
			o.Observe(1, series)
			return nil
		})
		switch def.Kind {
		case metrics.KindCounter:
			_, err = meter.Float64ObservableCounter(def.Name, unit, help, one)
		case metrics.KindUpDownCounter:
			_, err = meter.Float64ObservableUpDownCounter(def.Name, unit, help, one)
		case metrics.KindGauge:
			_, err = meter.Float64ObservableGauge(def.Name, unit, help, one)
		case metrics.KindHistogram:
			var histogram metric.Float64Histogram
			histogram, err = meter.Float64Histogram(def.Name, unit, help)
			histogram.Record(t.Context(), 1, series)
		}
		require.NoError(t, err, def.Name)
	}
	got := scrape(t, prom.Handler())
	delete(got, "target_info")
	return got
}

func lint(t *testing.T, got families) []promlint.Problem {
	problems, err := promlint.NewWithMetricFamilies(slices.Collect(maps.Values(got))).Lint()
	require.NoError(t, err)
	return problems
}

func TestCataloguePassesPromlint(t *testing.T) {
	got := scrapeCatalogue(t)
	require.Len(t, got, len(metrics.Catalogue()))
	assert.Empty(t, lint(t, got))
}

func TestTranslatedNamesAreUnique(t *testing.T) {
	got := scrapeCatalogue(t)
	translated := map[string]string{}
	for name := range got {
		instruments := slices.Collect(maps.Keys(got.sumBy(name, "instrument")))
		require.Len(t, instruments, 1, name)
		translated[instruments[0]] = name
		for _, suffix := range []string{"_total", "_bucket", "_sum", "_count"} {
			assert.NotContains(t, got, name+suffix, "OpenMetrics would take it for a part of %s", name)
		}
	}
	for _, def := range metrics.Catalogue() {
		require.Contains(t, translated, def.Name)
		var values []string
		for _, label := range got[translated[def.Name]].GetMetric()[0].GetLabel() {
			values = append(values, label.GetValue())
		}
		for _, key := range def.Keys {
			assert.Contains(t, values, string(key), "%s has no label of its own for this key", def.Name)
		}
	}
}

func TestLiveScrapePassesPromlintButForKpromsOwnNames(t *testing.T) {
	s := newService(t)
	cl := s.newClient(s.KpromHooks(), kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"))
	s.produce(cl, 1)
	s.consumeOne(cl)

	got := scrape(t, s.Handler())
	require.Contains(t, got, "kmon_member_partition_owned")
	const gaugeWithTotal = `non-counter metrics should not have "_total" suffix`
	assert.Equal(t, []promlint.Problem{ // dashboards depend on these two
		{Metric: "kgo_buffered_fetch_records_total", Text: gaugeWithTotal},
		{Metric: "kgo_buffered_produce_records_total", Text: gaugeWithTotal},
	}, lint(t, got))
}

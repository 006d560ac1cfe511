package kmonprom_test

import (
	"errors"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/kmon/kmon/kmonprom"
)

func TestServesKmonAndTheRuntimeWithNoOptions(t *testing.T) {
	s := newService(t)
	s.produce(s.newClient(kgo.ClientID("billing")), 3)

	got := scrape(t, s.Handler())
	assert.Equal(t, map[string]float64{"billing": 3}, got.sumBy("messaging_client_sent_messages_total", "kmon_client_name"))
	assert.Equal(t, map[string]float64{"billing": 1}, got.sumBy("kmon_sender_alive", "kmon_client_name"))
	assert.Contains(t, got, "go_goroutines")
	assert.NotContains(t, got, "kgo_connects_total", "kprom is for clients that ask")
	assert.NotContains(t, got, "kmonprom_claim")
}

func TestJoinsTheServicesOwnRegistry(t *testing.T) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.NewCounter(prometheus.CounterOpts{Name: "invoices_total"}))
	s := newService(t, kmonprom.WithRegistry(registry, registry))
	s.produce(s.newClient(s.KpromHooks()), 1)

	got := scrape(t, s.Handler())
	assert.Contains(t, got, "invoices_total")
	assert.Contains(t, got, "kmon_sender_alive")
	assert.Contains(t, got, "kgo_connects_total")
	assert.NotContains(t, got, "go_goroutines")

	_, err := kmonprom.New(kmonprom.WithRegistry(registry, registry))
	assert.EqualError(t, err, "kmonprom: the registry already has an Exporter; share that one")
}

func TestViewsApply(t *testing.T) {
	drop := sdkmetric.NewView(sdkmetric.Instrument{Name: "kmon.sender.alive"}, sdkmetric.Stream{Aggregation: sdkmetric.AggregationDrop{}})
	s := newService(t, kmonprom.WithProviderOptions(sdkmetric.WithView(drop)))
	s.produce(s.newClient(), 1)

	got := scrape(t, s.Handler())
	assert.Contains(t, got, "kmon_sender_pending_age_seconds")
	assert.NotContains(t, got, "kmon_sender_alive")
}

func TestFailingCollectorDoesNotFailTheScrape(t *testing.T) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		out <- prometheus.NewInvalidMetric(prometheus.NewDesc("invoices", "", nil, nil), errors.New("the database is down"))
	}))
	s := newService(t, kmonprom.WithRegistry(registry, registry))
	s.produce(s.newClient(), 1)

	assert.Contains(t, scrape(t, s.Handler()), "kmon_sender_alive")
	s.requireOneError("the database is down")
}

func TestBadOptionsAreExplained(t *testing.T) {
	var unmade *prometheus.Registry
	for _, c := range []struct {
		option      kmonprom.Option
		explanation string
	}{
		{nil, "kmonprom: an option is nil"},
		{kmonprom.WithRegistry(nil, prometheus.NewRegistry()), "WithRegistry: the registerer or the gatherer is nil"},
		{kmonprom.WithRegistry(prometheus.NewRegistry(), nil), "WithRegistry: the registerer or the gatherer is nil"},
		{kmonprom.WithRegistry(unmade, unmade), "WithRegistry: the registerer or the gatherer is nil"},
		{kmonprom.WithProviderOptions(nil), "WithProviderOptions: an option is nil"},
		{kmonprom.WithKprom("billing", nil), "WithKprom: an option is nil"},
		{kmonprom.WithKprom("kmon"), "would clash with kmon's"},
		{kmonprom.WithKprom("my-app"), `"my-app" cannot begin a metric name`},
	} {
		_, err := kmonprom.New(c.option)
		require.ErrorContains(t, err, c.explanation)
	}
}

// Package kmonprom serves kmon's metrics to Prometheus, for a service that has
// no OpenTelemetry pipeline, and kprom's beside them, for one that has kprom
// dashboards:
//
//	prom, err := kmonprom.New(kmonprom.WithKprom("billing"))
//	mon, err := kmon.New(kmon.WithMeterProvider(prom.MeterProvider()))
//	cl, err := mon.NewClient(prom.KpromHooks(), kgo.SeedBrokers("localhost:9092"))
//	http.Handle("/metrics", prom.Handler())
package kmonprom

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel"
	otelprom "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
)

// An Exporter joins a MeterProvider and any number of clients' kprom metrics in
// one Prometheus registry. It is safe for concurrent use. It works only when
// scraped, and has nothing to close.
type Exporter struct {
	provider *sdkmetric.MeterProvider
	handler  http.Handler
	kprom    *kpromClients
}

// New returns an Exporter. A registry can have only one.
func New(opts ...Option) (*Exporter, error) {
	cfg, err := newConfig(opts)
	if err != nil {
		return nil, fmt.Errorf("kmonprom: %w", err)
	}
	if err := claim(cfg.registerer); err != nil {
		return nil, fmt.Errorf("kmonprom: %w", err)
	}
	reader, err := otelprom.New(otelprom.WithRegisterer(cfg.registerer))
	if err != nil {
		return nil, fmt.Errorf("kmonprom: %w", err)
	}
	return &Exporter{
		provider: sdkmetric.NewMeterProvider(append(cfg.providerOpts, sdkmetric.WithReader(reader))...),
		handler: promhttp.HandlerFor(cfg.gatherer, promhttp.HandlerOpts{
			ErrorHandling: promhttp.ContinueOnError,
			ErrorLog:      scrapeErrors{},
		}),
		kprom: newKpromClients(cfg.kprom, cfg.registerer),
	}, nil
}

// claim marks a registry with a metric that has no series. The registry cannot
// see a second OpenTelemetry exporter for itself until their series clash.
func claim(registerer prometheus.Registerer) error {
	err := registerer.Register(prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "kmonprom_claim"}, nil))
	if _, taken := errors.AsType[prometheus.AlreadyRegisteredError](err); taken {
		return errors.New("the registry already has an Exporter; share that one")
	}
	return err
}

// MeterProvider returns the provider to give to kmon.WithMeterProvider. The
// service's own instruments can use it too.
func (e *Exporter) MeterProvider() metric.MeterProvider { return e.provider }

// Handler serves the registry at any path. If a collector fails it still serves
// the others, and gives the error to otel.Handle.
func (e *Exporter) Handler() http.Handler { return e.handler }

// KpromHooks returns the option that gives one client kprom's metrics, until it
// is closed or its context ends. Call it for each client: franz-go does not tell
// a hook who calls it, so open clients that share the result are counted as one.
//
// The series have one more label than kprom gives them, kprom_client: the Kafka
// client ID, with the lowest free suffix if an open client has that name.
func (e *Exporter) KpromHooks() kgo.Opt { return kgo.WithHooks(&kpromHooks{clients: e.kprom}) }

type scrapeErrors struct{}

func (scrapeErrors) Println(words ...any) {
	otel.Handle(fmt.Errorf("kmonprom: %s", fmt.Sprint(words...)))
}

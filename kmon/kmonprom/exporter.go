// Package kmonprom serves kmon's metrics to Prometheus, for a service that has no
// OpenTelemetry pipeline. It can also serve the metrics of kprom, franz-go's own
// Prometheus plugin, so that existing kprom dashboards keep working:
//
//	prom, err := kmonprom.New(kmonprom.WithKprom("billing"))
//	mon, err := kmon.New(kmon.WithMeterProvider(prom.MeterProvider()))
//	cl, err := mon.NewClient(prom.KpromHooks(), kgo.SeedBrokers("localhost:9092"))
//	http.Handle("/metrics", prom.Handler())
//
// [Exporter.AttachKafkaExporter] does the same for the dashboards and rules of kafka_exporter.
package kmonprom

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"
	otelprom "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
)

// An Exporter puts the metrics of a MeterProvider, and the kprom metrics of any number
// of clients, in one Prometheus registry. It is safe for concurrent use. It does no work
// between scrapes, and does not need to be closed.
type Exporter struct {
	provider *sdkmetric.MeterProvider
	handler  http.Handler
	kprom    *kpromClients
	kafka    *kafkaExporter
}

// New returns an Exporter. It returns an error if an option is invalid, or if the
// registry already has an Exporter.
func New(opts ...Option) (*Exporter, error) {
	cfg, err := newConfig(opts)
	if err != nil {
		return nil, fmt.Errorf("kmonprom: %w", err)
	}
	if err := claimRegistry(cfg.registerer); err != nil {
		return nil, fmt.Errorf("kmonprom: %w", err)
	}
	reader, err := otelprom.New(append(cfg.readerOpts, otelprom.WithRegisterer(cfg.registerer))...)
	if err != nil {
		return nil, fmt.Errorf("kmonprom: %w", err)
	}
	kafka := &kafkaExporter{}
	if !cfg.ownsRegistry {
		kafka.registerer = cfg.registerer
	}
	handler, err := newHandler(cfg.gatherer, kafka)
	if err != nil {
		return nil, fmt.Errorf("kmonprom: %w", err)
	}
	return &Exporter{
		provider: sdkmetric.NewMeterProvider(append(cfg.providerOpts, sdkmetric.WithReader(reader))...),
		handler:  handler,
		kprom:    newKpromClients(cfg.kprom, cfg.registerer),
		kafka:    kafka,
	}, nil
}

// claimRegistry registers a metric that has no series, so that a second Exporter on
// the same registry fails here. The registry would not otherwise notice a second
// OpenTelemetry exporter until their series clashed in a scrape.
func claimRegistry(registerer prometheus.Registerer) error {
	err := registerer.Register(prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "kmonprom_claim"}, nil))
	if _, taken := errors.AsType[prometheus.AlreadyRegisteredError](err); taken {
		return errors.New("the registry already has an Exporter; share that one")
	}
	return err
}

// MeterProvider returns the provider to give to kmon.WithMeterProvider. The
// service's own instruments can use it too.
func (e *Exporter) MeterProvider() metric.MeterProvider { return e.provider }

// Handler returns the handler for Prometheus to scrape, which may be mounted at any path.
// If one collector fails, it still serves the others and passes the error to otel.Handle.
func (e *Exporter) Handler() http.Handler { return e.handler }

// KpromHooks returns the option that gives one client kprom's metrics, until the client
// is closed or its context ends. Call it once for each client. franz-go does not tell a
// hook which client is calling, so open clients that share one result are counted as one.
//
// The series have one more label than kprom gives them, kprom_client. Its value is the
// client ID (client.id). If an open client already has that name, the lowest free
// suffix is added, as in "billing-2".
func (e *Exporter) KpromHooks() kgo.Opt { return kgo.WithHooks(&kpromHooks{clients: e.kprom}) }

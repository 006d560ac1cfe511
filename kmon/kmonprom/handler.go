package kmonprom

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/common/expfmt"
	"go.opentelemetry.io/otel"
)

// newHandler serves a registry, and after it those series of kafka that are not in it.
func newHandler(gatherer prometheus.Gatherer, kafka *kafkaExporter) (http.Handler, error) {
	opts := promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, ErrorLog: scrapeErrors{}}
	registryAlone := promhttp.HandlerFor(gatherer, opts)
	opts.DisableCompression = true
	uncompressed := promhttp.HandlerFor(gatherer, opts)

	// At promhttp's level of compression, that would be most of the cost of a large scrape.
	compress, err := gzhttp.NewWrapper(gzhttp.CompressionLevel(gzip.BestSpeed), gzhttp.ContentTypeFilter(gzhttp.CompressAllContentTypeFilter))
	if err != nil {
		return nil, err
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sources := kafka.unregistered()
		if sources == nil {
			registryAlone.ServeHTTP(w, r)
			return
		}
		compress(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			uncompressed.ServeHTTP(w, r)
			appendFamilies(w, r, sources.read())
		})).ServeHTTP(w, r)
	}), nil
}

// appendFamilies continues a response that promhttp has begun, in the format that it has chosen.
// That is never OpenMetrics, after whose last line nothing may follow.
func appendFamilies(w http.ResponseWriter, r *http.Request, sample *kafkaSample) {
	encoder := newFamilyEncoder(w, expfmt.Format(w.Header().Get("Content-Type")))
	wanted := r.URL.Query()["name[]"]
	for _, f := range kafkaFamilies() {
		if len(wanted) > 0 && !slices.Contains(wanted, f.name) {
			continue
		}
		if err := encoder.encode(f, sample); err != nil {
			otel.Handle(fmt.Errorf("kmonprom: sending %s: %w", f.name, err))
			return
		}
	}
}

// scrapeErrors passes what promhttp would log to OpenTelemetry's error handler.
type scrapeErrors struct{}

func (scrapeErrors) Println(words ...any) {
	otel.Handle(fmt.Errorf("kmonprom: %s", fmt.Sprint(words...)))
}

//go:build synctests

package kmonprom_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/common/expfmt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/kmon/kmonprom"
)

const kafkaMetrics = 15

func (f *kafkaFixture) countRequests(counts func(kmsg.Request) bool) *atomic.Int64 {
	var requests atomic.Int64
	f.Kfake().Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		if counts(req) {
			requests.Add(1)
		}
		return nil, nil, false
	})
	return &requests
}

func TestAScrapeAsksTheBrokersNothing(t *testing.T) {
	withKafka(t, func(t *testing.T, f *kafkaFixture) {
		f.commit("billing", 1, 1, 1)
		f.client.Close()
		f.attach()
		requests := f.countRequests(func(kmsg.Request) bool { return true })

		require.Len(t, scrape(t, f.prom.Handler()).kafkaSeries(), kafkaMetrics)
		time.Sleep(time.Second)
		assert.Zero(t, requests.Load())
		time.Sleep(nextSample)
		assert.Positive(t, requests.Load(), "a sample is counted")
	})
}

func TestEachFormatAndEncodingHasTheSameSeries(t *testing.T) {
	withKafka(t, func(t *testing.T, f *kafkaFixture) {
		f.commit("billing", 1, 1, 1)
		f.attach()
		want := scrape(t, f.prom.Handler()).kafkaSeries()
		require.Len(t, want, kafkaMetrics)

		for accept, format := range map[string]expfmt.FormatType{acceptText: expfmt.TypeTextPlain, acceptProtobuf: expfmt.TypeProtoDelim} {
			for accepted, encoding := range map[string]string{"gzip": "gzip", "identity": "", "gzip;q=0": ""} {
				request := httptest.NewRequest(http.MethodGet, "/metrics", nil)
				request.Header.Set("Accept", accept)
				request.Header.Set("Accept-Encoding", accepted)
				response := httptest.NewRecorder()
				f.prom.Handler().ServeHTTP(response, request)
				require.Equal(t, encoding, response.Header().Get("Content-Encoding"))
				served := expfmt.Format(response.Header().Get("Content-Type"))
				require.Equal(t, format, served.FormatType())

				var body io.Reader = response.Body
				if encoding == "gzip" {
					var err error
					body, err = gzip.NewReader(body)
					require.NoError(t, err)
				}
				got := decode(t, body, served)
				assert.Equal(t, want, got.kafkaSeries())
				assert.Contains(t, got, "kmon_group_lag")
			}
		}
	})
}

func TestAScrapeCanAskForSomeNames(t *testing.T) {
	withKafka(t, func(t *testing.T, f *kafkaFixture) {
		f.attach()
		response := httptest.NewRecorder()
		f.prom.Handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics?name[]=kafka_brokers", nil))
		got := decode(t, response.Body, expfmt.ResponseFormat(response.Header()))
		assert.Equal(t, map[string]values{"kafka_brokers": {"": 3}}, got.kafkaSeries())
	})
}

func TestTheServicesOwnRegistryHasTheSameSeries(t *testing.T) {
	withKafka(t, func(t *testing.T, f *kafkaFixture) {
		f.commit("billing", 1, 1, 1)
		f.attach()
		want := scrape(t, f.prom.Handler()).kafkaSeries()
		registry := prometheus.NewPedanticRegistry()
		f.attach(kmonprom.WithRegistry(registry, registry))

		assert.Equal(t, want, scrape(t, f.prom.Handler()).kafkaSeries())
		assert.Equal(t, want, scrape(t, promhttp.HandlerFor(registry, promhttp.HandlerOpts{})).kafkaSeries())
	})
}

func TestTwoClustersShareARegistryUnderLabelsOfTheirOwn(t *testing.T) {
	withKafka(t, func(t *testing.T, f *kafkaFixture) {
		registry := prometheus.NewRegistry()
		for _, site := range []string{"east", "west"} {
			f.attach(kmonprom.WithRegistry(prometheus.WrapRegistererWith(prometheus.Labels{"site": site}, registry), registry))
		}
		got := scrape(t, promhttp.HandlerFor(registry, promhttp.HandlerOpts{})).kafkaSeries()
		assert.Equal(t, values{"site=east,topic=orders": 3, "site=west,topic=orders": 3}, got["kafka_topic_partitions"])

		f.detach()
		assert.Equal(t, values{"site=east": 3}, f.values("kafka_brokers"))
	})
}

func TestOneClusterIsAttachedAtATime(t *testing.T) {
	registry := prometheus.NewRegistry()
	for name, opts := range map[string][]kmonprom.Option{"by default": nil, "WithRegistry": {kmonprom.WithRegistry(registry, registry)}} {
		t.Run(name, func(t *testing.T) {
			withKafka(t, func(t *testing.T, f *kafkaFixture) {
				f.commit("billing", 1)
				f.attach(opts...)
				_, err := f.prom.AttachKafkaExporter(f.watcher, nil)
				require.ErrorContains(t, err, "a cluster is already attached")
				require.Len(t, scrape(t, f.prom.Handler()).kafkaSeries(), kafkaMetrics)

				f.detach()
				assert.Empty(t, scrape(t, f.prom.Handler()).kafkaSeries())
				_, err = f.prom.AttachKafkaExporter(nil, nil)
				require.EqualError(t, err, "kmonprom: AttachKafkaExporter: the Watcher and the View are both nil")
				_, err = f.prom.AttachKafkaExporter(f.watcher, nil)
				require.NoError(t, err)
				f.detach() // it must not detach its successor
				assert.Equal(t, ofBilling(values{"0": 9}), f.values("kafka_consumergroup_lag"))
				assert.Empty(t, f.values("kafka_brokers"))
			})
		})
	}
}

func TestAClosedWatcherOrViewHasNoSeries(t *testing.T) {
	withKafka(t, func(t *testing.T, f *kafkaFixture) {
		f.commit("billing", 1)
		f.attach()
		f.watcher.Close()
		assert.Empty(t, f.values("kafka_consumergroup_members"))
		assert.Equal(t, values{"": 3}, f.values("kafka_brokers"))
		f.view.Close()
		assert.Empty(t, scrape(t, f.prom.Handler()).kafkaSeries())
	})
}

func TestTheViewAsksForLogStartsOnlyWhileItIsAttached(t *testing.T) {
	withKafka(t, func(t *testing.T, f *kafkaFixture) {
		f.attach()
		requests := f.countRequests(func(req kmsg.Request) bool { return req.Key() == kmsg.ListOffsets.Int16() })
		require.NoError(t, f.view.Sample(t.Context()))
		synctest.Wait()
		require.EqualValues(t, 2*3, requests.Swap(0))

		f.detach()
		require.NoError(t, f.view.Sample(t.Context()))
		assert.EqualValues(t, 3, requests.Load())
	})
}

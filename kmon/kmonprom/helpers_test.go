package kmonprom_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel"
	"go.uber.org/goleak"

	"example.com/kmon/kmon"
	"example.com/kmon/kmon/kmonprom"
	"example.com/kmon/kmon/kmontest"
)

const (
	waitLimit = 30 * time.Second
	recheck   = 10 * time.Millisecond
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// service is a Monitor that exports through kmonprom, and a cluster for its clients.
type service struct {
	*kmonprom.Exporter
	t       *testing.T
	cluster *kmontest.Cluster
	monitor *kmon.Monitor

	mu       sync.Mutex
	reported []error // to otel.Handle
}

// newService takes over OpenTelemetry's error handler, so its test cannot be parallel.
func newService(t *testing.T, opts ...kmonprom.Option) *service {
	t.Helper()
	s := &service{t: t}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.reported = append(s.reported, err)
	}))
	t.Cleanup(func() { require.Empty(t, s.takeErrors()) })

	var err error
	s.cluster, err = kmontest.NewCluster(kmontest.WithBrokers(1), kmontest.WithTopic("orders", 1))
	require.NoError(t, err)
	t.Cleanup(s.cluster.Close)
	s.Exporter, err = kmonprom.New(opts...)
	require.NoError(t, err)
	s.monitor, err = kmon.New(kmon.WithMeterProvider(s.MeterProvider()))
	require.NoError(t, err)
	t.Cleanup(s.monitor.Close)
	return s
}

func (s *service) takeErrors() []error {
	s.mu.Lock()
	defer s.mu.Unlock()
	reported := s.reported
	s.reported = nil
	return reported
}

func (s *service) requireOneError(text string) {
	s.t.Helper()
	reported := s.takeErrors()
	require.Len(s.t, reported, 1)
	require.ErrorContains(s.t, reported[0], text)
}

func (s *service) newClient(opts ...kgo.Opt) *kgo.Client {
	s.t.Helper()
	cl, err := s.monitor.NewClient(append(s.cluster.ClientOptions(), opts...)...)
	require.NoError(s.t, err)
	s.t.Cleanup(cl.Close)
	return cl
}

func (s *service) produce(cl *kgo.Client, records int) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), waitLimit)
	defer cancel()
	for range records {
		require.NoError(s.t, cl.ProduceSync(ctx, &kgo.Record{Topic: "orders", Value: []byte("x")}).FirstErr())
	}
}

func (s *service) consumeOne(cl *kgo.Client) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), waitLimit)
	defer cancel()
	require.Len(s.t, cl.PollRecords(ctx, 1).Records(), 1)
}

// families are a scrape's metrics, by name.
type families map[string]*dto.MetricFamily

func scrape(t require.TestingT, handler http.Handler) families {
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	require.Equal(t, http.StatusOK, response.Code, response.Body.String())
	parser := expfmt.NewTextParser(model.LegacyValidation)
	parsed, err := parser.TextToMetricFamilies(response.Body)
	require.NoError(t, err)
	return parsed
}

// sumBy adds up a counter's or a gauge's values, or a histogram's counts, by one label.
func (f families) sumBy(name, label string) map[string]float64 {
	sums := map[string]float64{}
	for _, m := range f[name].GetMetric() {
		for _, pair := range m.GetLabel() {
			if pair.GetName() == label {
				sums[pair.GetValue()] += m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
			}
		}
	}
	return sums
}

package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	commonpb "go.opentelemetry.io/proto/slim/otlp/common/v1"
	logspb "go.opentelemetry.io/proto/slim/otlp/logs/v1"
	metricspb "go.opentelemetry.io/proto/slim/otlp/metrics/v1"
	resourcepb "go.opentelemetry.io/proto/slim/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"example.com/kmon/kmon"
)

const serviceName = "billing-under-test"

// A receiver is an OTLP/HTTP endpoint on loopback that keeps what it is sent, in order.
type receiver struct {
	url string

	mu      sync.Mutex
	metrics []*metricspb.Metric // of kmon's scope
	logs    []*logspb.LogRecord // of kmon's scope
	spans   []*tracepb.Span
}

func newReceiver(t *testing.T) *receiver {
	r := new(receiver)
	checkResource := func(resource *resourcepb.Resource) {
		assert.Equal(t, serviceName, attr(resource.Attributes, "service.name").GetStringValue())
		assert.NotEmpty(t, attr(resource.Attributes, "service.instance.id").GetStringValue())
	}
	// An export request and the *Data message of its signal are the same on the wire.
	mux := http.NewServeMux()
	mux.Handle("POST /v1/metrics", decode(t, &r.mu, func(data *metricspb.MetricsData) {
		for _, resource := range data.ResourceMetrics {
			checkResource(resource.Resource)
			for _, scope := range resource.ScopeMetrics {
				if scope.Scope.Name == kmon.ScopeName {
					r.metrics = append(r.metrics, scope.Metrics...)
				}
			}
		}
	}))
	mux.Handle("POST /v1/logs", decode(t, &r.mu, func(data *logspb.LogsData) {
		for _, resource := range data.ResourceLogs {
			checkResource(resource.Resource)
			for _, scope := range resource.ScopeLogs {
				if scope.Scope.Name == kmon.ScopeName {
					r.logs = append(r.logs, scope.LogRecords...)
				}
			}
		}
	}))
	mux.Handle("POST /v1/traces", decode(t, &r.mu, func(data *tracepb.TracesData) {
		for _, resource := range data.ResourceSpans {
			checkResource(resource.Resource)
			for _, scope := range resource.ScopeSpans {
				r.spans = append(r.spans, scope.Spans...)
			}
		}
	}))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

// decode calls keep with each request's message, under mu.
func decode[M proto.Message](t *testing.T, mu *sync.Mutex, keep func(M)) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return // the exporter gave up
		}
		var none M
		message := none.ProtoReflect().New().Interface().(M)
		if !assert.NoError(t, proto.Unmarshal(body, message)) {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		keep(message)
	}
}

// exports returns a metric once for each export that had it.
func (r *receiver) exports(name string) []*metricspb.Metric {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.metrics), func(m *metricspb.Metric) bool { return m.Name != name })
}

// latest returns a metric as it was last exported, or nil.
func (r *receiver) latest(name string) *metricspb.Metric {
	exports := r.exports(name)
	if len(exports) == 0 {
		return nil
	}
	return exports[len(exports)-1]
}

// total is what a backend makes of a sum or of a histogram's count: deltas add
// up, and a cumulative value replaces the one before.
func (r *receiver) total(name string) (total int64) {
	for _, metric := range r.exports(name) {
		if temporality(metric) == cumulative {
			total = 0
		}
		for _, point := range metric.GetSum().GetDataPoints() {
			total += point.GetAsInt()
		}
		for _, point := range metric.GetHistogram().GetDataPoints() {
			total += int64(point.Count)
		}
	}
	return total
}

func (r *receiver) spansNamed(name string) []*tracepb.Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.spans), func(s *tracepb.Span) bool { return s.Name != name })
}

// stallLog returns the first record with this body about produce_stalled, or nil.
func (r *receiver) stallLog(body string) *logspb.LogRecord {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, record := range r.logs {
		if record.Body.GetStringValue() == body && attr(record.Attributes, "code").GetStringValue() == "produce_stalled" {
			return record
		}
	}
	return nil
}

const (
	cumulative = metricspb.AggregationTemporality_AGGREGATION_TEMPORALITY_CUMULATIVE
	delta      = metricspb.AggregationTemporality_AGGREGATION_TEMPORALITY_DELTA
)

func temporality(metric *metricspb.Metric) metricspb.AggregationTemporality {
	if sum := metric.GetSum(); sum != nil {
		return sum.AggregationTemporality
	}
	return metric.GetHistogram().GetAggregationTemporality()
}

func attr(attrs []*commonpb.KeyValue, key string) *commonpb.AnyValue {
	for _, a := range attrs {
		if a.Key == key {
			return a.Value
		}
	}
	return nil
}

// list returns the elements of an array, each read by get.
func list[T string | int64](array *commonpb.AnyValue, get func(*commonpb.AnyValue) T) (elements []T) {
	for _, element := range array.GetArrayValue().GetValues() {
		elements = append(elements, get(element))
	}
	return elements
}

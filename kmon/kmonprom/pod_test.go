//go:build synctests

package kmonprom_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/kmon/kmon/kmonprom"
	"example.com/kmon/kmon/kmontest"
	"example.com/kmon/kmon/kmonview"
)

func compactViews() kmonprom.Option {
	return kmonprom.WithProviderOptions(sdkmetric.WithView(kmonview.Compact()...))
}

func forEachPod(t *testing.T, test func(*testing.T, pod)) {
	for name, shape := range map[string]pod{
		"plain":               {topics: 1},
		"full":                {topics: 3, transactional: true, tracksJobs: true},
		"full, KIP-848":       {topics: 3, transactional: true, tracksJobs: true, kip848: true},
		"full, in one client": {topics: 3, transactional: true, tracksJobs: true, oneClient: true},
	} {
		t.Run(name, func(t *testing.T) {
			kmontest.Virtual(t, func(t *testing.T) { test(t, shape) })
		})
	}
}

func TestAPodExportsAtMost700Series(t *testing.T) {
	forEachPod(t, func(t *testing.T, shape pod) {
		p := shape.run(t)
		got := scrape(t, p.Handler())
		assert.Len(t, got.sumBy("kmon_produce_request_duration_seconds", "kmon_broker_id"), podBrokers)
		assert.Len(t, got["kmon_consumer_lag"].GetMetric(), podPartitions)
		assert.Len(t, got.sumBy("kmon_rebalance_episodes_total", "kmon_rebalance_trigger"), 2)
		assert.NotContains(t, got, "kmon_series_folded")

		lines := p.sampleLines()
		t.Log(lines, "series")
		assert.LessOrEqual(t, lines, 700)
	})
}

func TestAPodWithTheCompactViewsExportsUnder300Series(t *testing.T) {
	forEachPod(t, func(t *testing.T, shape pod) {
		p := shape.run(t, compactViews())
		got := scrape(t, p.Handler())
		assert.Len(t, got["kmon_consumer_lag"].GetMetric(), shape.topics)
		assert.Len(t, got["kmon_consumer_time_lag_seconds"].GetMetric(), podPartitions)
		assert.Contains(t, got.sumBy("kmon_finding_active", "kmon_finding_code"), "produce_stalled")
		assert.Positive(t, got.sumBy("kmon_request_duration_seconds", "kmon_request_api")["Fetch"])

		lines := p.sampleLines()
		t.Log(lines, "series")
		assert.Less(t, lines, 300)
	})
}

func scrapeProtobuf(t *testing.T, handler http.Handler) families {
	format := expfmt.NewFormat(expfmt.TypeProtoDelim)
	request := httptest.NewRequest(http.MethodGet, "/metrics", nil)
	request.Header.Set("Accept", string(format))
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, request)
	require.Equal(t, http.StatusOK, response.Code)

	all := families{}
	decoder := expfmt.NewDecoder(response.Body, format)
	for {
		family := new(dto.MetricFamily)
		err := decoder.Decode(family)
		if errors.Is(err, io.EOF) {
			return all
		}
		require.NoError(t, err)
		all[family.GetName()] = family
	}
}

// storedSeries counts as Prometheus stores: one series for a native histogram, and for
// any other its buckets, +Inf, count and sum.
func (f families) storedSeries() (series int) {
	for _, family := range f {
		for _, m := range family.GetMetric() {
			switch h := m.GetHistogram(); {
			case m.Summary != nil:
				series += len(m.Summary.GetQuantile()) + 2
			case h != nil && h.Schema == nil:
				series += len(h.GetBucket()) + 3
			default:
				series++
			}
		}
	}
	return series
}

func TestAPodWithNativeHistograms(t *testing.T) {
	forEachPod(t, func(t *testing.T, shape pod) {
		got := scrapeProtobuf(t, shape.run(t, kmonprom.WithNativeHistograms()).Handler())
		require.Len(t, got["kmon_produce_request_duration_seconds"].GetMetric(), podBrokers)
		for name, family := range got {
			for _, m := range family.GetMetric() {
				if h := m.GetHistogram(); h != nil {
					assert.NotNil(t, h.Schema, name)
					assert.Empty(t, h.GetBucket(), name)
					assert.Positive(t, h.GetSampleCount(), name)
				}
			}
		}
		t.Log(got.storedSeries(), "series")
		assert.Less(t, got.storedSeries(), 330)
		if shape.topics == 1 {
			assert.Less(t, got.storedSeries(), 300)
		}
	})
}

func TestAPodWithNativeHistogramsAndTheCompactViews(t *testing.T) {
	forEachPod(t, func(t *testing.T, shape pod) {
		got := scrapeProtobuf(t, shape.run(t, kmonprom.WithNativeHistograms(), compactViews()).Handler())
		roundTrips := got["kmon_produce_request_duration_seconds"].GetMetric()
		require.Len(t, roundTrips, 1)
		assert.NotNil(t, roundTrips[0].GetHistogram().Schema)
		t.Log(got.storedSeries(), "series")
		assert.Less(t, got.storedSeries(), 300)
	})
}

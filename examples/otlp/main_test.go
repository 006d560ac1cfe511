package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	commonpb "go.opentelemetry.io/proto/slim/otlp/common/v1"
	logspb "go.opentelemetry.io/proto/slim/otlp/logs/v1"
	metricspb "go.opentelemetry.io/proto/slim/otlp/metrics/v1"

	"example.com/kmon/kmon/kmontest"
)

const (
	sent     = "messaging.client.sent.messages"
	consumed = "messaging.client.consumed.messages"
	rtt      = "kmon.produce.request.duration"
	owned    = "kmon.member.partition.owned"
)

func TestCountsAreExactUnderEachTemporality(t *testing.T) {
	for preference, want := range map[string]metricspb.AggregationTemporality{"cumulative": cumulative, "delta": delta} {
		t.Run(preference, func(t *testing.T) {
			s := start(t, "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE="+preference)
			// In separate exports, so that a total sent as a delta, or the reverse, would show.
			s.order(4)
			s.awaitTotal(sent, 4)
			s.order(5)
			s.awaitTotal(sent, 9)

			s.awaitTotal(owned, partitions)
			assert.Equal(t, cumulative, temporality(s.latest(owned)), "an up-down counter is never a delta")
			s.stop()

			// Each invoice is a request of its own.
			for name, total := range map[string]int64{sent: 9, consumed: 9, rtt: 9, "kmon.rebalance.duration": 1} {
				assert.Equal(t, want, temporality(s.latest(name)), name)
				assert.Equal(t, total, s.total(name), name)
			}
		})
	}
}

func TestExponentialHistogramsReplaceTheBuckets(t *testing.T) {
	const orders, delay = 3, 50 * time.Millisecond
	s := start(t, "OTEL_EXPORTER_OTLP_METRICS_DEFAULT_HISTOGRAM_AGGREGATION=base2_exponential_bucket_histogram")
	s.SlowBroker(kmontest.AllBrokers, delay)
	s.order(orders)
	s.awaitTotal(sent, orders)
	s.stop()

	points := s.latest(rtt).GetExponentialHistogram().GetDataPoints()
	require.Len(t, points, 1)
	var inBuckets uint64
	for _, count := range points[0].Positive.BucketCounts {
		inBuckets += count
	}
	assert.EqualValues(t, orders, inBuckets)
	assert.GreaterOrEqual(t, points[0].GetMin(), delay.Seconds())
}

func TestViewsSumLagAndDropLead(t *testing.T) {
	s := start(t)
	// The service waits for its first invoice, and so leaves the next orders unread.
	silence := s.SilenceBroker(kmontest.AllBrokers, kmsg.InitProducerID)
	defer silence.Undo()
	s.order(1)
	s.await("the first invoice", func() bool { return silence.Hits() > 0 })
	s.order(partitions)

	s.awaitTotal("kmon.consumer.lag", partitions)
	points := s.latest("kmon.consumer.lag").GetSum().DataPoints
	require.Len(t, points, 1)
	assert.Equal(t, "orders", attr(points[0].Attributes, "messaging.destination.name").GetStringValue())
	assert.Len(t, s.latest("kmon.consumer.time_lag").GetGauge().GetDataPoints(), partitions, "no View touches it")
	assert.Empty(t, s.exports("kmon.consumer.lead"))
}

func TestKotelTracesRecordsAndKmonRebalancesOnOneClient(t *testing.T) {
	s := start(t)
	s.order(1)
	s.await("the order's processing", func() bool { return len(s.spansNamed("orders process")) > 0 })
	s.stop()

	processed := s.spansNamed("orders process")
	published := s.spansNamed("invoices publish")
	require.Len(t, processed, 1)
	require.Len(t, published, 1)
	assert.Equal(t, processed[0].SpanId, published[0].ParentSpanId)
	assert.EqualValues(t, 1, s.total(sent))

	rebalances := s.spansNamed("rebalance")
	require.Len(t, rebalances, 1)
	join := rebalances[0]
	assert.Equal(t, "first_join", attr(join.Attributes, "kmon.rebalance.trigger").GetStringValue())
	assert.Equal(t, []string{"orders-0", "orders-1", "orders-2"},
		list(attr(join.Attributes, "kmon.partition.gained"), (*commonpb.AnyValue).GetStringValue))
	assert.EqualValues(t, partitions, attr(join.Attributes, "kmon.partition.gained.count").GetIntValue())
	for _, name := range []string{"join", "sync"} {
		phases := s.spansNamed(name)
		require.NotEmpty(t, phases, name)
		assert.Equal(t, join.SpanId, phases[0].ParentSpanId, name)
	}
}

func TestFindingsBecomeLogRecords(t *testing.T) {
	s := start(t)
	fault := s.FailPartition("invoices", 0, kerr.NotEnoughReplicas)
	defer fault.Undo()
	s.order(1)

	s.await("the finding", func() bool { return s.stallLog("kmon: finding started") != nil })
	started := s.stallLog("kmon: finding started")
	assert.Equal(t, logspb.SeverityNumber_SEVERITY_NUMBER_ERROR, started.SeverityNumber)
	for key, want := range map[string]string{"cause": "NOT_ENOUGH_REPLICAS", "client": "biller", "topic": "invoices"} {
		assert.Equal(t, want, attr(started.Attributes, key).GetStringValue(), key)
	}
	assert.Equal(t, []int64{0}, list(attr(started.Attributes, "partitions"), (*commonpb.AnyValue).GetIntValue))

	fault.Undo()
	s.await("its end", func() bool { return s.stallLog("kmon: finding cleared") != nil })
	assert.Equal(t, logspb.SeverityNumber_SEVERITY_NUMBER_INFO, s.stallLog("kmon: finding cleared").SeverityNumber)
}

func TestBadFlagsAreExplained(t *testing.T) {
	t.Setenv("KAFKA_BROKERS", "")
	_, err := parseFlags(nil)
	require.ErrorContains(t, err, "no brokers")
	_, err = parseFlags([]string{"127.0.0.1:1"})
	require.ErrorContains(t, err, "unexpected argument")
}

package service

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/attribute"

	"example.com/kmon/assign"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/kmonprom"
	"example.com/kmon/kmon/kmontest"
)

func member() []kgo.Opt {
	return []kgo.Opt{
		kgo.ClientID("billing"), kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.Balancers(assign.Fair()),
	}
}

func produceAndConsume(t *testing.T, cl *kgo.Client) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	require.NoError(t, cl.ProduceSync(ctx, &kgo.Record{Topic: "orders", Value: []byte("1")}).FirstErr())
	fetches := cl.PollFetches(ctx)
	require.NoError(t, fetches.Err())
	require.Equal(t, 1, fetches.NumRecords())
}

func get(t *testing.T, handler http.Handler, path string) string {
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	require.Equal(t, http.StatusOK, response.Code, path)
	return response.Body.String()
}

func TestAMonitoredClientIsScraped(t *testing.T) {
	cluster, err := kmontest.NewCluster(kmontest.WithTopic("orders", 3))
	require.NoError(t, err)
	defer cluster.Close()
	prom, err := kmonprom.New()
	require.NoError(t, err)
	mon, err := kmon.New(kmon.WithMeterProvider(prom.MeterProvider()))
	require.NoError(t, err)
	defer mon.Close()
	cl, err := mon.NewClient(append(append(member(), prom.KpromHooks()), cluster.ClientOptions()...)...)
	require.NoError(t, err)
	defer cl.Close()

	produceAndConsume(t, cl)
	assert.Empty(t, mon.Report().Clients[0].Gaps)
	get(t, mon.Handler(), "/livez")
	scraped := get(t, prom.Handler(), "/metrics")
	assert.Regexp(t, `(?m)^messaging_client_sent_messages_total\{.*kmon_client_name="billing".*messaging_system_name="kafka".*\} 1$`, scraped)
	assert.Regexp(t, `(?m)^kmon_member_partition_owned\{.*\} 3$`, scraped)
	assert.Contains(t, scraped, "kmon_produce_request_duration_seconds_count{")
	assert.Contains(t, scraped, "kgo_connects_total{")
}

func TestTheKitAssertsOnMetrics(t *testing.T) {
	kit := kmontest.New(t, kmontest.WithTopic("orders", 3))
	produceAndConsume(t, kit.NewClient(member()...))
	kit.WaitMetric("messaging.client.sent.messages", 1, attribute.String("messaging.destination.name", "orders"))
}

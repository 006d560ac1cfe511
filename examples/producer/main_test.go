package main

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"example.com/kmon/kmon"
	"example.com/kmon/kmon/kmontest"
)

func TestShutdownDeliversAndExportsBufferedOrders(t *testing.T) {
	kit := kmontest.New(t, kmontest.WithTopic("orders", 1))
	slowness := kit.SlowBroker(kmontest.AllBrokers, 200*time.Millisecond)
	t.Setenv("KAFKA_BROKERS", strings.Join(kit.SeedBrokers(), ", "))
	reportURL, stop := start(t, "-interval", "5ms")

	var buffered int64
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		buffered = onlyClient(t, reportURL).Sender.BufferedRecords
		require.GreaterOrEqual(t, buffered, int64(10))
	}, time.Minute, 10*time.Millisecond)
	assertProbesPass(t, reportURL)
	exported := stop()
	require.Positive(t, slowness.Hits())
	slowness.Undo()

	ends, err := kadm.NewClient(kit.NewClient()).ListEndOffsets(t.Context(), "orders")
	require.NoError(t, err)
	written := ends["orders"][0].Offset
	assert.GreaterOrEqual(t, written, buffered)
	assert.Equal(t, float64(written), exportedValue(t, exported, "messaging.client.sent.messages"))
}

func TestBadFlagsAreExplained(t *testing.T) {
	t.Setenv("KAFKA_BROKERS", "")
	_, err := parseFlags(nil)
	require.ErrorContains(t, err, "no brokers")
	_, err = parseFlags([]string{"-brokers", "127.0.0.1:1", "-interval", "0"})
	require.ErrorContains(t, err, "not positive")
}

// start runs the service, and returns its report's URL and a function that stops
// it and gives what it exported.
func start(t *testing.T, args ...string) (reportURL string, stop func() string) {
	cfg, err := parseFlags(args)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	var exported strings.Builder
	ended := make(chan error, 1)
	go func() { ended <- run(ctx, cfg, listener, &exported) }()
	return "http://" + listener.Addr().String() + "/kafka/report.json", func() string {
		cancel()
		require.NoError(t, <-ended)
		return exported.String()
	}
}

func assertProbesPass(t *testing.T, reportURL string) {
	for _, probe := range []string{"/livez", "/readyz"} {
		response, err := http.Get(strings.TrimSuffix(reportURL, "/kafka/report.json") + probe)
		require.NoError(t, err)
		response.Body.Close()
		assert.Equal(t, http.StatusOK, response.StatusCode, probe)
	}
}

func onlyClient(t require.TestingT, reportURL string) kmon.Client {
	response, err := http.Get(reportURL)
	require.NoError(t, err)
	defer response.Body.Close()
	var report kmon.Report
	require.NoError(t, json.NewDecoder(response.Body).Decode(&report))
	require.Len(t, report.Clients, 1)
	return report.Clients[0]
}

// exportedValue returns a metric's only point in a single export.
func exportedValue(t *testing.T, exported, name string) float64 {
	var export struct {
		ScopeMetrics []struct {
			Metrics []struct {
				Name string
				Data struct{ DataPoints []struct{ Value float64 } }
			}
		}
	}
	require.NoError(t, json.Unmarshal([]byte(exported), &export))
	require.Len(t, export.ScopeMetrics, 1)
	for _, metric := range export.ScopeMetrics[0].Metrics {
		if metric.Name == name {
			require.Len(t, metric.Data.DataPoints, 1)
			return metric.Data.DataPoints[0].Value
		}
	}
	require.FailNow(t, name+" was not exported")
	return 0
}

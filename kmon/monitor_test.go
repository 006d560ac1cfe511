package kmon_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/kmontest"
)

func clientNames(mon *kmon.Monitor) (names []string) {
	for _, c := range mon.Report().Clients {
		names = append(names, c.Name)
	}
	return names
}

func TestBadOptionsNameTheirCause(t *testing.T) {
	for cause, opt := range map[string]kmon.Option{
		"WithMeterProvider":   kmon.WithMeterProvider(nil),
		"WithTracerProvider":  kmon.WithTracerProvider(nil),
		"WithGrace":           kmon.WithGrace(-time.Second),
		"nil":                 nil,
		"WithStuck":           kmon.WithStuck(0),
		"WithMaxTimeLag":      kmon.WithMaxTimeLag(0),
		"WithMaxPollInterval": kmon.WithMaxPollInterval(0),
		"WithLogger":          kmon.WithLogger(nil),
		"WithReadiness":       kmon.WithReadiness(nil),
	} {
		_, err := kmon.New(opt)
		require.ErrorContains(t, err, cause)
	}
	_, refused := kmon.New(kmon.WithHooksOnly(), kmon.WithMaxTimeLag(time.Minute))
	require.ErrorContains(t, refused, "WithMaxTimeLag needs the offsets that WithHooksOnly hides")

	k := kmontest.New(t)
	invalid := []kgo.Opt{kgo.ConsumeTopics("t"), kgo.AutoCommitMarks()}
	_, err := k.Monitor.NewClient(invalid...)
	require.EqualError(t, err, kgo.ValidateOpts(invalid...).Error())
	_, err = k.Monitor.NewClient(kmon.ClientName(""))
	require.ErrorContains(t, err, "ClientName")
	assert.Empty(t, clientNames(k.Monitor))
}

func TestNamesAreUniqueAmongOpenClients(t *testing.T) {
	k := kmontest.New(t)
	k.NewClient(kgo.ClientID("billing"))
	second := k.NewClient(kgo.ClientID("billing"))
	k.NewClient(kgo.ClientID("other"), kmon.ClientName("billing"))
	k.NewClient(kgo.ClientID("bad\xff"))
	k.NewClient()
	assert.Equal(t, []string{"bad\uFFFD", "billing", "billing-2", "billing-3", "kgo"}, clientNames(k.Monitor))

	second.Close()
	k.NewClient(kgo.ClientID("billing"))
	second.Close() // must not take its successor with it
	assert.Equal(t, []string{"bad\uFFFD", "billing", "billing-2", "billing-3", "kgo"}, clientNames(k.Monitor))
}

func TestGaugesEndWithTheirClientAndCountersStay(t *testing.T) {
	for _, end := range []string{"close", "cancel"} {
		t.Run(end, func(t *testing.T) {
			k := kmontest.New(t, kmontest.WithTopic("orders", 1))
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			cl := k.NewClient(kgo.WithContext(ctx))
			workload.Send(t, cl, "orders", 0, 4)
			k.RequireMetric(metrics.SenderAlive.Name, 1)

			if end == "close" {
				cl.Close()
			} else {
				cancel()
			}
			assert.Empty(t, clientNames(k.Monitor))
			assert.False(t, k.HasMetric(metrics.SenderAlive.Name))
			assert.False(t, k.HasMetric(metrics.BufferRecords.Name))
			k.RequireMetric(metrics.SentMessages.Name, 4)
			assert.Positive(t, k.Metric(metrics.ProduceDuration.Name))

			workload.Send(t, k.NewClient(), "orders", 0, 1)
			k.RequireMetric(metrics.SentMessages.Name, 5, metrics.KeyClient.String("kgo"))
		})
	}
}

func TestCloseLeavesClientsAndCountersAlone(t *testing.T) {
	others := goleak.IgnoreCurrent()
	t.Cleanup(func() { goleak.VerifyNone(t, others) })
	k := kmontest.New(t, kmontest.WithTopic("orders", 1))
	cl := k.NewClient()
	workload.Send(t, cl, "orders", 0, 1)

	k.Monitor.Close()
	k.Monitor.Close()
	k.RequireMetric(metrics.SentMessages.Name, 1)
	k.RequireMetric(metrics.ProduceDuration.Name, 1)
	assert.False(t, k.HasMetric(metrics.SenderAlive.Name))
	workload.Send(t, cl, "orders", 0, 1)

	_, err := k.Monitor.NewClient()
	require.ErrorIs(t, err, kmon.ErrClosed)
}

func get(h http.Handler, path string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
	return w
}

func TestReportIsServedAsJSONUnderAPrefix(t *testing.T) {
	k := kmontest.New(t, kmontest.WithTopic("orders", 2))
	k.NewClient(kgo.ClientID("<b>"), kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"))
	k.WaitMetric(metrics.PartitionsOwned.Name, 2)

	handler := http.StripPrefix("/kafka", k.Monitor.Handler())
	w := get(handler, "/kafka/report.json")
	require.Equal(t, http.StatusOK, w.Code)
	assert.Equal(t, "application/json", w.Header().Get("Content-Type"))
	assert.NotContains(t, w.Body.String(), "<b>")
	var report kmon.Report
	require.NoError(t, json.Unmarshal(w.Body.Bytes(), &report))
	assert.Equal(t, "<b>", report.Clients[0].Name)
	assert.Equal(t, map[string][]int32{"orders": {0, 1}}, report.Clients[0].Member.Owned)
	assert.Equal(t, http.StatusNotFound, get(handler, "/kafka/nothing").Code)
}

func TestReportIsACopy(t *testing.T) {
	k := kmontest.New(t, kmontest.WithTopic("orders", 2))
	k.NewClient(kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"))
	k.WaitMetric(metrics.PartitionsOwned.Name, 2)

	member := k.Monitor.Report().Clients[0].Member
	member.Owned["orders"][0] = 9
	member.Assignment.Members[0].Partitions = 9
	member.Rebalances[0].Phases[0].Name = "changed"
	member = k.Monitor.Report().Clients[0].Member
	assert.Equal(t, []int32{0, 1}, member.Owned["orders"])
	assert.Equal(t, 2, member.Assignment.Members[0].Partitions)
	assert.Equal(t, "join", member.Rebalances[0].Phases[0].Name)
}

package kmonprom_test

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/plugin/kprom"

	"example.com/kmon/kmon/kmonprom"
)

func countingRecords(opts ...kprom.Opt) kmonprom.Option {
	return kmonprom.WithKprom("kgo", append(opts, kprom.FetchAndProduceDetail(kprom.ByTopic, kprom.Records))...)
}

// waitProduced waits, since franz-go may call the hook after the promise.
func (s *service) waitProduced(label string, want map[string]float64) {
	s.t.Helper()
	require.EventuallyWithT(s.t, func(t *assert.CollectT) {
		assert.Equal(t, want, scrape(t, s.Handler()).sumBy("kgo_produce_records_total", label))
	}, waitLimit, recheck)
}

// kpromClients goes by a gauge that every client has from the start.
func kpromClients(t require.TestingT, s *service) []string {
	return slices.Sorted(maps.Keys(scrape(t, s.Handler()).sumBy("kgo_buffered_fetch_bytes", "kprom_client")))
}

func TestSeriesEqualThoseOfPlainKprom(t *testing.T) {
	opts := []kprom.Opt{
		kprom.Subsystem("kafka"),
		kprom.Histograms(kprom.RequestDurationE2E, kprom.RequestThrottled),
		kprom.WithStaticLabel(prometheus.Labels{"team": "payments"}),
	}
	s := newService(t, kmonprom.WithKprom("billing", opts...))
	plain := kprom.NewMetrics("billing", opts...)
	s.cluster.Throttle(0, time.Millisecond, kmsg.Produce)
	cl := s.newClient(s.KpromHooks(), kgo.WithHooks(plain), kgo.ConsumeTopics("orders"), kgo.FetchMaxWait(time.Second))
	s.produce(cl, 2)
	s.consumeOne(cl)
	require.NoError(t, cl.Ping(t.Context()))
	s.cluster.RefuseDials(0)
	require.Error(t, cl.Ping(t.Context()), "a client finds a connection dead only by using it")

	require.EventuallyWithT(t, func(t *assert.CollectT) {
		want := scrape(t, plain.Handler())
		got := scrape(t, s.Handler())
		// One for each hook that is passed on.
		for _, name := range []string{
			"connects_total", "disconnects_total", "request_duration_e2e_seconds",
			"request_throttled_seconds", "produce_bytes_total", "fetch_bytes_total",
		} {
			require.Contains(t, want, "billing_kafka_"+name)
		}
		for name := range want {
			for _, label := range []string{"team", "node_id", "topic"} {
				assert.Equal(t, want.sumBy(name, label), got.sumBy(name, label), "%s by %s", name, label)
			}
		}
	}, waitLimit, recheck)
}

func TestClientsWithOneIDAreToldApart(t *testing.T) {
	s := newService(t, countingRecords(kprom.WithClientLabel(), kprom.GoCollectors()))
	for records := 1; records <= 3; records++ {
		s.produce(s.newClient(s.KpromHooks(), kgo.ClientID("billing")), records)
	}
	s.waitProduced("kprom_client", map[string]float64{"billing": 1, "billing-2": 2, "billing-3": 3})
	s.waitProduced("client_id", map[string]float64{"billing": 6})
}

func TestOptionsServeAgainAfterClose(t *testing.T) {
	s := newService(t, countingRecords())
	hooks := s.KpromHooks()
	first := s.newClient(hooks)
	s.produce(first, 5)
	s.waitProduced("kprom_client", map[string]float64{"kgo": 5})
	first.Close()
	require.Empty(t, kpromClients(t, s))

	s.produce(s.newClient(hooks), 2)
	first.Close() // a second time, which must not touch its successor
	s.waitProduced("kprom_client", map[string]float64{"kgo": 2})
}

func TestCancelledClientLosesItsSeries(t *testing.T) {
	s := newService(t)
	ctx, cancel := context.WithCancel(t.Context())
	s.newClient(s.KpromHooks(), kgo.WithContext(ctx))
	require.Equal(t, []string{"kgo"}, kpromClients(t, s))
	cancel()
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.Empty(t, kpromClients(t, s)) }, waitLimit, recheck)
}

func TestSharedHooksCountAsOneAndSaySo(t *testing.T) {
	s := newService(t, countingRecords())
	hooks := s.KpromHooks()
	first := s.newClient(hooks)
	second := s.newClient(hooks)
	s.requireOneError("call KpromHooks for each")
	s.produce(first, 1)
	s.produce(second, 2)
	second.Close()
	s.waitProduced("kprom_client", map[string]float64{"kgo": 3})
}

func TestInvalidUTF8InAClientIDIsReplaced(t *testing.T) {
	s := newService(t)
	s.newClient(s.KpromHooks(), kgo.ClientID("bill\xffing"))
	assert.Equal(t, []string{"bill\uFFFDing"}, kpromClients(t, s))
}

func TestClientWorksWhenTheRegistryRefusesItsMetrics(t *testing.T) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.NewCounter(prometheus.CounterOpts{Name: "kgo_connects_total"}))
	s := newService(t, kmonprom.WithRegistry(registry, registry))
	cl := s.newClient(s.KpromHooks())
	s.requireOneError(`client "kgo" has no kprom metrics`)

	s.produce(cl, 1)
	assert.Contains(t, scrape(t, s.Handler()), "kmon_sender_alive")
	assert.Empty(t, kpromClients(t, s))
}

func TestChurnUnderScrapesLeavesNothingBehind(t *testing.T) {
	s := newService(t)
	var (
		churn  sync.WaitGroup
		closed [8][25]weak.Pointer[kgo.Client]
	)
	for worker := range closed {
		churn.Go(func() {
			for i := range closed[worker] {
				cl, err := kgo.NewClient(append(s.cluster.ClientOptions(), s.KpromHooks())...)
				if !assert.NoError(t, err) {
					return
				}
				assert.NoError(t, cl.Ping(t.Context()))
				cl.Close()
				closed[worker][i] = weak.Make(cl)
			}
		})
	}
	done := make(chan struct{})
	go func() {
		churn.Wait()
		close(done)
	}()
	for churning := true; churning; {
		select {
		case <-done:
			churning = false
		default:
			assert.LessOrEqual(t, len(kpromClients(t, s)), len(closed))
		}
	}

	for name := range scrape(t, s.Handler()) {
		assert.False(t, strings.HasPrefix(name, "kgo_"), name)
	}
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		runtime.GC()
		for _, clients := range closed {
			for _, cl := range clients {
				require.True(t, cl.Value() == nil, "a closed client is still held") //nolint:testifylint // Nil would print the whole client
			}
		}
	}, waitLimit, recheck)
	s.newClient(s.KpromHooks())
	assert.Equal(t, []string{"kgo"}, kpromClients(t, s), "every name is free again")
}

package monitoring_test

import (
	"fmt"
	"log/slog"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.opentelemetry.io/otel/metric"

	"example.com/kmon/examples/internal/promtest"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmonprom"
	"example.com/kmon/kmon/kmontest"
	"example.com/kmon/lag"
)

// A fleet is the processes that the dashboard shows, on a fake cluster that has something
// for each panel. Its thresholds are short, because Prometheus runs in real time.
type fleet struct {
	*kmontest.Kit
	t *testing.T
}

const (
	fleetCluster  = "east"
	fleetInterval = time.Second
	fleetGrace    = 2 * time.Second
)

// scrapeFleet starts Prometheus on a service in a pod, an exporter that has no pod label, and a
// Watcher that has no Monitor. It also returns the exporter's instance.
func scrapeFleet(t *testing.T) (p promtest.Server, exporter string) {
	promtest.FindProgram(t, "prometheus")
	f := fleet{t: t, Kit: kmontest.New(t,
		kmontest.WithTopic("orders", 3), kmontest.WithTopic("invoices", 1), kmontest.WithTopic("parcels", 1), kmontest.WithTopic("canary", 3),
	)}
	f.abandonBacklog("shipping", "parcels", 7)
	f.FailPartition("invoices", 0, kerr.NotEnoughReplicas, kmsg.Produce)
	f.FailPartition("canary", 0, kerr.NotEnoughReplicas, kmsg.Produce)
	f.reportDisks()
	f.reportQuorum()

	exporter = f.serve(f.runExporter)
	watcher := f.serve(func(provider metric.MeterProvider) { f.newWatcher(provider, lag.WithGroups("shipping")) })
	return promtest.Start(t, fmt.Sprintf(`
global: {scrape_interval: 1s}
scrape_configs:
  - {job_name: billing, static_configs: [{targets: [%q], labels: {namespace: shop, pod: billing-0}}]}
  - {job_name: exporter, static_configs: [{targets: [%q]}]}
  - {job_name: watcher, static_configs: [{targets: [%q]}]}
`, f.serve(f.runService), exporter, watcher)), exporter
}

// serve returns the address of the metrics of what start starts.
func (f fleet) serve(start func(metric.MeterProvider), opts ...kmonprom.Option) string {
	prom, err := kmonprom.New(opts...)
	require.NoError(f.t, err)
	start(prom.MeterProvider())
	server := httptest.NewServer(prom.Handler())
	f.t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func (f fleet) newMonitor(provider metric.MeterProvider) *kmon.Monitor {
	monitor, err := kmon.New(kmon.WithMeterProvider(provider), kmon.WithGrace(fleetGrace), kmon.WithLogger(slog.New(slog.DiscardHandler)))
	require.NoError(f.t, err)
	f.t.Cleanup(monitor.Close)
	return monitor
}

func (f fleet) newWatcher(provider metric.MeterProvider, opts ...lag.WatcherOption) *lag.Watcher {
	opts = append(opts, lag.WithMeterProvider(provider), lag.WithClusterName(fleetCluster), lag.WithInterval(fleetInterval))
	watcher, err := lag.NewWatcher(f.ClientOptions(), opts...)
	require.NoError(f.t, err)
	f.t.Cleanup(watcher.Close)
	return watcher
}

func (f fleet) runService(provider metric.MeterProvider) {
	monitor := f.newMonitor(provider)
	newClient := func(opts ...kgo.Opt) *kgo.Client {
		cl, err := monitor.NewClient(append(f.ClientOptions(), opts...)...)
		require.NoError(f.t, err)
		f.t.Cleanup(cl.Close)
		return cl
	}
	workload.Produce(f.t, newClient(workload.Manual()), "orders", 3, 100*time.Millisecond)
	workload.Produce(f.t, newClient(workload.Manual()), "invoices", 1, time.Second)
	workload.Poll(f.t, newClient(kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.AutoCommitInterval(fleetInterval)))
}

func (f fleet) runExporter(provider metric.MeterProvider) {
	monitor := f.newMonitor(provider)
	monitor.AttachWatcher(f.newWatcher(provider))

	view, err := cluster.New(f.ClientOptions(), cluster.WithMeterProvider(provider), cluster.WithClusterName(fleetCluster), cluster.WithInterval(fleetInterval))
	require.NoError(f.t, err)
	f.t.Cleanup(view.Close)
	monitor.Attach(view)

	probe, err := canary.New(f.ClientOptions(), "canary",
		canary.WithMeterProvider(provider), canary.WithClusterName(fleetCluster), canary.WithInterval(fleetInterval), canary.WithGrace(fleetGrace))
	require.NoError(f.t, err)
	f.t.Cleanup(probe.Close)
	monitor.Attach(probe)

	// A real finding about a group, and a real symptom, would take minutes to come.
	monitor.Attach(health.SourceFunc(func() []health.Finding {
		return []health.Finding{{Code: health.GroupStopped, SymptomOf: health.BrokerDown, Cluster: fleetCluster, Group: "shipping"}}
	}))
}

// abandonBacklog leaves a group with no member, and that many records after its commit.
func (f fleet) abandonBacklog(group, topic string, records int) {
	cl := f.NewClient(workload.Manual())
	defer cl.Close()
	workload.Send(f.t, cl, topic, 0, records)
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, 0, -1)
	require.NoError(f.t, kadm.NewClient(cl).CommitAllOffsets(f.t.Context(), group, offsets))
}

// reportDisks gives each broker a disk of a known size, which kfake's have not.
func (f fleet) reportDisks() {
	f.answer(kmsg.DescribeLogDirs, func(response kmsg.Response) {
		response.(*kmsg.DescribeLogDirsResponse).Dirs = []kmsg.DescribeLogDirsResponseDir{{Dir: "/data", TotalBytes: 100, UsableBytes: 60}}
	})
}

// reportQuorum gives the cluster a controller, which kfake does not describe.
func (f fleet) reportQuorum() {
	versions, err := kmsg.NewPtrApiVersionsRequest().RequestWith(f.t.Context(), f.NewClient())
	require.NoError(f.t, err)
	versions.ApiKeys = append(versions.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: kmsg.DescribeQuorum.Int16()})
	f.answer(kmsg.ApiVersions, func(response kmsg.Response) { response.(*kmsg.ApiVersionsResponse).ApiKeys = versions.ApiKeys })
	f.answer(kmsg.DescribeQuorum, func(response kmsg.Response) {
		log := kmsg.DescribeQuorumResponseTopic{Partitions: []kmsg.DescribeQuorumResponseTopicPartition{{LeaderID: 1}}}
		response.(*kmsg.DescribeQuorumResponse).Topics = []kmsg.DescribeQuorumResponseTopic{log}
	})
}

// answer has fill make the response to every request of a kind.
func (f fleet) answer(key kmsg.Key, fill func(kmsg.Response)) {
	f.Kfake().ControlKey(key.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		f.Kfake().KeepControl()
		response := request.ResponseKind()
		fill(response)
		return response, nil, true
	})
}

//go:build synctests

package kmon_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/assign"
	"example.com/kmon/hooks"
	"example.com/kmon/internal/task"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/page"
	"example.com/kmon/kmon/kmontest"
	"example.com/kmon/lag"
)

func render(t *testing.T, data *page.Data) *httptest.ResponseRecorder {
	renderer, err := page.New()
	require.NoError(t, err)
	body, err := renderer.Render(data)
	require.NoError(t, err)
	w := httptest.NewRecorder()
	w.Header().Set("Content-Security-Policy", page.Policy())
	_, _ = w.Write(body)
	return w
}

// renderExtremes returns a page that has every section, with long names and large numbers.
func renderExtremes(t *testing.T) *httptest.ResponseRecorder {
	const (
		name     = "com.example.payments.settlement.reconciliation_requests_eu_west_1.v2"
		memberID = "settlement-reconciler-6d9f7c5b84-x2k7p-0b0e6a1c-7f10-4c2a-9e55-35e314f9d1ee"
		location = "settlement.(*ReconciliationRepository[...]).SaveAllWithRetries.func1 (reconciliation_repository.go:1234)"
		cause    = "NOT_ENOUGH_REPLICAS_AFTER_APPEND"
	)
	now := time.Now()
	earlier := now.Add(-7 * time.Minute)
	offset, backlog := new(int64(1_234_567_890_123)), new(int64(123_456_789))
	waited, rate, latency := new(lag.Seconds(7*60+12)), new(123_456.0), new(0.123)

	finding := health.Finding{
		Code: health.RecordStuck, Severity: health.Warning, Cause: cause, SymptomOf: health.BlockedByTransaction,
		Cluster: name, Client: name, Group: name, Topic: name, Partitions: []int32{1, 3, 1000}, Broker: new(int32(1001)), Offset: offset,
		Location: location, Stack: []string{"sql.(*DB).ExecContext (sql.go:1666)", location}, Since: earlier,
		Message: "A record of " + name + " has been unfinished for 7m0s.", Advice: "Put a deadline on that call.",
	}
	partition := lag.Partition{
		Topic: name, Partition: 1000, Owner: memberID, Status: lag.FallingBehind, Cause: cause, Offset: offset, Lag: backlog, CommittedLag: backlog,
		Stages: &lag.Stages{Application: 120, Buffer: 1500, Broker: *backlog, Held: 8000}, RecentLag: []int64{1, 5, 3, 9}, Lead: backlog,
		TimeLag: waited, Uncommitted: &lag.Uncommitted{Waited: *waited}, CatchUpIn: waited, ProduceRate: rate, ConsumeRate: rate,
	}
	rebalance := hooks.Rebalance{
		Trigger: "first_join", Start: earlier, End: now, Phases: []hooks.Phase{{Name: "join", Start: earlier, End: now}}, Gained: 1000, Revoked: 1000, Lost: 1000,
	}
	client := hooks.Facts{
		Name:   name,
		Sender: hooks.Sender{State: hooks.Stuck, BufferedRecords: 50_000, MaxBufferedRecords: 50_000, PendingSince: earlier},
		Member: &hooks.Member{
			Group: name, Protocol: hooks.ClassicProtocol, Heartbeat: hooks.Active, AcceptedAt: now,
			Owned: map[string][]int32{name: {1000}}, Rebalances: []hooks.Rebalance{rebalance},
		},
	}
	client.Brokers.RoundTrips = []hooks.RoundTrips{{Broker: 1001, MeanSeconds: 75, MaxSeconds: 615}}
	summary := cluster.Summary{Partitions: 100_000, Offline: 1000, UnderReplicated: 10_000, SizeBytes: offset, WriteRate: rate}
	medians := canary.Latencies{Connect: latency, NoOp: latency, LeaderAck: latency, FullAck: latency, EndToEnd: latency}
	return render(t, &page.Data{
		Now: now, Host: memberID, Paused: true,
		Findings: []health.Finding{finding},
		Cleared:  page.Cleared{Entries: []page.ClearedFinding{{Finding: finding, At: now, FirstAt: earlier, Times: 12, ActiveAgain: true}}},
		Clients:  []page.Client{{Facts: client, Lag: &lag.Consumer{Partitions: []lag.Partition{partition}}}},
		Groups: []lag.Group{{
			Name: name, Cluster: name, Kind: "classic", State: "CompletingRebalance", Status: lag.FallingBehind, Cause: cause,
			Lag: backlog, TimeLag: waited, MaxTimeLag: new(lag.Seconds(90)), Partitions: []lag.Partition{partition, partition},
			Members: []lag.Member{{ID: memberID, InstanceID: "settlement-reconciler-0", Host: "/2001:db8:85a3:8d3:1319:8a2e:370:7348"}},
		}},
		Clusters: []cluster.Snapshot{{
			Cluster: name, Totals: &summary, Topics: []cluster.Topic{{Name: name, Summary: summary}},
			Brokers: []cluster.Broker{{ID: 1001, Address: name + ":9092", Rack: name, Cause: cause, Leaders: 10_000, Replicas: 30_000, SizeBytes: offset}},
		}},
		Canaries: []canary.Snapshot{{
			Cluster: name, Topic: name, NotRunning: cause, Uncovered: []int32{1002},
			Brokers: []canary.Broker{{ID: 1001, Failure: cause, Median: medians, Estimate: &canary.Estimate{Largest: "network_and_queues"}, Lost: 1000}},
		}},
		Advice: []health.Advice{{Client: name, Topic: name, Evidence: name, Option: "kgo.MaxProduceRequestsInflightPerBroker", KafkaName: name}},
	})
}

// renderStages returns a page without warnings, whose partitions have offsets in every stage.
func renderStages(t *testing.T) *httptest.ResponseRecorder {
	now := time.Now()
	offsets := func(n int64) *int64 { return &n }
	partitions := []lag.Partition{
		{Status: lag.Stalled, Cause: "not_committing", Offset: offsets(48213060), Lag: offsets(0), CommittedLag: offsets(5400),
			Stages: &lag.Stages{Application: 5400}},
		{Status: lag.OK, Offset: offsets(7), Lag: offsets(131_500), CommittedLag: offsets(131_620), RecentLag: []int64{1, 5, 3, 9},
			Stages: &lag.Stages{Application: 120, Buffer: 1500, Broker: 130_000, Held: 8000}},
		{Status: lag.OK, Lag: offsets(0), CommittedLag: offsets(0), Stages: &lag.Stages{}},
		{Status: lag.Unknown, Cause: "fetch_failing"},
	}
	for i := range partitions {
		partitions[i].Topic = orders
		partitions[i].Partition = int32(i)
	}
	return render(t, &page.Data{
		Now: now, Paused: true, Live: true, Ready: true,
		Clients: []page.Client{{
			Facts: hooks.Facts{Name: billing, Sender: hooks.Sender{State: hooks.Idle}, Consumer: &hooks.Consumer{}},
			Lag:   &lag.Consumer{Partitions: partitions},
		}},
		Findings: []health.Finding{{
			Code: health.PartitionStalled, Severity: health.Info, Cause: "not_committing", Client: billing, Topic: orders,
			Partitions: []int32{0}, Offset: offsets(48213060), Since: now.Add(-6 * time.Minute),
			Message: "Records have been polled, but not committed.", Advice: "Look at the handler.",
		}},
	})
}

// renderPages returns a service's page while it is healthy, in an incident, and
// with everything attached, and some others, by name.
func renderPages(t *testing.T) map[string]*httptest.ResponseRecorder {
	pages := map[string]*httptest.ResponseRecorder{"stages": renderStages(t), "extremes": renderExtremes(t)}
	kmontest.Virtual(t, func(t *testing.T) {
		s := &fixture{t: t, protocol: kgo.Balancers(assign.Fair()), Kit: kmontest.New(t, kmontest.WithTopic(orders, 6))}
		for id, delay := range []time.Duration{2 * time.Millisecond, 3 * time.Millisecond, 9 * time.Millisecond} {
			s.SlowBroker(int32(id), delay)
		}
		workload.Produce(t, s.NewClient(kgo.ClientID("checkout"), workload.Manual()), orders, 6, 200*time.Millisecond)
		slowRevoke := kgo.OnPartitionsRevoked(func(context.Context, *kgo.Client, map[string][]int32) {
			task.Sleep(t.Context(), 300*time.Millisecond)
		})
		cl := s.member(billing, slowRevoke)
		for i := range 2 {
			time.Sleep(40 * time.Second)
			other, err := kgo.NewClient(append(s.ClientOptions(),
				kgo.ClientID(fmt.Sprint("billing-", i+2)), kgo.ConsumerGroup(billing), kgo.ConsumeTopics(orders), s.protocol)...)
			require.NoError(t, err)
			t.Cleanup(other.Close)
			workload.Poll(t, other)
		}
		s.RequireQuiet(2 * time.Minute)
		pages["healthy"] = get(s.Monitor.Handler(), "/?paused")

		owned := s.Monitor.Report().Clients[0].Member.Owned[orders]
		cl.PauseFetchPartitions(map[string][]int32{orders: owned[:1]})
		time.Sleep(4 * time.Minute)
		s.FailPartition(orders, (owned[0]+1)%6, kerr.NotEnoughReplicas, kmsg.Produce)
		s.WaitFinding(health.PartitionStalled)
		pages["incident"] = get(s.Monitor.Handler(), "/?paused")

		s.attachClusterAndCanary()
		s.attachWatcher()
		s.producer(kgo.DisableIdempotentWrite())
		time.Sleep(time.Minute)
		s.RefuseDials((s.Kfake().CoordinatorFor(billing) + 1) % 3)
		s.WaitFinding(health.BrokerDown)
		pages["runbook"] = get(s.Monitor.Handler(), "/?runbook")
		pages["attached"] = get(s.Monitor.Handler(), "/?paused")
	})
	return pages
}

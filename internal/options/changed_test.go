//go:build synctests

package options_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"example.com/kmon/assign/level"
	"example.com/kmon/hooks"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/options"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
	"example.com/kmon/lag"
)

const orders = "orders"

// afterChange runs a test in virtual time, on a franz-go in which the options have another type.
func afterChange(t *testing.T, changed []string, test func(*testing.T, *kmontest.Kit), opts ...kmontest.Option) {
	options.Change(t, changed...)
	kmontest.Virtual(t, func(t *testing.T) {
		test(t, kmontest.New(t, append(opts, kmontest.WithTopic(orders, 3))...))
	})
}

func afterEachChange(t *testing.T, test func(t *testing.T, k *kmontest.Kit, option string), opts ...kmontest.Option) {
	names := options.Names()
	require.Contains(t, names, "ConsumeTopics")
	for _, option := range names {
		t.Run(option, func(t *testing.T) {
			afterChange(t, []string{option}, func(t *testing.T, k *kmontest.Kit) { test(t, k, option) }, opts...)
		})
	}
}

func member(k *kmontest.Kit, name string, opts ...kgo.Opt) *kgo.Client {
	return k.NewClient(append(opts, kmon.ClientName(name), kgo.ConsumerGroup("billing"), kgo.ConsumeTopics(orders))...)
}

func producer(k *kmontest.Kit, name string, opts ...kgo.Opt) *kgo.Client {
	return k.NewClient(append(opts, kmon.ClientName(name), workload.Manual())...)
}

func client(t *testing.T, k *kmontest.Kit, name string) kmon.Client {
	clients := k.Monitor.Report().Clients
	i := slices.IndexFunc(clients, func(c kmon.Client) bool { return c.Name == name })
	require.GreaterOrEqual(t, i, 0, name)
	return clients[i]
}

func TestAChangedOptionCostsOnlyWhatNeedsIt(t *testing.T) {
	afterEachChange(t, func(t *testing.T, k *kmontest.Kit, option string) {
		workload.Produce(t, producer(k, "producer"), orders, 3, 5*time.Second)
		workload.Poll(t, member(k, "member"))
		k.RequireQuiet(time.Minute)
		assert.Empty(t, k.Monitor.Advise())

		findings := k.Monitor.Report().Findings
		require.Len(t, findings, 2)
		for _, f := range findings {
			assert.Equal(t, health.MonitorDegraded, f.Code)
			assert.Equal(t, "unreadable_options", f.Cause)
			assert.Contains(t, f.Message, "cannot read kgo."+option+" from")
		}
		got := client(t, k, "member")
		assert.Equal(t, "kgo."+option, got.Gaps[len(got.Gaps)-1].Option)

		seesWire := option != "Dialer"
		seesGroup := seesWire && option != "ConsumerGroup"
		assert.Equal(t, seesWire, k.HasMetric(metrics.SentMessages.Name))
		assert.Equal(t, seesWire, k.HasMetric(metrics.ConsumedMessages.Name))
		assert.Equal(t, seesGroup, k.HasMetric(metrics.HeartbeatAlive.Name))
		assert.Equal(t, seesGroup, k.HasMetric(metrics.ConsumerLag.Name))
		assert.Equal(t, option != "MaxBufferedRecords", k.HasMetric(metrics.BufferRecordLimit.Name))
		if seesWire {
			k.FailPartition(orders, 1, kerr.NotEnoughReplicas, kmsg.Produce)
			assert.Equal(t, "NOT_ENOUGH_REPLICAS", k.WaitFinding(health.ProduceStalled).Cause)
		}
	})
}

// Each client here would get a false finding if its unreadable option were taken for zero.
func TestAChangedOptionGivesNoFalseFinding(t *testing.T) {
	afterEachChange(t, func(t *testing.T, k *kmontest.Kit, _ string) {
		lingering := producer(k, "lingering", kgo.ProducerLinger(time.Minute))
		flushing := producer(k, "flushing", kgo.ManualFlushing())
		workload.Send(t, producer(k, "backlog"), orders, 0, 1000)

		workload.Poll(t, member(k, "slow heartbeat", kgo.HeartbeatInterval(90*time.Second), kgo.SessionTimeout(5*time.Minute),
			kgo.RebalanceTimeout(5*time.Minute), kgo.FetchMaxWait(2*time.Minute)))
		static := k.NewClient(kgo.ConsumerGroup("static"), kgo.ConsumeTopics(orders), kgo.InstanceID("pod-1"))
		workload.Poll(t, static)
		marking := k.NewClient(kgo.ConsumerGroup("marking"), kgo.ConsumeTopics(orders), kgo.AutoCommitMarks())
		records := marking.PollRecords(t.Context(), 500).Records()
		workload.Repeat(t, 5*time.Second, func(context.Context, *workload.Loop) {
			marking.MarkCommitRecords(records[0])
			records = records[1:]
		})

		k.RequireQuiet(time.Minute)
		static.LeaveGroup()
		flushing.Produce(context.Background(), workload.Record(orders, 1), nil)
		workload.Produce(t, lingering, orders, 1, 2*time.Minute)
		k.RequireQuiet(6 * time.Minute)
		assert.True(t, k.Monitor.Report().Live)
	}, kmontest.WithMonitorOptions(kmon.WithMaxPollInterval(time.Minute)))
}

func TestADirectConsumerIsKnownByItsFetches(t *testing.T) {
	afterChange(t, []string{"ConsumeTopics"}, func(t *testing.T, k *kmontest.Kit) {
		workload.Send(t, producer(k, "producer"), orders, 0, 1)
		k.NewClient(kmon.ClientName("never polls"), kgo.ConsumeTopics(orders))
		assert.Equal(t, "never polls", k.WaitFinding(health.PollStalled).Client)
	})
}

func TestBalancersAreLearnedFromTheWire(t *testing.T) {
	afterChange(t, []string{"Balancers"}, func(t *testing.T, k *kmontest.Kit) {
		workload.Poll(t, member(k, "first"))
		time.Sleep(time.Minute)
		workload.Poll(t, member(k, "second"))
		time.Sleep(time.Minute)
		first := client(t, k, "first").Member
		assert.Equal(t, []string{"cooperative-sticky"}, first.Offered)
		require.Len(t, first.Rebalances, 2)
		assert.Equal(t, 1, first.Rebalances[1].Revoked, "an eager member would give up all three")
	})
}

func TestTransactionsAreLearnedFromTheWire(t *testing.T) {
	afterChange(t, []string{"TransactionalID"}, func(t *testing.T, k *kmontest.Kit) {
		cl := producer(k, "payments", kgo.TransactionalID("payments"))
		k.FailRequests(kmsg.EndTxn, kerr.ConcurrentTransactions)
		require.NoError(t, cl.BeginTransaction())
		workload.Send(t, cl, orders, 0, 1)
		workload.Repeat(t, time.Second, func(ctx context.Context, _ *workload.Loop) {
			_ = cl.EndTransaction(ctx, kgo.TryCommit) // the finding is what is checked
		})
		assert.Equal(t, "CONCURRENT_TRANSACTIONS", k.WaitFinding(health.TransactionStalled).Cause)
	})
}

func TestAChangedOptionDoesNotHideASideClientThatNeedsIt(t *testing.T) {
	afterChange(t, []string{"SASL"}, func(t *testing.T, k *kmontest.Kit) {
		workload.Send(t, producer(k, "a producer"), orders, 0, 1)
		member(k, "idle")
		time.Sleep(3 * time.Minute)
		assert.Equal(t, "unreadable_options", client(t, k, "idle").Lag.SideClientFailure)
		findings := k.Monitor.Report().Findings
		require.Len(t, findings, 2)
		assert.Regexp(t, "cannot learn the lag .* cannot read kgo.SASL", findings[1].Message)
	})
}

func TestTheObserverStaysOffWhereItCouldWeakenAConnection(t *testing.T) {
	for name, c := range map[string]struct {
		changed  []string
		observed bool
	}{
		"the TLS configuration": {[]string{"DialTLSConfig"}, true},
		"whether there is TLS":  {[]string{"DialTLS"}, true},
		"both":                  {[]string{"DialTLSConfig", "DialTLS"}, false},
		"the dialer":            {[]string{"Dialer"}, false},
		"the minimum versions":  {[]string{"MinVersions"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			options.Change(t, c.changed...)
			server, trusting := workload.TLS()
			fake, err := kmontest.NewCluster(kmontest.WithBrokers(1), kmontest.WithTopic(orders, 1), kmontest.WithTLS(server, trusting))
			require.NoError(t, err)
			defer fake.Close()
			tracker, err := hooks.New()
			require.NoError(t, err)
			defer tracker.Close()
			connect := []kgo.Opt{kgo.SeedBrokers(fake.SeedBrokers()...), kgo.DialTLSConfig(trusting)}
			cl, err := tracker.NewClient(connect...)
			require.NoError(t, err)
			defer cl.Close()

			workload.Send(t, cl, orders, 0, 1) // the broker takes only TLS
			assert.Equal(t, c.observed, tracker.Facts()[0].Sender.InFlight != nil)
			if name != "the dialer" {
				watcher, err := lag.NewWatcher(connect)
				require.NoError(t, err)
				defer watcher.Close()
				assert.NoError(t, watcher.Sample(t.Context()))
			}
		})
	}
}

func TestOwnClientsNeedOnlyTheSeedsTheDialerAndTheCredentials(t *testing.T) {
	server, trusting := workload.TLS()
	afterEachChange(t, func(t *testing.T, k *kmontest.Kit, option string) {
		connect := append(k.ClientOptions(), kgo.SASL(plain.Auth{User: "admin", Pass: "admin"}.AsMechanism()))
		watcher, watcherErr := lag.NewWatcher(connect)
		view, viewErr := cluster.New(connect)
		probe, canaryErr := canary.New(connect, orders)
		if slices.Contains([]string{"SeedBrokers", "Dialer", "SASL"}, option) {
			for _, err := range []error{watcherErr, viewErr, canaryErr} {
				require.ErrorContains(t, err, "cannot read kgo."+option)
			}
			return
		}
		require.NoError(t, watcherErr)
		defer watcher.Close()
		require.NoError(t, viewErr)
		defer view.Close()
		require.NoError(t, canaryErr)
		defer probe.Close()
		require.NoError(t, watcher.Sample(t.Context()))
		require.NoError(t, view.Sample(t.Context()))
		require.NoError(t, probe.Wait(t.Context(), 1))
	}, kmontest.WithBrokers(1), kmontest.WithTLS(server, trusting), kmontest.WithKfakeOptions(kfake.EnableSASL(), kfake.Superuser("PLAIN", "admin", "admin")))
}

func TestLevelingRunsUnlessItCannotBeKnownToBeSafe(t *testing.T) {
	needed := []string{"SeedBrokers", "Dialer", "SASL", "ConsumerGroup", "BlockRebalanceOnPoll", "RebalanceTimeout"}
	afterEachChange(t, func(t *testing.T, k *kmontest.Kit, option string) {
		balancer, err := level.New(level.WithMeterProvider(k.Provider))
		require.NoError(t, err)
		cl := member(k, "member", kgo.Balancers(balancer), kgo.BlockRebalanceOnPoll())
		workload.Poll(t, cl)
		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() { ended <- balancer.Run(ctx, cl) }()
		time.Sleep(2 * time.Minute)
		hold := balancer.Status().Hold
		cancel()

		if slices.Contains(needed, option) {
			require.ErrorContains(t, <-ended, "cannot read kgo."+option)
		} else {
			require.NoError(t, <-ended)
			assert.Equal(t, level.CaughtUp, hold)
		}
	})
}

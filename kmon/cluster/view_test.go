//go:build synctests

package cluster_test

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

// withView runs a test with a View, attached and sampled once, of three brokers and one topic.
func withView(t *testing.T, test func(*testing.T, *kmontest.Kit, *cluster.View)) {
	kmontest.Virtual(t, func(t *testing.T) {
		kit := kmontest.New(t, kmontest.WithTopic("orders", 6))
		view, err := cluster.New(append(kit.ClientOptions(), kgo.AllowAutoTopicCreation()), cluster.WithMeterProvider(kit.Provider))
		require.NoError(t, err)
		t.Cleanup(view.Close)
		kit.Monitor.Attach(view)
		require.NoError(t, view.Sample(t.Context()))
		synctest.Wait() // for the first background cycle too
		test(t, kit, view)
	})
}

func TestAHealthyClusterIsQuietAndOnlyRead(t *testing.T) {
	withView(t, func(t *testing.T, kit *kmontest.Kit, view *cluster.View) {
		var mu sync.Mutex
		asked := map[kmsg.Key]int{}
		kit.Kfake().Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
			mu.Lock()
			defer mu.Unlock()
			asked[kmsg.Key(req.Key())]++
			if metadata, ok := req.(*kmsg.MetadataRequest); ok {
				assert.Empty(t, metadata.Topics)
			}
			return nil, nil, false
		})
		time.Sleep(10*time.Minute + time.Second)

		assert.Empty(t, view.Findings())
		kit.RequireMetric(metrics.ClusterPartitions.Name, 6)
		kit.RequireMetric(metrics.ClusterAffected.Name, 0, metrics.KeyCondition.String("under_replicated"))
		kit.RequireMetric(metrics.ClusterBrokerLeaders.Name, 2, metrics.KeyBroker.Int(0))
		kit.RequireMetric(metrics.ClusterBrokerAnswers.Name, 1, metrics.KeyBroker.Int(0))
		assert.False(t, kit.HasMetric(metrics.ClusterController.Name), "kfake has no quorum")

		mu.Lock()
		defer mu.Unlock()
		delete(asked, kmsg.ApiVersions)
		assert.Equal(t, map[kmsg.Key]int{
			// Each cycle has a discovery, a request for all topics and three pings. The quorum is tried at 1, 3 and 7 min.
			kmsg.Metadata: 40*5 + 3, kmsg.ListOffsets: 40 * 3, kmsg.ListPartitionReassignments: 40,
			kmsg.DescribeLogDirs: 10 * 3, kmsg.DescribeConfigs: 10,
		}, asked)
	})
}

func TestANewTopicHasItsSettingsAtOnce(t *testing.T) {
	withView(t, func(t *testing.T, kit *kmontest.Kit, view *cluster.View) {
		require.NoError(t, kit.Kfake().CreateTopic("audit", 1, map[string]string{"min.insync.replicas": "2"}))
		time.Sleep(16 * time.Second)
		audit := view.Snapshot().Topics[0]
		assert.Equal(t, "audit", audit.Name)
		assert.Equal(t, new(2), audit.MinISR)

		require.NoError(t, kit.Kfake().DeleteTopic("audit"))
		time.Sleep(15 * time.Second)
		assert.False(t, kit.HasMetric(metrics.ClusterTopicPartitions.Name, metrics.KeyTopic.String("audit")))
	})
}

func TestWritesToOneKeyAreDataSkew(t *testing.T) {
	withView(t, func(t *testing.T, kit *kmontest.Kit, view *cluster.View) {
		assert.Nil(t, view.Snapshot().Totals.WriteRate, "one sample gives no rate")
		records := make([]*kgo.Record, 300)
		for i := range records {
			records[i] = kgo.KeyStringRecord("key", "value")
		}
		require.NoError(t, kit.NewClient(kgo.DefaultProduceTopic("orders")).ProduceSync(t.Context(), records...).FirstErr())
		time.Sleep(15*time.Second + 100*time.Millisecond)
		require.NoError(t, view.Sample(t.Context()))

		assert.Equal(t, new(20.0), view.Snapshot().Topics[0].WriteRate, "a sample so soon after the last keeps its rate")
		kit.RequireMetric(metrics.ClusterTopicDataSkew.Name, 6, metrics.KeyMeasure.String("write_rate"))
		kit.RequireMetric(metrics.ClusterTopicDataSkew.Name, 6, metrics.KeyMeasure.String("size"))
	})
}

func TestASilentBrokerDelaysNothingElse(t *testing.T) {
	for id := range int32(3) {
		withView(t, func(t *testing.T, kit *kmontest.Kit, view *cluster.View) {
			fault := kit.SilenceBroker(id)
			require.NoError(t, kit.Kfake().CreateTopic("audit", 1, nil))
			time.Sleep(17 * time.Second)
			require.Positive(t, fault.Hits())
			assert.Equal(t, 7, view.Snapshot().Totals.Partitions)

			found := kit.WaitFinding(health.BrokerDown)
			assert.Equal(t, &id, found.Broker)
			assert.Equal(t, "no_response", found.Cause)
			assert.LessOrEqual(t, time.Since(found.Since), 45*time.Second)
			assert.Len(t, view.Findings(), 1)
			for _, b := range view.Snapshot().Brokers {
				assert.Equal(t, new(b.ID != id), b.Answers)
			}
			fault.Undo()
			kit.WaitCleared(health.BrokerDown)
		})
	}
}

func TestAnUnreachableClusterIsUnknown(t *testing.T) {
	withView(t, func(t *testing.T, kit *kmontest.Kit, view *cluster.View) {
		fault := kit.RefuseDials()
		require.Error(t, view.Sample(t.Context()))
		require.Positive(t, fault.Hits())
		time.Sleep(time.Minute)

		findings := view.Findings()
		require.Len(t, findings, 1)
		assert.Equal(t, health.BrokerDown, findings[0].Code)
		assert.Equal(t, health.Critical, findings[0].Severity)
		assert.Nil(t, findings[0].Broker)
		assert.Nil(t, view.Snapshot().Totals)
		assert.Equal(t, cluster.Check{Availability: cluster.Unknown, Cause: "dial_failed"}, view.Snapshot().Checks.Metadata)
		assert.False(t, kit.HasMetric(metrics.ClusterAffected.Name))

		fault.Undo()
		kit.WaitCleared(health.BrokerDown)
		kit.RequireMetric(metrics.ClusterPartitions.Name, 6)
	})
}

func TestADeniedCheckBacksOffAlone(t *testing.T) {
	for _, c := range []struct {
		key   kmsg.Key
		err   *kerr.Error
		check string
		hits  int // at 15 s or 1 min, and then 1, 2, 4 and 8 min apart
	}{
		{kmsg.DescribeLogDirs, kerr.ClusterAuthorizationFailed, "log_dirs", 5 * 3},
		{kmsg.ListOffsets, kerr.TopicAuthorizationFailed, "offsets", 5 * 3},
		{kmsg.DescribeConfigs, kerr.TopicAuthorizationFailed, "topic_configs", 5},
		{kmsg.ListPartitionReassignments, kerr.ClusterAuthorizationFailed, "reassignments", 5},
	} {
		t.Run(c.check, func(t *testing.T) {
			withView(t, func(t *testing.T, kit *kmontest.Kit, view *cluster.View) {
				fault := kit.FailRequests(c.key, c.err)
				time.Sleep(20 * time.Minute)
				assert.Empty(t, view.Findings())
				assert.Equal(t, c.hits, fault.Hits())

				text, err := json.Marshal(view.Snapshot().Checks)
				require.NoError(t, err)
				var checks map[string]cluster.Check
				require.NoError(t, json.Unmarshal(text, &checks))
				assert.Equal(t, cluster.Check{Availability: cluster.Denied, Cause: c.err.Message}, checks[c.check])
				for name := range checks {
					want := 1.0
					if name == c.check || name == "quorum" {
						want = 0
					}
					kit.RequireMetric(metrics.ClusterCheckAvailable.Name, want, metrics.KeyCheck.String(name))
				}
				assert.Equal(t, c.key != kmsg.DescribeLogDirs, kit.HasMetric(metrics.ClusterBrokerSize.Name))

				fault.Undo()
				time.Sleep(16 * time.Minute)
				kit.RequireMetric(metrics.ClusterCheckAvailable.Name, 1, metrics.KeyCheck.String(c.check))
			})
		})
	}
}

func TestOldVersionsAreUnsupported(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		kit := kmontest.New(t, kmontest.WithTopic("orders", 1))
		view, err := cluster.New(append(kit.ClientOptions(), kgo.MaxVersions(kversion.V0_11_0())))
		require.NoError(t, err)
		defer view.Close()
		require.NoError(t, view.Sample(t.Context()))

		s, unsupported := view.Snapshot(), cluster.Check{Availability: cluster.Unsupported, Cause: "UNSUPPORTED_VERSION"}
		assert.Equal(t, unsupported, s.Checks.LogDirs)
		assert.Equal(t, unsupported, s.Checks.Reassignments)
		assert.Nil(t, s.Totals.Reassigning)
		assert.Nil(t, s.Totals.SizeBytes)
		assert.Equal(t, 1, s.Totals.Partitions)
	})
}

func TestASnapshotIsTheCallersOwn(t *testing.T) {
	withView(t, func(t *testing.T, _ *kmontest.Kit, view *cluster.View) {
		s := view.Snapshot()
		*s.Totals.PreferredLeaders = -1
		*s.Topics[0].MinISR = -1
		*s.Brokers[0].Answers = false
		slices.Reverse(s.Brokers)

		s = view.Snapshot()
		assert.Positive(t, *s.Totals.PreferredLeaders)
		assert.Equal(t, new(1), s.Topics[0].MinISR)
		assert.Zero(t, s.Brokers[0].ID)
		assert.True(t, *s.Brokers[0].Answers)
	})
}

func TestCloseEndsASampleAndRemovesEverything(t *testing.T) {
	withView(t, func(t *testing.T, kit *kmontest.Kit, view *cluster.View) {
		fault := kit.SilenceBroker(kmontest.AllBrokers)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, view.Sample(ctx), context.DeadlineExceeded)
		require.Positive(t, fault.Hits())

		began := time.Now()
		time.AfterFunc(time.Second, view.Close)
		require.ErrorContains(t, view.Sample(t.Context()), "closed")
		view.Close()
		assert.Equal(t, time.Second, time.Since(began))
		require.ErrorContains(t, view.Sample(t.Context()), "closed")
		assert.Nil(t, view.Snapshot().Brokers)
		assert.False(t, kit.HasMetric(metrics.ClusterPartitions.Name))
	})
}

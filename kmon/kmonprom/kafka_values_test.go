//go:build synctests

package kmonprom_test

import (
	"fmt"
	"hash/crc32"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/kmontest"
)

const billingOrders = "consumergroup=billing,topic=orders"

func TestEverySeriesOfKafkaExporterHasItsLabelsAndValue(t *testing.T) {
	withKafka(t, func(t *testing.T, f *kafkaFixture) {
		f.commit("billing", 10, 15, 4)
		f.AdvanceRetention("orders", 1, 7)
		f.changeMetadata(func(metadata *kmsg.MetadataResponse) {
			for i := range metadata.Topics[0].Partitions {
				p := &metadata.Topics[0].Partitions[i]
				p.Replicas = []int32{0, 1, 2}
				p.ISR = []int32{2, 1, 0}[:3-p.Partition]
			}
		})
		f.attach()

		brokers := values{}
		for id, address := range f.SeedBrokers() {
			brokers[fmt.Sprintf("address=%s,id=%d", address, id)] = 1
		}
		assert.Equal(t, map[string]values{
			"kafka_brokers":                                    {"": 3},
			"kafka_broker_info":                                brokers,
			"kafka_topic_partitions":                           {"topic=orders": 3},
			"kafka_topic_partition_current_offset":             ofOrders(values{"0": 10, "1": 20, "2": 30}),
			"kafka_topic_partition_oldest_offset":              ofOrders(values{"0": 0, "1": 7, "2": 0}),
			"kafka_topic_partition_leader":                     ofOrders(values{"0": 0, "1": 1, "2": 2}),
			"kafka_topic_partition_replicas":                   ofOrders(values{"0": 3, "1": 3, "2": 3}),
			"kafka_topic_partition_in_sync_replica":            ofOrders(values{"0": 3, "1": 2, "2": 1}),
			"kafka_topic_partition_leader_is_preferred":        ofOrders(values{"0": 1, "1": 0, "2": 0}),
			"kafka_topic_partition_under_replicated_partition": ofOrders(values{"0": 0, "1": 1, "2": 1}),
			"kafka_consumergroup_members":                      {"consumergroup=billing": 0},
			"kafka_consumergroup_current_offset":               ofBilling(values{"0": 10, "1": 15, "2": 4}),
			"kafka_consumergroup_current_offset_sum":           {billingOrders: 29},
			"kafka_consumergroup_lag":                          ofBilling(values{"0": 0, "1": 5, "2": 26}),
			"kafka_consumergroup_lag_sum":                      {billingOrders: 31},
		}, scrape(t, f.prom.Handler()).kafkaSeries())
	})
}

func TestLogEndsFollowEachSampleWithoutAnyGroup(t *testing.T) {
	withKafka(t, func(t *testing.T, f *kafkaFixture) {
		f.attach()
		for i := range 4 {
			f.produce(0, 5)
			time.Sleep(15 * time.Second)
			assert.Equal(t, ofOrders(values{"0": float64(15 + 5*i), "1": 20, "2": 30}), f.values("kafka_topic_partition_current_offset"))
		}
		for _, want := range []float64{21, 22} {
			f.produce(1, 1)
			require.NoError(t, f.view.Sample(t.Context()))
			assert.Equal(t, want, f.values("kafka_topic_partition_current_offset")["partition=1,topic=orders"])
		}
	})
}

func TestAPartitionWithoutACommitHasNoGroupSeries(t *testing.T) {
	withKafka(t, func(t *testing.T, f *kafkaFixture) {
		f.commit("billing", 4)
		for _, group := range []string{"billing", "newcomer"} {
			f.NewClient(kgo.ConsumerGroup(group), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())
			f.WaitSettled(group, 1)
		}
		f.attach()

		require.True(t, f.watcher.Groups()[0].Partitions[2].NoCommit)
		assert.Equal(t, ofBilling(values{"0": 6}), f.values("kafka_consumergroup_lag"))
		assert.Equal(t, ofBilling(values{"0": 4}), f.values("kafka_consumergroup_current_offset"))
		assert.Equal(t, values{billingOrders: 6}, f.values("kafka_consumergroup_lag_sum"))
		assert.Equal(t, values{"consumergroup=billing": 1, "consumergroup=newcomer": 1}, f.values("kafka_consumergroup_members"))
	})
}

func TestACommitPastTheEndHasNoLag(t *testing.T) {
	withKafka(t, func(t *testing.T, f *kafkaFixture) {
		f.commit("billing", 11, 15)
		f.attach()

		assert.Equal(t, ofBilling(values{"0": 11, "1": 15}), f.values("kafka_consumergroup_current_offset"))
		assert.Equal(t, ofBilling(values{"1": 5}), f.values("kafka_consumergroup_lag"))
		assert.Empty(t, f.values("kafka_consumergroup_lag_sum"))
	})
}

func TestLagCountsFromTheCommitToTheLogEnd(t *testing.T) {
	withKafka(t, func(t *testing.T, f *kafkaFixture) {
		f.commit("billing", 10, 5)
		f.OpenTransaction("orders", 0)
		f.produce(0, 4)
		f.AdvanceRetention("orders", 1, 18)
		f.attach()

		watched := f.watcher.Groups()[0].Partitions
		require.EqualValues(t, 5, watched[0].Stages.Held)
		require.Equal(t, new(int64(2)), watched[1].Lag)
		assert.Equal(t, ofBilling(values{"0": 5, "1": 15}), f.values("kafka_consumergroup_lag"))
	})
}

func TestAShareGroupHasKafkasLag(t *testing.T) {
	withKafka(t, func(t *testing.T, f *kafkaFixture) {
		f.Kfake().SetGroupConfigs("billing", map[string]string{"share.auto.offset.reset": "earliest"})
		member := f.NewClient(kgo.ShareGroup("billing"), kgo.ConsumeTopics("orders"))
		workload.Poll(t, member)
		time.Sleep(time.Minute)
		member.Close()
		f.produce(1, 7)
		f.attach()

		require.Equal(t, "share", f.watcher.Groups()[0].Kind)
		assert.Equal(t, ofBilling(values{"0": 0, "1": 7, "2": 0}), f.values("kafka_consumergroup_lag"))
		assert.Equal(t, ofBilling(values{"0": 10, "1": 20, "2": 30}), f.values("kafka_consumergroup_current_offset"))
	})
}

func TestAnOfflinePartitionIsUnderReplicatedAndHasNoOffsets(t *testing.T) {
	withKafka(t, func(t *testing.T, f *kafkaFixture) {
		f.commit("billing", 1, 1, 1)
		f.changeMetadata(func(metadata *kmsg.MetadataResponse) {
			metadata.Topics[0].IsInternal = true
			for i := range metadata.Topics[0].Partitions {
				if p := &metadata.Topics[0].Partitions[i]; p.Partition == 2 {
					p.Leader = -1
					p.Replicas = []int32{2}
					p.ISR = []int32{2}
				}
			}
		})
		f.attach()

		require.Equal(t, 1, f.view.Snapshot().Totals.Offline)
		assert.Equal(t, ofOrders(values{"0": 0, "1": 1, "2": -1}), f.values("kafka_topic_partition_leader"))
		assert.Equal(t, ofOrders(values{"0": 0, "1": 0, "2": 1}), f.values("kafka_topic_partition_under_replicated_partition"))
		assert.Equal(t, ofOrders(values{"0": 10, "1": 20}), f.values("kafka_topic_partition_current_offset"))
		assert.Equal(t, ofBilling(values{"0": 9, "1": 19}), f.values("kafka_consumergroup_lag"))
		assert.Empty(t, f.values("kafka_consumergroup_lag_sum"))
	})
}

func TestWhatTheLastSampleDidNotGiveHasNoSeries(t *testing.T) {
	for name, stage := range map[string]func(*kafkaFixture, int32) *kmontest.Fault{
		"refused": func(f *kafkaFixture, id int32) *kmontest.Fault { return f.RefuseDials(id) },
		"silent":  func(f *kafkaFixture, id int32) *kmontest.Fault { return f.SilenceBroker(id) },
		"an error": func(f *kafkaFixture, id int32) *kmontest.Fault {
			return f.FailPartition("orders", id, kerr.KafkaStorageError, kmsg.ListOffsets)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withKafka(t, func(t *testing.T, f *kafkaFixture) {
				f.commit("billing", 1, 1, 1)
				f.attach()
				before := scrape(t, f.prom.Handler()).kafkaSeries()
				id := (f.Kfake().CoordinatorFor("billing") + 1) % 3
				fault := stage(f, id)
				time.Sleep(nextSample)
				require.Positive(t, fault.Hits())

				for _, name := range []string{"kafka_topic_partition_current_offset", "kafka_topic_partition_oldest_offset", "kafka_consumergroup_lag"} {
					assert.Len(t, f.values(name), 2, name)
					assert.NotContains(t, fmt.Sprint(f.values(name)), fmt.Sprint("partition=", id), name)
				}
				assert.Empty(t, f.values("kafka_consumergroup_current_offset_sum"))
				assert.Len(t, f.values("kafka_topic_partition_leader"), 3)

				fault.Undo()
				time.Sleep(nextSample)
				assert.Equal(t, before, scrape(t, f.prom.Handler()).kafkaSeries())
			})
		})
	}
}

func TestAnUnreachableClusterHasNoSeriesFromTheNextSample(t *testing.T) {
	withKafka(t, func(t *testing.T, f *kafkaFixture) {
		f.commit("billing", 1, 1, 1)
		f.attach()
		fault := f.RefuseDials()
		time.Sleep(15 * time.Second)
		require.Positive(t, fault.Hits())
		assert.Empty(t, scrape(t, f.prom.Handler()).kafkaSeries())
	})
}

func TestOddNamesOfGroupsStayApart(t *testing.T) {
	withKafka(t, func(t *testing.T, f *kafkaFixture) {
		long := strings.Repeat("x", 300)
		lookalike := fmt.Sprintf("a\uFFFD#%08x", crc32.ChecksumIEEE([]byte("a\xff")))
		names := []string{"a\xff", "a\xfe", "a\uFFFD", lookalike, long + "1", long + "2", "say \"a\\b\"\n"}
		for i, name := range names {
			f.commit(name, int64(i))
		}
		f.attach()

		var commits []float64
		for _, commit := range f.values("kafka_consumergroup_current_offset_sum") {
			commits = append(commits, commit)
		}
		assert.ElementsMatch(t, []float64{0, 1, 2, 3, 4, 5, 6}, commits)
		assert.Contains(t, f.values("kafka_consumergroup_members"), "consumergroup=say \"a\\b\"\n")
	})
}

func TestKafkaSeriesAreNeverFolded(t *testing.T) {
	const partitions = 2500
	withKafka(t, func(t *testing.T, f *kafkaFixture) {
		commit(t, f.Kfake(), f.client, "billing", "wide", make([]int64, partitions)...)
		f.attach()

		got := scrape(t, f.prom.Handler())
		require.Less(t, len(got["kmon_group_lag"].GetMetric()), partitions, "kmon's own are folded")
		assert.Len(t, got.kafkaSeries()["kafka_consumergroup_lag"], partitions)
		assert.Len(t, got.kafkaSeries()["kafka_topic_partition_current_offset"], partitions+3)
	}, kmontest.WithTopic("wide", partitions))
}

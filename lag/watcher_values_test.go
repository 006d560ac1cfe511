//go:build synctests

package lag_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/lag"
)

func TestWatchedWithNoCommitCountsFromTheLogStart(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, f *fixture) {
		f.produce(0, 100)
		require.Equal(t, 60, f.AdvanceRetention("orders", 0, 60).Hits())
		f.join("billing")
		f.WaitSettled("billing", 1)
		f.startWatcher()
		time.Sleep(10 * time.Minute)
		f.requireBilling(lag.OK, "no_commit", 40)
		require.True(t, f.billing().NoCommit)
		require.Nil(t, f.billing().Committed)
		require.False(t, f.HasMetric(metrics.GroupLead.Name))

		f.AdvanceRetention("orders", 0, 100)
		time.Sleep(15 * time.Second)
		f.requireBilling(lag.OK, "", 0)

		f.produce(0, 1)
		time.Sleep(6 * time.Minute)
		f.requireBilling(lag.Stalled, "no_commit", 1)
	})
}

func TestAWatchedCommitOutsideTheLogGivesNoFalseLag(t *testing.T) {
	withCluster(t, 2, func(t *testing.T, f *fixture) {
		f.produce(0, 1000)
		f.produce(1, 100)
		f.AdvanceRetention("orders", 1, 60)
		f.commit("billing", 1030, 10)
		requests := f.countRequests()
		var commitsBeforeEnds []int
		f.Kfake().ControlKey(kmsg.ListOffsets.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			commitsBeforeEnds = append(commitsBeforeEnds, requests()["OffsetFetch"])
			return nil, nil, false
		})
		f.startWatcher()
		require.Equal(t, "commit_past_end", f.billing().Cause)
		require.Nil(t, f.billing().Lag)
		require.Nil(t, f.group("billing").Lag)
		require.Equal(t, int64(50), f.group("billing").Partitions[1].Skipped)
		f.RequireMetric(metrics.GroupLag.Name, 40)
		f.RequireMetric(metrics.GroupLead.Name, 0, metrics.KeyPartition.String("1"))
		require.Equal(t, []int{1}, slices.Compact(commitsBeforeEnds))
	})
}

func TestWatchedTransactionsLeaveNothingToRead(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, f *fixture) {
		producer := f.client(kgo.TransactionalID("writer"), kgo.TransactionTimeout(15*time.Minute))
		begin := func(n, size int) {
			require.NoError(t, producer.BeginTransaction())
			f.write(producer, n, kgo.Record{Value: make([]byte, size)})
		}
		end := func(how kgo.TransactionEndTry) { require.NoError(t, producer.EndTransaction(t.Context(), how)) }
		requireOK := func(behind, logEnd int64) {
			t.Helper()
			for range 24 {
				time.Sleep(15 * time.Second)
				require.Equal(t, lag.OK, f.billing().Status)
			}
			f.requireBilling(lag.OK, "no_records", behind)
			require.Equal(t, logEnd, *f.billing().End)
			f.RequireMetric(metrics.GroupTimeLag.Name, 0)
		}
		begin(10, 1)
		end(kgo.TryCommit)
		f.commit("billing", 10)
		f.startWatcher()
		requireOK(1, 11)

		for range 20 { // more than one peek's worth
			begin(5, 10_000)
			end(kgo.TryAbort)
		}
		requireOK(121, 131)

		begin(3, 1)
		time.Sleep(4 * time.Minute)
		f.requireBilling(lag.OK, "no_records", 121)
		require.Equal(t, &lag.Stages{Broker: 121, Held: 3}, f.billing().Stages)
		time.Sleep(2 * time.Minute)
		f.requireBilling(lag.Stalled, "blocked_by_transaction", 121)
		require.Equal(t, new(int64(131)), f.billing().Offset)
		require.Equal(t, "writer", f.billing().HeldBy.TransactionalID)

		end(kgo.TryCommit)
		time.Sleep(15 * time.Second)
		f.requireBilling(lag.Stopped, "no_members", 125)
	})
}

func TestWatchedWithoutReadGoesByOffsets(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, f *fixture) {
		f.produce(0, 11)
		f.commit("billing", 10)
		denial := f.FailRequests(kmsg.Fetch, kerr.TopicAuthorizationFailed)
		f.startWatcher()
		time.Sleep(6 * time.Minute)
		f.requireBilling(lag.Stopped, "offsets_only", 1)
		require.False(t, f.HasMetric(metrics.GroupTimeLag.Name))
		require.Equal(t, 2, denial.Hits())
	})
}

func TestWatchedTimeLag(t *testing.T) {
	t.Run("of a replay is its oldest record's age", func(t *testing.T) {
		withCluster(t, 1, func(t *testing.T, f *fixture) {
			f.produce(0, 5000)
			time.Sleep(44 * time.Minute)
			f.produce(0, 1)
			time.Sleep(time.Minute)
			f.commit("billing", 0)
			f.startWatcher()
			require.InDelta(t, 45*60, f.Metric(metrics.GroupTimeLag.Name), 1)
		})
	})
	t.Run("of a burst after idleness is short", func(t *testing.T) {
		withCluster(t, 1, func(t *testing.T, f *fixture) {
			f.produce(0, 1)
			f.commit("billing", 1)
			f.startWatcher(lag.WithInterval(30 * time.Second))
			time.Sleep(time.Hour)
			f.write(f.admin, 50_000, kgo.Record{Timestamp: time.Now().Add(-75 * time.Hour)})
			time.Sleep(30 * time.Second)
			f.requireBilling(lag.OK, "", 50_000)
			require.InDelta(t, 15, f.Metric(metrics.GroupTimeLag.Name), 15)
		})
	})
	t.Run("of a record from the future is not negative", func(t *testing.T) {
		withCluster(t, 1, func(t *testing.T, f *fixture) {
			f.write(f.admin, 1, kgo.Record{Timestamp: time.Now().Add(time.Hour)})
			f.commit("billing", 0)
			f.startWatcher()
			f.RequireMetric(metrics.GroupTimeLag.Name, 0)
			time.Sleep(time.Minute)
			require.InDelta(t, 60, f.Metric(metrics.GroupTimeLag.Name), 1)
		})
	})
	t.Run("is known behind large batches, for each group", func(t *testing.T) {
		withCluster(t, 30, func(t *testing.T, f *fixture) {
			for range 2 {
				for p := range int32(30) {
					f.write(f.admin, 1, kgo.Record{Partition: p, Value: make([]byte, 300_000)})
				}
				time.Sleep(time.Minute)
			}
			f.commit("billing", make([]int64, 30)...)
			f.commit("audit", slices.Repeat([]int64{1}, 30)...)
			f.startWatcher()
			for group, age := range map[string]float64{"billing": 120, "audit": 60} {
				require.NotNil(t, f.group(group).TimeLag, group)
				require.InDelta(t, age, float64(*f.group(group).TimeLag), 2)
			}
		})
	})
}

func TestWatchedSawtoothIsFallingBehind(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, f *fixture) {
		f.commit("billing", 0)
		f.startWatcher(lag.WithInterval(time.Minute))
		for i := range int64(100) {
			f.produce(0, 1000)
			f.commit("billing", 500*i)
			time.Sleep(5 * time.Second)
		}
		p := f.billing()
		require.Equal(t, lag.FallingBehind, p.Status)
		require.InDelta(t, 200, *p.ProduceRate, 10)
		require.InDelta(t, 100, *p.ConsumeRate, 10)
		f.RequireMetric(metrics.GroupPartitions.Name, 1, metrics.KeyStatus.String("falling_behind"))
		f.RequireMetric(metrics.GroupPartitions.Name, 0, metrics.KeyStatus.String("ok"))
	})
}

func TestWatchedGroupWhoseMemberDiesIsStopped(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, f *fixture) {
		f.produce(0, 100)
		f.commit("billing", 100)
		f.join("billing", kgo.ClientID("worker"))
		f.WaitSettled("billing", 1)
		f.startWatcher()
		require.Equal(t, f.group("billing").Members[0].ID, f.billing().Owner)

		death := f.KillMember("worker")
		f.produce(0, 4900)
		time.Sleep(6 * time.Minute)
		require.Positive(t, death.Hits())
		f.requireBilling(lag.Stopped, "no_members", 4900)
		g := f.group("billing")
		require.Equal(t, []string{"Empty", "stopped", "no_members"}, []string{g.State, string(g.Status), g.Cause})
		f.RequireMetric(metrics.GroupMembers.Name, 0)
		f.RequireMetric(metrics.GroupLag.Name, 4900)
	})
}

func TestWatchedGroupStaysOKThroughADeploy(t *testing.T) {
	withCluster(t, 2, func(t *testing.T, f *fixture) {
		start := func() *kgo.Client {
			cl := f.client(kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.AutoCommitInterval(time.Minute))
			go func() {
				for {
					if cl.PollFetches(context.Background()).IsClientClosed() {
						return
					}
				}
			}()
			return cl
		}
		states := map[string]bool{}
		run := func(d time.Duration) {
			for range d / (5 * time.Second) {
				f.produce(0, 5)
				f.produce(1, 5)
				time.Sleep(5 * time.Second)
				g := f.group("billing")
				require.Equal(t, lag.OK, g.Status, g.Cause)
				states[g.State] = true
			}
		}
		old := start()
		f.WaitSettled("billing", 1)
		f.startWatcher(lag.WithInterval(5 * time.Second))
		run(6 * time.Minute)
		old.Close()
		run(2 * time.Minute)
		start()
		start()
		run(8 * time.Minute)
		require.True(t, states["Empty"])
		f.RequireMetric(metrics.GroupMembers.Name, 2)
	})
}

func TestWatchedRecreatedTopicIsNoRewind(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, f *fixture) {
		f.produce(0, 100)
		f.commit("billing", 100)
		f.startWatcher()
		f.commit("billing", 50)
		time.Sleep(15 * time.Second)
		f.requireBilling(lag.Rewound, "", 50)

		for _, log := range []struct{ records, commit int64 }{{20, 10}, {500, 5}} {
			require.NoError(t, f.Kfake().DeleteTopic("orders"))
			require.NoError(t, f.Kfake().CreateTopic("orders", 1, nil))
			f.admin = f.client()
			f.produce(0, int(log.records))
			f.commit("billing", log.commit)
			time.Sleep(15 * time.Second)
			require.Equal(t, log.records, *f.billing().End)
			require.NotEqual(t, lag.Rewound, f.billing().Status)
			require.Nil(t, f.billing().ProduceRate, "history is reset")
		}
	})
}

func TestWatchedMembersOfEitherProtocol(t *testing.T) {
	for kind, opts := range map[string][]kgo.Opt{"classic": nil, "consumer": {kgo.ServerSideBalancer()}} {
		withCluster(t, 6, func(t *testing.T, f *fixture) {
			for range 7 {
				f.join("billing", opts...)
			}
			f.WaitSettled("billing", 7)
			time.Sleep(20 * time.Second)
			f.startWatcher()
			require.Equal(t, lag.OK, f.group("billing").Status)
			f.RequireMetric(metrics.GroupIdle.Name, 0)

			f.produce(2, 9)
			time.Sleep(15 * time.Second)
			g := f.group("billing")
			require.Equal(t, []string{kind, "Stable"}, []string{g.Kind, g.State})
			require.Len(t, g.Members, 7)
			for _, m := range g.Members {
				if m.ID == g.Partitions[2].Owner {
					require.Equal(t, map[string][]int32{"orders": {2}}, m.Partitions)
					require.Equal(t, int64(9), *m.Lag)
				} else {
					require.Zero(t, *m.Lag)
				}
			}
			f.RequireMetric(metrics.GroupMembers.Name, 7)
			f.RequireMetric(metrics.GroupIdle.Name, 1)
			f.RequireMetric(metrics.GroupSkew.Name, 1)
		})
	}
}

func TestWatchedSumsStayExactWhenFolded(t *testing.T) {
	for seed := range uint64(3) {
		withCluster(t, 100, func(_ *testing.T, f *fixture) {
			random := rand.New(rand.NewPCG(seed, 0))
			var want int64
			for p := range int32(100) {
				f.produce(p, 10)
			}
			for group := range 'z' - 'a' {
				commits := make([]int64, 100)
				for i := range commits {
					commits[i] = random.Int64N(11)
					want += 10 - commits[i]
				}
				f.commit(string('a'+group), commits...)
			}
			f.startWatcher()
			f.RequireMetric(metrics.SeriesFolded.Name, 1000, metrics.KeyMetric.String(metrics.GroupLag.Name))
			f.RequireMetric(metrics.GroupLag.Name, float64(want))
			f.RequireMetric(metrics.GroupPartitions.Name, 2500)
		})
	}
}

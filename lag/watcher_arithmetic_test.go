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
	watchCluster(t, 1, func(t *testing.T, r *watchRig) {
		r.produce(0, 100)
		require.Equal(t, 60, r.AdvanceRetention("orders", 0, 60).Hits())
		r.join("billing")
		r.WaitSettled("billing", 1)
		r.watch()
		time.Sleep(10 * time.Minute)
		r.requireBilling(lag.OK, "no_commit", 40)
		require.True(t, r.billing().NoCommit)
		require.Nil(t, r.billing().Committed)
		require.False(t, r.HasMetric(metrics.GroupLead.Name))

		r.AdvanceRetention("orders", 0, 100)
		time.Sleep(15 * time.Second)
		r.requireBilling(lag.OK, "", 0)

		r.produce(0, 1)
		time.Sleep(6 * time.Minute)
		r.requireBilling(lag.Stalled, "no_commit", 1)
	})
}

func TestWatchedLagIsClampedBeforeItIsSummed(t *testing.T) {
	watchCluster(t, 2, func(t *testing.T, r *watchRig) {
		r.produce(0, 1000)
		r.produce(1, 100)
		r.AdvanceRetention("orders", 1, 60)
		r.commit("billing", 1030, 10)
		requests := r.countRequests()
		var commitsBeforeEnds []int
		r.Kfake().ControlKey(kmsg.ListOffsets.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			commitsBeforeEnds = append(commitsBeforeEnds, requests()["OffsetFetch"])
			return nil, nil, false
		})
		r.watch()
		r.requireBilling(lag.OK, "", 0)
		require.Equal(t, int64(40), *r.group("billing").Lag)
		r.RequireMetric(metrics.GroupLag.Name, 40)
		r.RequireMetric(metrics.GroupLead.Name, 0, metrics.KeyPartition.String("1"))
		require.Equal(t, []int{1}, slices.Compact(commitsBeforeEnds))
	})
}

func TestWatchedTransactionsLeaveNothingToRead(t *testing.T) {
	watchCluster(t, 1, func(t *testing.T, r *watchRig) {
		producer := r.client(kgo.TransactionalID("writer"), kgo.TransactionTimeout(15*time.Minute))
		begin := func(n, size int) {
			require.NoError(t, producer.BeginTransaction())
			r.write(producer, n, kgo.Record{Value: make([]byte, size)})
		}
		end := func(how kgo.TransactionEndTry) { require.NoError(t, producer.EndTransaction(t.Context(), how)) }
		requireOK := func(behind, logEnd int64) {
			t.Helper()
			for range 24 {
				time.Sleep(15 * time.Second)
				require.Equal(t, lag.OK, r.billing().Status)
			}
			r.requireBilling(lag.OK, "no_records", behind)
			require.Equal(t, logEnd, *r.billing().End)
			r.RequireMetric(metrics.GroupTimeLag.Name, 0)
		}
		begin(10, 1)
		end(kgo.TryCommit)
		r.commit("billing", 10)
		r.watch()
		requireOK(1, 11)

		for range 20 { // more than one peek's worth
			begin(5, 10_000)
			end(kgo.TryAbort)
		}
		requireOK(121, 131)

		begin(3, 1)
		requireOK(121, 134)

		end(kgo.TryCommit)
		time.Sleep(6 * time.Minute)
		r.requireBilling(lag.Stopped, "no_members", 125)
	})
}

func TestWatchedWithoutReadGoesByOffsets(t *testing.T) {
	watchCluster(t, 1, func(t *testing.T, r *watchRig) {
		r.produce(0, 11)
		r.commit("billing", 10)
		denial := r.FailRequests(kmsg.Fetch, kerr.TopicAuthorizationFailed)
		r.watch()
		time.Sleep(6 * time.Minute)
		r.requireBilling(lag.Stopped, "offsets_only", 1)
		require.False(t, r.HasMetric(metrics.GroupTimeLag.Name))
		require.Equal(t, 2, denial.Hits())
	})
}

func TestWatchedTimeLag(t *testing.T) {
	t.Run("of a replay is its oldest record's age", func(t *testing.T) {
		watchCluster(t, 1, func(t *testing.T, r *watchRig) {
			r.produce(0, 5000)
			time.Sleep(44 * time.Minute)
			r.produce(0, 1)
			time.Sleep(time.Minute)
			r.commit("billing", 0)
			r.watch()
			require.InDelta(t, 45*60, r.Metric(metrics.GroupTimeLag.Name), 1)
		})
	})
	t.Run("of a burst after idleness is short", func(t *testing.T) {
		watchCluster(t, 1, func(t *testing.T, r *watchRig) {
			r.produce(0, 1)
			r.commit("billing", 1)
			r.watch(lag.WithInterval(30 * time.Second))
			time.Sleep(time.Hour)
			r.write(r.admin, 50_000, kgo.Record{Timestamp: time.Now().Add(-75 * time.Hour)})
			time.Sleep(30 * time.Second)
			r.requireBilling(lag.OK, "", 50_000)
			require.InDelta(t, 15, r.Metric(metrics.GroupTimeLag.Name), 15)
		})
	})
	t.Run("of a record from the future is not negative", func(t *testing.T) {
		watchCluster(t, 1, func(t *testing.T, r *watchRig) {
			r.write(r.admin, 1, kgo.Record{Timestamp: time.Now().Add(time.Hour)})
			r.commit("billing", 0)
			r.watch()
			r.RequireMetric(metrics.GroupTimeLag.Name, 0)
			time.Sleep(time.Minute)
			require.InDelta(t, 60, r.Metric(metrics.GroupTimeLag.Name), 1)
		})
	})
	t.Run("is known behind large batches, for each group", func(t *testing.T) {
		watchCluster(t, 30, func(t *testing.T, r *watchRig) {
			for range 2 {
				for p := range int32(30) {
					r.write(r.admin, 1, kgo.Record{Partition: p, Value: make([]byte, 300_000)})
				}
				time.Sleep(time.Minute)
			}
			r.commit("billing", make([]int64, 30)...)
			r.commit("audit", slices.Repeat([]int64{1}, 30)...)
			r.watch()
			for group, age := range map[string]float64{"billing": 120, "audit": 60} {
				require.NotNil(t, r.group(group).TimeLag, group)
				require.InDelta(t, age, float64(*r.group(group).TimeLag), 2)
			}
		})
	})
}

func TestWatchedSawtoothIsFallingBehind(t *testing.T) {
	watchCluster(t, 1, func(t *testing.T, r *watchRig) {
		r.commit("billing", 0)
		r.watch(lag.WithInterval(time.Minute))
		for i := range int64(100) {
			r.produce(0, 1000)
			r.commit("billing", 500*i)
			time.Sleep(5 * time.Second)
		}
		p := r.billing()
		require.Equal(t, lag.FallingBehind, p.Status)
		require.InDelta(t, 200, *p.ProduceRate, 10)
		require.InDelta(t, 100, *p.ConsumeRate, 10)
		r.RequireMetric(metrics.GroupPartitions.Name, 1, metrics.KeyStatus.String("falling_behind"))
		r.RequireMetric(metrics.GroupPartitions.Name, 0, metrics.KeyStatus.String("ok"))
	})
}

func TestWatchedGroupThatDiesIsStopped(t *testing.T) {
	watchCluster(t, 1, func(t *testing.T, r *watchRig) {
		r.produce(0, 100)
		r.commit("billing", 100)
		r.join("billing", kgo.ClientID("worker"))
		r.WaitSettled("billing", 1)
		r.watch()
		require.Equal(t, r.group("billing").Members[0].ID, r.billing().Owner)

		death := r.KillMember("worker")
		r.produce(0, 4900)
		time.Sleep(6 * time.Minute)
		require.Positive(t, death.Hits())
		r.requireBilling(lag.Stopped, "no_members", 4900)
		g := r.group("billing")
		require.Equal(t, []string{"Empty", "stopped", "no_members"}, []string{g.State, string(g.Status), g.Cause})
		r.RequireMetric(metrics.GroupMembers.Name, 0)
		r.RequireMetric(metrics.GroupLag.Name, 4900)
	})
}

func TestWatchedGroupStaysOKThroughADeploy(t *testing.T) {
	watchCluster(t, 2, func(t *testing.T, r *watchRig) {
		start := func() *kgo.Client {
			cl := r.client(kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.AutoCommitInterval(time.Minute))
			go func() {
				for open := true; open; {
					open = !cl.PollFetches(context.Background()).IsClientClosed()
				}
			}()
			return cl
		}
		states := map[string]bool{}
		run := func(d time.Duration) {
			for range d / (5 * time.Second) {
				r.produce(0, 5)
				r.produce(1, 5)
				time.Sleep(5 * time.Second)
				g := r.group("billing")
				require.Equal(t, lag.OK, g.Status, g.Cause)
				states[g.State] = true
			}
		}
		old := start()
		r.WaitSettled("billing", 1)
		r.watch(lag.WithInterval(5 * time.Second))
		run(6 * time.Minute)
		old.Close()
		run(2 * time.Minute)
		start()
		start()
		run(8 * time.Minute)
		require.True(t, states["Empty"])
		r.RequireMetric(metrics.GroupMembers.Name, 2)
	})
}

func TestWatchedRecreatedTopicIsNoRewind(t *testing.T) {
	watchCluster(t, 1, func(t *testing.T, r *watchRig) {
		r.produce(0, 100)
		r.commit("billing", 100)
		r.watch()
		r.commit("billing", 50)
		time.Sleep(15 * time.Second)
		r.requireBilling(lag.Rewound, "", 50)

		for _, log := range []struct{ records, commit int64 }{{20, 10}, {500, 5}} {
			require.NoError(t, r.Kfake().DeleteTopic("orders"))
			require.NoError(t, r.Kfake().CreateTopic("orders", 1, nil))
			r.admin = r.client()
			r.produce(0, int(log.records))
			r.commit("billing", log.commit)
			time.Sleep(15 * time.Second)
			require.Equal(t, log.records, *r.billing().End)
			require.NotEqual(t, lag.Rewound, r.billing().Status)
			require.Nil(t, r.billing().ProduceRate, "history is reset")
		}
	})
}

func TestWatchedMembersOfEitherProtocol(t *testing.T) {
	for kind, opts := range map[string][]kgo.Opt{"classic": nil, "consumer": {kgo.ServerSideBalancer()}} {
		watchCluster(t, 6, func(t *testing.T, r *watchRig) {
			for range 7 {
				r.join("billing", opts...)
			}
			r.WaitSettled("billing", 7)
			time.Sleep(20 * time.Second)
			r.watch()
			require.Equal(t, lag.OK, r.group("billing").Status)
			r.RequireMetric(metrics.GroupIdle.Name, 0)

			r.produce(2, 9)
			time.Sleep(15 * time.Second)
			g := r.group("billing")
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
			r.RequireMetric(metrics.GroupMembers.Name, 7)
			r.RequireMetric(metrics.GroupIdle.Name, 1)
			r.RequireMetric(metrics.GroupSkew.Name, 1)
		})
	}
}

func TestWatchedSumsStayExactWhenFolded(t *testing.T) {
	for seed := range uint64(3) {
		watchCluster(t, 100, func(_ *testing.T, r *watchRig) {
			random, want := rand.New(rand.NewPCG(seed, 0)), int64(0)
			for p := range int32(100) {
				r.produce(p, 10)
			}
			for group := range 'z' - 'a' {
				commits := make([]int64, 100)
				for i := range commits {
					commits[i] = random.Int64N(13)
					want += max(10-commits[i], 0)
				}
				r.commit(string('a'+group), commits...)
			}
			r.watch()
			r.RequireMetric(metrics.SeriesFolded.Name, 1000, metrics.KeyMetric.String(metrics.GroupLag.Name))
			r.RequireMetric(metrics.GroupLag.Name, float64(want))
			r.RequireMetric(metrics.GroupPartitions.Name, 2500)
		})
	}
}

//go:build synctests

package lag_test

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/kmon/kmontest"
	"example.com/kmon/lag"
)

// groupPerBroker gives each broker a group to coordinate, with a lag of 7 in each of three partitions.
func (r *watchRig) groupPerBroker() (names [3]string) {
	for i := 0; slices.Contains(names[:], ""); i++ {
		name := fmt.Sprint("group-", i)
		names[r.Kfake().CoordinatorFor(name)] = name
	}
	for p, name := range names {
		r.produce(int32(p), 10)
		r.commit(name, 3, 3, 3)
	}
	return names
}

func TestOneBadBrokerDelaysNoOtherWatchedGroup(t *testing.T) {
	for cause, stage := range map[string]func(*watchRig, int32) *kmontest.Fault{
		"no_response": func(r *watchRig, id int32) *kmontest.Fault { return r.SilenceBroker(id) },
		"dial_failed": func(r *watchRig, id int32) *kmontest.Fault { return r.RefuseDials(id) },
	} {
		for bad := range int32(3) {
			t.Run(fmt.Sprint(cause, bad), func(t *testing.T) {
				watchCluster(t, 3, func(t *testing.T, r *watchRig) {
					names, good := r.groupPerBroker(), (bad+1)%3
					fault := stage(r, bad)
					r.watch(lag.WithGroups(names[:]...), lag.WithInterval(2*time.Second))
					for i := range int64(15) {
						require.Equal(t, new(7+i), r.group(names[good]).Partitions[good].Lag)
						r.produce(good, 1)
						time.Sleep(2 * time.Second)
					}
					require.Positive(t, fault.Hits())
					require.Equal(t, lag.Group{Name: names[bad], Status: lag.Unknown, Cause: cause}, r.group(names[bad]))
					require.Equal(t, cause, r.group(names[good]).Partitions[bad].Cause)
					require.Nil(t, r.group(names[good]).Lag)
					require.False(t, r.HasMetric(metrics.GroupLag.Name, metrics.KeyPartition.String(fmt.Sprint(bad))))

					fault.Undo()
					time.Sleep(5 * time.Second)
					r.RequireMetric(metrics.GroupLag.Name, 3*(21+15))
				})
			})
		}
	}
}

func TestWatchedGroupsOutlastTheirFrozenCoordinator(t *testing.T) {
	watchCluster(t, 3, func(t *testing.T, r *watchRig) {
		names := r.groupPerBroker()
		r.watch()
		fault := r.SilenceBroker(0)
		require.NoError(t, r.Sample(t.Context()))
		require.Positive(t, fault.Hits())
		require.Equal(t, "no_response", r.Failure())
		require.Equal(t, "no_response", r.group(names[0]).Cause)
		r.RequireMetric(metrics.GroupPartitions.Name, 3, metrics.KeyGroup.String(names[0]), metrics.KeyStatus.String("unknown"))
		r.RequireMetric(metrics.GroupLag.Name, 4*7)
	})
}

func TestOneBadWatchedPartitionHidesNoOther(t *testing.T) {
	for _, err := range []*kerr.Error{kerr.LeaderNotAvailable, kerr.TopicAuthorizationFailed} {
		watchCluster(t, 6, func(t *testing.T, r *watchRig) {
			r.produce(3, 5)
			r.commit("billing", 0, 0, 0, 0)
			fault := r.FailPartition("orders", 0, err, kmsg.ListOffsets)
			r.watch()
			require.Positive(t, fault.Hits())
			require.Equal(t, lag.Partition{Topic: "orders", Status: lag.Unknown, Cause: err.Message}, r.billing())
			r.RequireMetric(metrics.GroupLag.Name, 5)
		})
	}
}

func TestAWatcherFindsCoordinatorsPastABrokerThatWillNotSay(t *testing.T) {
	watchCluster(t, 3, func(t *testing.T, r *watchRig) {
		names := r.groupPerBroker()
		denial := r.FailRequests(kmsg.ListGroups, kerr.ClusterAuthorizationFailed)
		silence := r.SilenceBroker(0, kmsg.FindCoordinator)
		r.watch(lag.WithGroups(names[1]))
		require.Equal(t, new(int64(7)), r.group(names[1]).Partitions[1].Lag)
		require.Positive(t, denial.Hits())
		require.Positive(t, silence.Hits())
		require.Empty(t, r.Failure(), "named groups need no list")
	})
}

func TestAWatchedPartitionWithNoLeaderIsUnknown(t *testing.T) {
	watchCluster(t, 2, func(t *testing.T, r *watchRig) {
		r.produce(1, 5)
		r.commit("billing", 0, 0)
		layout, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), r.admin)
		require.NoError(t, err)
		layout.Topics[0].Partitions[slices.IndexFunc(layout.Topics[0].Partitions, func(p kmsg.MetadataResponseTopicPartition) bool {
			return p.Partition == 0
		})].Leader = -1
		r.Kfake().ControlKey(kmsg.Metadata.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			r.Kfake().KeepControl()
			return new(*layout), nil, true
		})
		r.watch()
		require.Equal(t, lag.Partition{Topic: "orders", Status: lag.Unknown, Cause: "LEADER_NOT_AVAILABLE"}, r.billing())
		r.RequireMetric(metrics.GroupLag.Name, 5)
	})
}

func TestAWatchedGroupThatCannotBeReadIsUnknown(t *testing.T) {
	for _, key := range []kmsg.Key{kmsg.DescribeGroups, kmsg.OffsetFetch} {
		for _, err := range []*kerr.Error{kerr.GroupAuthorizationFailed, kerr.NotCoordinator, kerr.CoordinatorLoadInProgress} {
			watchCluster(t, 1, func(t *testing.T, r *watchRig) {
				r.produce(0, 10)
				r.commit("billing", 3)
				r.watch()
				time.Sleep(6 * time.Minute)
				before := r.billing()
				require.Equal(t, lag.Stopped, before.Status)

				fault := r.FailRequests(key, err)
				time.Sleep(15 * time.Second)
				require.Positive(t, fault.Hits())
				require.Equal(t, lag.Group{Name: "billing", Kind: "classic", Status: lag.Unknown, Cause: err.Message, Partitions: []lag.Partition{
					{Topic: "orders", Status: lag.Unknown, Cause: err.Message},
				}}, r.group("billing"))
				require.False(t, r.HasMetric(metrics.GroupLag.Name))
				require.False(t, r.HasMetric(metrics.GroupMembers.Name))

				fault.Undo()
				time.Sleep(15 * time.Second)
				require.Equal(t, before.Since, r.billing().Since, "its history is kept")
			})
		}
	}
}

func TestWatcherSampleFailsOnlyForTheWholeCluster(t *testing.T) {
	watchCluster(t, 3, func(t *testing.T, r *watchRig) {
		r.groupPerBroker()
		r.watch()
		fault := r.FailRequests(kmsg.ListGroups, kerr.ClusterAuthorizationFailed)
		require.ErrorIs(t, r.Sample(t.Context()), kerr.ClusterAuthorizationFailed)
		r.RequireMetric(metrics.GroupLag.Name, 9*7) // known groups are found without a list
		fault.Undo()

		fault = r.RefuseDials()
		require.ErrorContains(t, r.Sample(t.Context()), "no broker can be reached")
		require.Equal(t, "dial_failed", r.Failure())
		require.False(t, r.HasMetric(metrics.GroupLag.Name))
		fault.Undo()
		require.NoError(t, r.Sample(t.Context()))
		require.Empty(t, r.Failure())

		r.SilenceBroker(kmontest.AllBrokers)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, r.Sample(ctx), context.DeadlineExceeded)
		began := time.Now()
		r.Close()
		require.Zero(t, time.Since(began))
		require.ErrorContains(t, r.Sample(t.Context()), "closed")
		require.Empty(t, r.Groups())
	})
}

func TestWatchedGroupsComeAndGo(t *testing.T) {
	watchCluster(t, 1, func(t *testing.T, r *watchRig) {
		r.commit("ignored", 0)
		r.watch(lag.WithGroups("billing"), lag.WithGroupPattern(regexp.MustCompile("^job-")))
		missing := []lag.Group{{Name: "billing", Status: lag.Unknown, Cause: "GROUP_ID_NOT_FOUND"}}
		require.Equal(t, missing, r.Groups())

		revision := r.Revision()
		r.commit("billing", 0)
		r.commit("job-\xff", 0)
		require.Equal(t, revision, r.Revision())
		time.Sleep(15 * time.Second)
		require.Greater(t, r.Revision(), revision)
		require.Len(t, r.Groups(), 2)
		r.RequireMetric(metrics.GroupLag.Name, 0, metrics.KeyGroup.String("job-\uFFFD"))

		_, err := (&kmsg.DeleteGroupsRequest{Groups: []string{"billing", "job-\xff"}}).RequestWith(t.Context(), r.admin)
		require.NoError(t, err)
		time.Sleep(15 * time.Second)
		require.Equal(t, missing, r.Groups())
		require.False(t, r.HasMetric(metrics.GroupLag.Name))
		require.False(t, r.HasMetric(metrics.GroupPartitions.Name))
	})
}

func TestWatchedGroupsOfOtherKindsAreOnlyListed(t *testing.T) {
	watchCluster(t, 1, func(t *testing.T, r *watchRig) {
		r.client(kgo.ShareGroup("queue"), kgo.ConsumeTopics("orders"))
		r.join("workers", kgo.GroupProtocol("connect"))
		time.Sleep(20 * time.Second)
		r.watch()
		require.Equal(t, []lag.Group{
			{Name: "queue", Kind: "share", State: "Stable", Status: lag.Unknown, Cause: "not_a_consumer_group"},
			{Name: "workers", Kind: "connect", State: "Stable", Status: lag.Unknown, Cause: "not_a_consumer_group"},
		}, r.Groups())
	})
}

func TestWatcherReadsAnOldCluster(t *testing.T) {
	watchCluster(t, 3, func(t *testing.T, r *watchRig) {
		r.groupPerBroker()
		for _, name := range []string{"a", "b", "c", "d"} {
			r.commit(name, 9)
		}
		r.watch(lag.WithGroups("absent", "missing"), lag.WithGroupPattern(regexp.MustCompile("")))
		r.RequireMetric(metrics.GroupLag.Name, 9*7+4)
		require.Equal(t, "classic", r.group("a").Kind)
		require.NotNil(t, r.group("a").TimeLag)
		require.Equal(t, "GROUP_ID_NOT_FOUND", r.group("missing").Cause)
	}, kmontest.WithKfakeOptions(kfake.MaxVersions(kversion.V2_4_0())))
}

func TestWatcherOnlyReadsWhateverItIsGiven(t *testing.T) {
	watchCluster(t, 1, func(t *testing.T, r *watchRig) {
		r.produce(0, 10)
		r.commit("billing", 3)
		r.admin.Close()
		requests, creates := r.countRequests(), false
		r.Kfake().ControlKey(kmsg.Metadata.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
			creates = creates || req.(*kmsg.MetadataRequest).AllowAutoTopicCreation
			return nil, nil, false
		})
		w, err := lag.NewWatcher(append(r.ClientOptions(),
			kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders", "new"), kgo.AllowAutoTopicCreation(), kgo.TransactionalID("writer"),
		), lag.WithGroups("billing", "absent"), lag.WithMeterProvider(r.Provider))
		require.NoError(t, err)
		time.Sleep(10 * time.Minute)
		w.Close()
		require.ElementsMatch(t, []string{
			"ApiVersions", "Metadata", "ListGroups", "FindCoordinator", "ConsumerGroupDescribe", "DescribeGroups", "OffsetFetch", "ListOffsets", "Fetch",
		}, slices.Collect(maps.Keys(requests())))
		require.False(t, creates)
		require.Nil(t, r.Kfake().TopicInfo("new"))
	}, kmontest.WithKfakeOptions(kfake.AllowAutoTopicCreation()))
}

func TestWatcherRequestsDoNotGrowWithPartitions(t *testing.T) {
	for _, partitions := range []int32{3, 900} {
		watchCluster(t, partitions, func(t *testing.T, r *watchRig) {
			for _, name := range r.groupPerBroker() {
				r.commit(name, make([]int64, partitions)...)
			}
			r.watch()
			requests := r.countRequests()
			require.NoError(t, r.Sample(t.Context()))
			require.Equal(t, map[string]int{"Metadata": 2, "ListGroups": 3, "DescribeGroups": 3, "OffsetFetch": 3, "ListOffsets": 9}, requests())
		})
	}
}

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
func (f *fixture) groupPerBroker() (names [3]string) {
	for i := 0; slices.Contains(names[:], ""); i++ {
		name := fmt.Sprint("group-", i)
		names[f.Kfake().CoordinatorFor(name)] = name
	}
	for p, name := range names {
		f.produce(int32(p), 10)
		f.commit(name, 3, 3, 3)
	}
	return names
}

func TestOneBadBrokerDelaysNoOtherWatchedGroup(t *testing.T) {
	for cause, stage := range map[string]func(*fixture, int32) *kmontest.Fault{
		"no_response": func(f *fixture, id int32) *kmontest.Fault { return f.SilenceBroker(id) },
		"dial_failed": func(f *fixture, id int32) *kmontest.Fault { return f.RefuseDials(id) },
	} {
		for bad := range int32(3) {
			t.Run(fmt.Sprint(cause, bad), func(t *testing.T) {
				withCluster(t, 3, func(t *testing.T, f *fixture) {
					names := f.groupPerBroker()
					good := (bad + 1) % 3
					fault := stage(f, bad)
					f.startWatcher(lag.WithGroups(names[:]...), lag.WithInterval(2*time.Second))
					for i := range int64(15) {
						require.Equal(t, new(7+i), f.group(names[good]).Partitions[good].Lag)
						f.produce(good, 1)
						time.Sleep(2 * time.Second)
					}
					require.Positive(t, fault.Hits())
					require.Equal(t, lag.Group{Name: names[bad], Status: lag.Unknown, Cause: cause}, f.group(names[bad]))
					require.Equal(t, cause, f.group(names[good]).Partitions[bad].Cause)
					require.Nil(t, f.group(names[good]).Lag)
					require.False(t, f.HasMetric(metrics.GroupLag.Name, metrics.KeyPartition.String(fmt.Sprint(bad))))

					fault.Undo()
					time.Sleep(5 * time.Second)
					f.RequireMetric(metrics.GroupLag.Name, 3*(21+15))
				})
			})
		}
	}
}

func TestWatchedGroupsOutlastTheirFrozenCoordinator(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, f *fixture) {
		names := f.groupPerBroker()
		f.startWatcher()
		fault := f.SilenceBroker(0)
		require.NoError(t, f.Sample(t.Context()))
		require.Positive(t, fault.Hits())
		require.Equal(t, "no_response", f.Failure())
		require.Equal(t, "no_response", f.group(names[0]).Cause)
		f.RequireMetric(metrics.GroupPartitions.Name, 3, metrics.KeyGroup.String(names[0]), metrics.KeyStatus.String("unknown"))
		f.RequireMetric(metrics.GroupLag.Name, 4*7)
	})
}

func TestOneBadWatchedPartitionHidesNoOther(t *testing.T) {
	for _, err := range []*kerr.Error{kerr.LeaderNotAvailable, kerr.TopicAuthorizationFailed} {
		withCluster(t, 6, func(t *testing.T, f *fixture) {
			f.produce(3, 5)
			f.commit("billing", 0, 0, 0, 0)
			fault := f.FailPartition("orders", 0, err, kmsg.ListOffsets)
			f.startWatcher()
			require.Positive(t, fault.Hits())
			require.Equal(t, lag.Partition{Topic: "orders", Status: lag.Unknown, Cause: err.Message}, f.billing())
			f.RequireMetric(metrics.GroupLag.Name, 5)
		})
	}
}

func TestAWatcherFindsCoordinatorsPastASilentBroker(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, f *fixture) {
		names := f.groupPerBroker()
		denial := f.FailRequests(kmsg.ListGroups, kerr.ClusterAuthorizationFailed)
		silence := f.SilenceBroker(0, kmsg.FindCoordinator)
		f.startWatcher(lag.WithGroups(names[1]))
		require.Equal(t, new(int64(7)), f.group(names[1]).Partitions[1].Lag)
		require.Positive(t, denial.Hits())
		require.Positive(t, silence.Hits())
		require.Empty(t, f.Failure(), "named groups need no list")
	})
}

func TestAWatchedPartitionWithNoLeaderIsUnknown(t *testing.T) {
	withCluster(t, 2, func(t *testing.T, f *fixture) {
		f.produce(1, 5)
		f.commit("billing", 0, 0)
		layout, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), f.admin)
		require.NoError(t, err)
		layout.Topics[0].Partitions[slices.IndexFunc(layout.Topics[0].Partitions, func(p kmsg.MetadataResponseTopicPartition) bool {
			return p.Partition == 0
		})].Leader = -1
		f.Kfake().ControlKey(kmsg.Metadata.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			f.Kfake().KeepControl()
			return new(*layout), nil, true
		})
		f.startWatcher()
		require.Equal(t, lag.Partition{Topic: "orders", Status: lag.Unknown, Cause: "LEADER_NOT_AVAILABLE"}, f.billing())
		f.RequireMetric(metrics.GroupLag.Name, 5)
	})
}

func TestAWatchedGroupThatCannotBeReadIsUnknown(t *testing.T) {
	for _, key := range []kmsg.Key{kmsg.DescribeGroups, kmsg.OffsetFetch} {
		for _, err := range []*kerr.Error{kerr.GroupAuthorizationFailed, kerr.NotCoordinator, kerr.CoordinatorLoadInProgress} {
			withCluster(t, 1, func(t *testing.T, f *fixture) {
				f.produce(0, 10)
				f.commit("billing", 3)
				f.startWatcher()
				time.Sleep(6 * time.Minute)
				before := f.billing()
				require.Equal(t, lag.Stopped, before.Status)

				fault := f.FailRequests(key, err)
				time.Sleep(15 * time.Second)
				require.Positive(t, fault.Hits())
				require.Equal(t, lag.Group{Name: "billing", Kind: "classic", Status: lag.Unknown, Cause: err.Message, Partitions: []lag.Partition{
					{Topic: "orders", Status: lag.Unknown, Cause: err.Message},
				}}, f.group("billing"))
				require.False(t, f.HasMetric(metrics.GroupLag.Name))
				require.False(t, f.HasMetric(metrics.GroupMembers.Name))

				fault.Undo()
				time.Sleep(15 * time.Second)
				require.Equal(t, before.Since, f.billing().Since, "its history is kept")
			})
		}
	}
}

func TestWatcherSampleFailsOnlyForTheWholeCluster(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, f *fixture) {
		f.groupPerBroker()
		f.startWatcher()
		fault := f.FailRequests(kmsg.ListGroups, kerr.ClusterAuthorizationFailed)
		require.ErrorIs(t, f.Sample(t.Context()), kerr.ClusterAuthorizationFailed)
		f.RequireMetric(metrics.GroupLag.Name, 9*7) // known groups are found without a list
		fault.Undo()

		fault = f.RefuseDials()
		require.ErrorContains(t, f.Sample(t.Context()), "no broker can be reached")
		require.Equal(t, "dial_failed", f.Failure())
		require.False(t, f.HasMetric(metrics.GroupLag.Name))
		fault.Undo()
		require.NoError(t, f.Sample(t.Context()))
		require.Empty(t, f.Failure())

		f.SilenceBroker(kmontest.AllBrokers)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, f.Sample(ctx), context.DeadlineExceeded)
		began := time.Now()
		f.Close()
		require.Zero(t, time.Since(began))
		require.ErrorContains(t, f.Sample(t.Context()), "closed")
		require.Empty(t, f.Groups())
	})
}

func TestWatchedGroupsComeAndGo(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, f *fixture) {
		f.commit("ignored", 0)
		f.startWatcher(lag.WithGroups("billing"), lag.WithGroupPattern(regexp.MustCompile("^job-")))
		missing := []lag.Group{{Name: "billing", Status: lag.Unknown, Cause: "GROUP_ID_NOT_FOUND"}}
		require.Equal(t, missing, f.Groups())

		revision := f.Revision()
		f.commit("billing", 0)
		f.commit("job-\xff", 0)
		require.Equal(t, revision, f.Revision())
		time.Sleep(15 * time.Second)
		require.Greater(t, f.Revision(), revision)
		require.Len(t, f.Groups(), 2)
		f.RequireMetric(metrics.GroupLag.Name, 0, metrics.KeyGroup.String("job-\uFFFD"))

		_, err := (&kmsg.DeleteGroupsRequest{Groups: []string{"billing", "job-\xff"}}).RequestWith(t.Context(), f.admin)
		require.NoError(t, err)
		time.Sleep(15 * time.Second)
		require.Equal(t, missing, f.Groups())
		require.False(t, f.HasMetric(metrics.GroupLag.Name))
		require.False(t, f.HasMetric(metrics.GroupPartitions.Name))
	})
}

func TestWatchedGroupsOfOtherKindsAreOnlyListed(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, f *fixture) {
		f.join("workers", kgo.GroupProtocol("connect"))
		time.Sleep(20 * time.Second)
		f.startWatcher()
		require.Equal(t, []lag.Group{
			{Name: "workers", Kind: "connect", State: "Stable", Status: lag.Unknown, Cause: "not_a_consumer_group"},
		}, f.Groups())
	})
}

func TestWatcherReadsAnOldCluster(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, f *fixture) {
		f.groupPerBroker()
		for _, name := range []string{"a", "b", "c", "d"} {
			f.commit(name, 9)
		}
		f.startWatcher(lag.WithGroups("absent", "missing"), lag.WithGroupPattern(regexp.MustCompile("")))
		f.RequireMetric(metrics.GroupLag.Name, 9*7+4)
		require.Equal(t, "classic", f.group("a").Kind)
		require.NotNil(t, f.group("a").TimeLag)
		require.Equal(t, "GROUP_ID_NOT_FOUND", f.group("missing").Cause)
	}, kmontest.WithKfakeOptions(kfake.MaxVersions(kversion.V2_4_0())))
}

func TestWatcherOnlyReadsWhateverItsClientOptions(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, f *fixture) {
		f.produce(0, 10)
		f.commit("billing", 3)
		f.admin.Close()
		requests := f.countRequests()
		creates := false
		f.Kfake().ControlKey(kmsg.Metadata.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
			if req.(*kmsg.MetadataRequest).AllowAutoTopicCreation {
				creates = true
			}
			return nil, nil, false
		})
		w, err := lag.NewWatcher(append(f.ClientOptions(),
			kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders", "new"), kgo.AllowAutoTopicCreation(), kgo.TransactionalID("writer"),
		), lag.WithGroups("billing", "absent"), lag.WithMeterProvider(f.Provider))
		require.NoError(t, err)
		time.Sleep(10 * time.Minute)
		w.Close()
		require.ElementsMatch(t, []string{
			"ApiVersions", "Metadata", "ListGroups", "FindCoordinator", "ConsumerGroupDescribe", "DescribeGroups", "OffsetFetch", "ListOffsets", "Fetch",
		}, slices.Collect(maps.Keys(requests())))
		require.False(t, creates)
		require.Nil(t, f.Kfake().TopicInfo("new"))
	}, kmontest.WithKfakeOptions(kfake.AllowAutoTopicCreation()))
}

func TestWatcherRequestsDoNotGrowWithPartitions(t *testing.T) {
	for _, partitions := range []int32{3, 900} {
		withCluster(t, partitions, func(t *testing.T, f *fixture) {
			for _, name := range f.groupPerBroker() {
				f.commit(name, make([]int64, partitions)...)
			}
			f.startWatcher()
			requests := f.countRequests()
			require.NoError(t, f.Sample(t.Context()))
			require.Equal(t, map[string]int{"Metadata": 2, "ListGroups": 3, "DescribeGroups": 3, "OffsetFetch": 3, "ListOffsets": 9}, requests())
		})
	}
}

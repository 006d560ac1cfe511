//go:build synctests

package side_test

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/kmon/internal/side"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/kmontest"
)

func TestListGroupsTellsTheKindsApart(t *testing.T) {
	broker := answering(&kmsg.ListGroupsResponse{
		ErrorCode: kerr.CoordinatorLoadInProgress.Code,
		Groups: []kmsg.ListGroupsResponseGroup{
			{Group: "classic", GroupType: "Classic", ProtocolType: "consumer"},
			{Group: "only commits", GroupType: "classic"},
			{Group: "KIP-848", GroupType: "consumer", ProtocolType: "consumer"},
			{Group: "old broker", ProtocolType: "consumer"},
			{Group: "connect", GroupType: "classic", ProtocolType: "connect"},
			{Group: "old connect", ProtocolType: "connect"},
			{Group: "share", GroupType: "share", ProtocolType: "share"},
			{Group: "streams", GroupType: "streams", ProtocolType: "streams"},
			{Group: "old streams", ProtocolType: "streams"},
		},
	})
	groups, err := side.ListGroups(t.Context(), broker)
	require.ErrorIs(t, err, kerr.CoordinatorLoadInProgress, "the groups come with the error")
	var kinds, consuming []string
	for _, g := range groups {
		kinds = append(kinds, g.Kind)
		if g.Consumes() {
			consuming = append(consuming, g.Name)
		}
	}
	assert.Equal(t, []string{"classic", "classic", "consumer", "", "connect", "connect", "share", "streams", "streams"}, kinds)
	assert.Equal(t, []string{"classic", "only commits", "KIP-848", "old broker", "share", "streams", "old streams"}, consuming)

	_, err = side.ListGroups(t.Context(), failing(io.EOF))
	assert.ErrorIs(t, err, io.EOF)
}

func TestOnlyAGroupWithMembersRebalances(t *testing.T) {
	members := []side.Member{{ID: "a"}}
	assert.True(t, (&side.Group{State: "Reconciling", Members: members}).Rebalancing())
	assert.False(t, (&side.Group{State: "Stable", Members: members}).Rebalancing())
	assert.False(t, (&side.Group{State: "Empty"}).Rebalancing())
	assert.False(t, (&side.Group{State: "PreparingRebalance"}).Rebalancing())
}

func TestRebalancingGoesByTheState(t *testing.T) {
	for state, want := range map[string]bool{
		"PreparingRebalance": true, "CompletingRebalance": true, "AwaitingSync": true, "Assigning": true, "Reconciling": true,
		"Stable": false, "NotReady": false, "Empty": false, "": false,
	} {
		assert.Equal(t, want, (&side.Group{State: state, Members: []side.Member{{ID: "a"}}}).Rebalancing(), state)
		assert.Equal(t, want, (&side.Group{State: state, MembersCause: "TOPIC_AUTHORIZATION_FAILED"}).Rebalancing(), state)
	}
}

func TestReadGroupsOfEitherProtocol(t *testing.T) {
	for kind, opts := range map[string][]kgo.Opt{side.Classic: nil, side.Consumer: {kgo.ServerSideBalancer()}} {
		t.Run(kind, func(t *testing.T) {
			withCluster(t, func(t *testing.T, f *fixture) {
				workload.Send(t, f.client(), "orders", 0, 1)
				member := f.client(append(opts, kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.ClientID("worker"), kgo.InstanceID("pod-1"))...)
				require.NoError(t, member.CommitRecords(t.Context(), member.PollFetches(t.Context()).Records()...))
				time.Sleep(20 * time.Second)
				coordinator := f.discovered().Broker(f.Kfake().CoordinatorFor("billing"))

				listed, err := side.ListGroups(t.Context(), coordinator)
				require.NoError(t, err)
				require.Equal(t, []*side.Group{{Name: "billing", Kind: kind, State: "Stable"}}, listed)

				for _, g := range []*side.Group{listed[0], {Name: "billing"}} {
					side.ReadGroups(t.Context(), coordinator, []*side.Group{g})
					assert.Empty(t, g.Cause)
					assert.Equal(t, kind, g.Kind)
					assert.Equal(t, "Stable", g.State)
					assert.Equal(t, map[side.Partition]side.Offset{orders(0): {Offset: 1}}, g.Commits)
					require.Len(t, g.Members, 1)
					memberID, _ := member.GroupMetadata()
					assert.Equal(t, memberID, g.Members[0].ID)
					assert.Equal(t, "pod-1", g.Members[0].InstanceID)
					assert.Equal(t, "worker", g.Members[0].ClientID)
					assert.Equal(t, []string{"orders"}, g.Members[0].Topics)
					assert.True(t, g.Members[0].SubscriptionKnown)
					assert.ElementsMatch(t, []side.Partition{orders(0), orders(1), orders(2)}, g.Members[0].Partitions)
				}
			})
		})
	}
}

func TestReadGroupsBatchesWhereItCan(t *testing.T) {
	for name, c := range map[string]struct {
		versions      *kversion.Versions
		offsetFetches int64
	}{
		"Kafka 2.4":  {kversion.V2_4_0(), 2},
		"Kafka 3.0":  {kversion.V3_0_0(), 1},
		"the newest": {kversion.Stable(), 1},
	} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, func(t *testing.T, f *fixture) {
				f.commit("audit", 3)
				f.commit("billing", 7)
				coordinator := f.discovered(kgo.MaxVersions(c.versions)).Broker(0)
				describes := f.countRequests(kmsg.DescribeGroups)
				offsetFetches := f.countRequests(kmsg.OffsetFetch)

				groups := []*side.Group{{Name: "audit"}, {Name: "billing"}, {Name: "missing"}}
				side.ReadGroups(t.Context(), coordinator, groups)
				assert.Equal(t, []*side.Group{
					{Name: "audit", Kind: "classic", State: "Empty", Commits: map[side.Partition]side.Offset{orders(0): {Offset: 3}}},
					{Name: "billing", Kind: "classic", State: "Empty", Commits: map[side.Partition]side.Offset{orders(0): {Offset: 7}}},
				}, groups[:2])
				assert.Equal(t, "GROUP_ID_NOT_FOUND", groups[2].Cause)
				assert.Equal(t, int64(1), describes.Load())
				assert.Equal(t, c.offsetFetches, offsetFetches.Load())
			}, kmontest.WithBrokers(1))
		})
	}
}

func TestReadGroupsAsksNothingAboutOtherKindsOrFailedGroups(t *testing.T) {
	broker := answering()
	groups := []*side.Group{{Name: "workers", Kind: "connect"}, {Name: "billing", Cause: "NOT_COORDINATOR"}}
	side.ReadGroups(t.Context(), broker, groups)
	assert.Empty(t, broker.requests)
	assert.Equal(t, []*side.Group{{Name: "workers", Kind: "connect"}, {Name: "billing", Cause: "NOT_COORDINATOR"}}, groups)
}

func TestReadShareGroupByName(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		member := f.client(kgo.ShareGroup("billing"), kgo.ConsumeTopics("orders"))
		time.Sleep(20 * time.Second)
		workload.Send(t, f.client(), "orders", 0, 5)
		time.Sleep(time.Second)
		records := member.PollFetches(t.Context()).Records()
		require.Len(t, records, 5)
		member.MarkAcks(kgo.AckAccept, records[0], records[1], records[3], records[4])
		require.NoError(t, member.FlushAcks(t.Context()))

		g := &side.Group{Name: "billing"}
		side.ReadGroups(t.Context(), f.discovered().Broker(0), []*side.Group{g})
		assert.Empty(t, g.Cause)
		assert.Equal(t, side.Share, g.Kind)
		assert.Equal(t, "Stable", g.State)
		assert.Equal(t, side.Offset{Offset: 2}, g.Commits[orders(0)])
		assert.Equal(t, int64(1), g.ShareLag[orders(0)])
		require.Len(t, g.Members, 1)
		assert.Equal(t, []string{"orders"}, g.Members[0].Topics)
		assert.ElementsMatch(t, []side.Partition{orders(0), orders(1), orders(2)}, g.Members[0].Partitions)
	}, kmontest.WithBrokers(1))
}

// kfake does not offer StreamsGroupDescribe, and no version before Kafka 4.2 has it. This
// fails if franz-go rewords either of its errors.
func TestStreamsGroupKeepsItsCommitsWithoutTheRequest(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		f.commit("billing", 7)
		for _, versions := range []*kversion.Versions{kversion.Stable(), kversion.V4_0_0()} {
			g := &side.Group{Name: "billing", Kind: side.Streams, State: "Stable"}
			side.ReadGroups(t.Context(), f.discovered(kgo.MaxVersions(versions)).Broker(0), []*side.Group{g})
			assert.Equal(t, &side.Group{
				Name: "billing", Kind: side.Streams, State: "Stable", MembersCause: "UNSUPPORTED_VERSION",
				Commits: map[side.Partition]side.Offset{orders(0): {Offset: 7}},
			}, g)
		}
	}, kmontest.WithBrokers(1))
}

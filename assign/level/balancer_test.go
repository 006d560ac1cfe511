package level_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/assign"
	"example.com/kmon/assign/level"
	"example.com/kmon/kmon/kmontest"
)

func newBalancer(t *testing.T, opts ...level.Option) *level.Balancer {
	lv, err := level.New(opts...)
	require.NoError(t, err)
	return lv
}

func TestBadOptions(t *testing.T) {
	_, err := level.New(level.WithMeterProvider(nil))
	require.EqualError(t, err, "level: WithMeterProvider: the provider is nil")
	_, err = level.New(level.WithFairOptions(), nil)
	require.EqualError(t, err, "level: an option is nil")
}

func TestItIsFairUntilSomeoneIsBehind(t *testing.T) {
	lv := newBalancer(t)
	fair := assign.Fair()
	assert.Equal(t, fair.ProtocolName(), lv.ProtocolName())
	assert.Equal(t, fair.IsCooperative(), lv.IsCooperative())

	topics := []string{"a", "b"}
	var members []kmsg.JoinGroupResponseMember
	for i, owned := range []map[string][]int32{{"a": {0, 1, 2, 3}, "b": {1}}, {"b": {0}}, nil} {
		metadata := lv.JoinGroupMetadata(topics, owned, 7)
		require.Equal(t, fair.JoinGroupMetadata(topics, owned, 7), metadata)
		members = append(members, kmsg.JoinGroupResponseMember{MemberID: fmt.Sprint(i), ProtocolMetadata: metadata})
	}
	balance := func(balancer kgo.GroupBalancer) []kmsg.SyncGroupRequestGroupAssignment {
		round, _, err := balancer.MemberBalancer(members)
		require.NoError(t, err)
		plan, err := round.(kgo.GroupMemberBalancerOrError).BalanceOrError(map[string]int32{"a": 5, "b": 4})
		require.NoError(t, err)
		return plan.IntoSyncAssignment()
	}
	assert.Equal(t, balance(fair), balance(lv))
}

func TestRunRefuses(t *testing.T) {
	kit := kmontest.New(t, kmontest.WithBrokers(1), kmontest.WithTopic("orders", 1))
	member := func(opts ...kgo.Opt) *kgo.Client {
		return kit.NewClient(append(opts, kgo.ConsumerGroup("billing"))...)
	}
	lv := newBalancer(t)
	block := kgo.BlockRebalanceOnPoll()
	assert.Equal(t, level.Status{Hold: level.NotRunning}, lv.Status())

	require.ErrorContains(t, lv.Run(t.Context(), nil), "the client is nil")
	require.ErrorContains(t, lv.Run(t.Context(), kit.NewClient()), "in no consumer group")
	require.ErrorContains(t, lv.Run(t.Context(), member(kgo.Balancers(lv))), "lacks kgo.BlockRebalanceOnPoll")
	require.ErrorContains(t, lv.Run(t.Context(), member(block, kgo.Balancers(newBalancer(t)))), "does not list this Balancer")
	require.ErrorContains(t, new(level.Balancer).Run(t.Context(), member(block)), "not made by New")

	first := member(block, kgo.Balancers(lv))
	ended := make(chan error)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { ended <- lv.Run(ctx, first) }()
	require.Eventually(t, func() bool { return lv.Status().Hold == level.NotLeader }, time.Minute, time.Millisecond)
	require.ErrorContains(t, lv.Run(t.Context(), first), "running already")
	require.ErrorContains(t, lv.Run(t.Context(), member(block, kgo.Balancers(lv))), "belongs to another client")
	cancel()
	require.NoError(t, <-ended)

	go func() { ended <- lv.Run(t.Context(), first) }()
	first.Close()
	require.NoError(t, <-ended, "it can run again, and ends with its client")
	assert.Equal(t, level.NotRunning, lv.Status().Hold)
}

//go:build synctests

package kmontest_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon/kmontest"
)

func TestWaitMetricInTheUsersOwnBubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kit := kmontest.New(t)
		sales, err := kit.Provider.Meter("shops").Int64Counter("sales")
		require.NoError(t, err)
		time.AfterFunc(10*time.Minute, func() { sales.Add(t.Context(), 1) })

		start := time.Now()
		kit.WaitMetric("sales", 1)
		assert.WithinDuration(t, start.Add(10*time.Minute), time.Now(), time.Second)
	})
}

func TestCleanupDoesNotWaitOnFaults(t *testing.T) {
	for name, stage := range map[string]func(*kmontest.Kit){
		"silence":     func(kit *kmontest.Kit) { kit.SilenceBroker(kmontest.AllBrokers) },
		"slow":        func(kit *kmontest.Kit) { kit.SlowBroker(kmontest.AllBrokers, time.Hour) },
		"throttle":    func(kit *kmontest.Kit) { kit.Throttle(kmontest.AllBrokers, time.Hour) },
		"refusal":     func(kit *kmontest.Kit) { kit.RefuseDials() },
		"kill":        func(kit *kmontest.Kit) { kit.KillMember("kgo") },
		"heartbeats":  func(kit *kmontest.Kit) { kit.FailHeartbeats(group, kerr.NotCoordinator) },
		"transaction": func(kit *kmontest.Kit) { kit.OpenTransaction(topic, 0) },
		"closed":      func(kit *kmontest.Kit) { kit.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			inEachGroupKind(t, func(t *testing.T, join ...kgo.Opt) {
				var ended time.Time
				t.Cleanup(func() { assert.Less(t, time.Since(ended), 5*time.Second) })

				kit := kmontest.New(t, kmontest.WithTopic(topic, 6))
				cl := kit.NewClient(join...)
				kit.NewClient(join...)
				kit.WaitSettled(group, 2)
				stage(kit)
				send(t, cl, 0)
				time.Sleep(20 * time.Second)
				ended = time.Now()
			})
		})
	}
}

func TestCleanupGetsPastBlockedMembers(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		var ended time.Time
		t.Cleanup(func() { assert.Less(t, time.Since(ended), 5*time.Second) })

		kit := kmontest.New(t, kmontest.WithTopic(topic, 6))
		member := func(opt kgo.Opt) *kgo.Client {
			return kit.NewClient(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), opt)
		}
		polling := member(kgo.BlockRebalanceOnPoll())
		require.NoError(t, produce(t, polling, 0))
		require.Equal(t, 1, polling.PollFetches(t.Context()).NumRecords())
		member(kgo.OnPartitionsRevoked(func(context.Context, *kgo.Client, map[string][]int32) { <-t.Context().Done() }))
		time.Sleep(20 * time.Second)
		ended = time.Now()
	})
}

func TestFaultsEndBeforeTheTestsOwnCleanups(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		kit := kmontest.New(t)
		cl := newClient(t, kit.ClientOptions())
		kit.SilenceBroker(kmontest.AllBrokers)
		t.Cleanup(func() { assert.NoError(t, cl.Ping(context.WithoutCancel(t.Context()))) })
	})
}

func TestWaitSettled(t *testing.T) {
	inEachGroupKind(t, func(t *testing.T, join ...kgo.Opt) {
		r := &recorder{TB: t}
		kit := kmontest.New(r, kmontest.WithTopic(topic, 6), kmontest.WithWaitTimeout(time.Minute))
		assert.Contains(t, r.failure(func() { kit.WaitSettled(group, 1) }), `after 1m0s: there is no group "billing"`)

		for n := 1; n <= 3; n++ {
			kit.NewClient(join...)
			require.Empty(t, r.failure(func() {
				info := kit.WaitSettled(group, n)
				assert.Len(t, info.Members, n)
				assert.GreaterOrEqual(t, info.NumAssigned(), 6)
			}))
		}
		assert.Contains(t, r.failure(func() { kit.WaitSettled(group, 4) }), `want 4 members, but group "billing" is Stable with 3`)
	})
}

func TestRequireEvenAssignment(t *testing.T) {
	for name, test := range map[string]struct {
		balancer kgo.Opt
		failure  string
	}{
		"sticky":  {kgo.Balancers(kgo.CooperativeStickyBalancer()), "^$"},
		"KIP-848": {kgo.ServerSideBalancer(), "^$"},
		"range":   {kgo.Balancers(kgo.RangeBalancer()), `(?s)uneven: .* has 2: map\[a:\[0\] b:\[0\]\]`},
	} {
		t.Run(name, func(t *testing.T) {
			kmontest.Virtual(t, func(t *testing.T) {
				r := &recorder{TB: t}
				kit := kmontest.New(r, kmontest.WithTopic("a", 1), kmontest.WithTopic("b", 1))
				for range 2 {
					kit.NewClient(kgo.ConsumerGroup(group), kgo.ConsumeTopics("a", "b"), test.balancer)
				}
				assert.Regexp(t, test.failure, r.failure(func() {
					kit.WaitSettled(group, 2)
					kit.RequireEvenAssignment(group)
				}))
			})
		})
	}
}

func TestOneMemberSucceedsALeader(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		kit := kmontest.New(t, kmontest.WithTopic(topic, 6))
		join := []kgo.Opt{kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic)}
		leader := kit.NewClient(join...)
		kit.WaitSettled(group, 1)
		for range 5 {
			kit.NewClient(join...)
		}
		kit.WaitSettled(group, 6)

		leader.Close()
		kit.WaitSettled(group, 5)
		var leaders int
		for _, client := range kit.Monitor.Report().Clients {
			if client.Member.Assignment != nil {
				leaders++
			}
		}
		assert.Equal(t, 1, leaders)
	})
}

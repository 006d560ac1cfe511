package integration

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/kmon/health"
)

func TestBlockedRevokeBlamesOnlyTheBlockedMember(t *testing.T) {
	const partitions, rebalanceTimeout = 4, 6 * time.Second
	for _, protocol := range []struct {
		name              string
		balancer          kgo.Opt
		joinWaits, evicts bool
	}{
		{"eager", kgo.Balancers(kgo.RangeBalancer()), true, true},
		{"cooperative", kgo.Balancers(kgo.CooperativeStickyBalancer()), false, false}, // no join is open, so nothing times out,
		{"KIP-848", kgo.ServerSideBalancer(), false, true},
	} {
		t.Run(protocol.name, func(t *testing.T) {
			c := newCluster(t)
			g := c.newConsumerGroup(c.newTopic(partitions))
			// Each member has a Monitor of its own, as it would in a process of its own.
			blockedMonitor := c.newFindingRecorder(shortThresholds()...)
			otherMonitor := c.newFindingRecorder(shortThresholds()...)
			blocking, release := context.WithCancel(t.Context())
			defer release()
			var entered atomic.Bool
			blockedMonitor.join(g, "blocked", protocol.balancer, kgo.RebalanceTimeout(rebalanceTimeout),
				kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
					if len(revoked) > 0 {
						entered.Store(true)
						<-blocking.Done()
					}
				}))
			blockedMonitor.awaitValue(metrics.PartitionsOwned.Name, "blocked", partitions)

			otherMonitor.join(g, "newcomer", protocol.balancer, kgo.RebalanceTimeout(rebalanceTimeout))
			blocked := health.Finding{
				Code: health.RebalanceBlocked, Severity: health.Warning, Cause: "application", Local: true,
				Client: "blocked", Group: g.name,
			}
			blockedMonitor.awaitReported(blocked)
			require.True(t, entered.Load(), "the callback is running")
			if protocol.joinWaits {
				otherMonitor.awaitReported(health.Finding{
					Code: health.RebalanceSlow, Severity: health.Info, Cause: "waiting_for_members", Client: "newcomer", Group: g.name,
				})
			}
			blocked.Severity = health.Critical
			blockedMonitor.awaitReported(blocked)

			if protocol.evicts {
				otherMonitor.awaitValue(metrics.PartitionsOwned.Name, "newcomer", partitions)
			}
			assert.Contains(t, describeAll(blockedMonitor.monitor.Report().Findings, health.Critical), describe(blocked))
			probe := blockedMonitor.livez()
			assert.Equal(t, http.StatusServiceUnavailable, probe.Code)
			assert.Contains(t, probe.Body.String(), `rebalance_blocked in client "blocked"`)

			release()
			blockedMonitor.awaitCleared()
			blockedMonitor.awaitValue(metrics.PartitionsOwned.Name, "blocked", partitions/2)
			otherMonitor.awaitValue(metrics.PartitionsOwned.Name, "newcomer", partitions/2)
			otherMonitor.assertOnly()
			otherMonitor.assertNothingLocal()
		})
	}
}

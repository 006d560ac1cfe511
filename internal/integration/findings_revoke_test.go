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
			// A Monitor each, as in two processes.
			culprit, bystander := c.newWitness(impatientMonitor()...), c.newWitness(impatientMonitor()...)
			blocking, release := context.WithCancel(t.Context())
			defer release()
			var entered atomic.Bool
			culprit.join(g, "blocked", protocol.balancer, kgo.RebalanceTimeout(rebalanceTimeout),
				kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
					if len(revoked) > 0 {
						entered.Store(true)
						<-blocking.Done()
					}
				}))
			culprit.awaitValue(metrics.PartitionsOwned.Name, "blocked", partitions)

			bystander.join(g, "newcomer", protocol.balancer, kgo.RebalanceTimeout(rebalanceTimeout))
			blocked := health.Finding{
				Code: health.RebalanceBlocked, Severity: health.Warning, Cause: "application", Local: true,
				Client: "blocked", Group: g.name,
			}
			culprit.awaitReported(blocked)
			require.True(t, entered.Load(), "the callback is running")
			if protocol.joinWaits {
				bystander.awaitReported(health.Finding{
					Code: health.RebalanceSlow, Severity: health.Info, Cause: "waiting_for_members", Client: "newcomer", Group: g.name,
				})
			}
			blocked.Severity = health.Critical
			culprit.awaitReported(blocked)

			if protocol.evicts {
				bystander.awaitValue(metrics.PartitionsOwned.Name, "newcomer", partitions)
			}
			assert.Contains(t, describeAll(culprit.monitor.Report().Findings, health.Critical), describe(blocked))
			probe := culprit.livez()
			assert.Equal(t, http.StatusServiceUnavailable, probe.Code)
			assert.Contains(t, probe.Body.String(), `rebalance_blocked in client "blocked"`)

			release()
			culprit.awaitCleared()
			culprit.awaitValue(metrics.PartitionsOwned.Name, "blocked", partitions/2)
			bystander.awaitValue(metrics.PartitionsOwned.Name, "newcomer", partitions/2)
			bystander.assertOnly()
			bystander.assertNeverBlamed()
		})
	}
}

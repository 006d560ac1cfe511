package level

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/assign"
	"example.com/kmon/assign/internal/group"
	"example.com/kmon/internal/task"
)

// A roundBalancer computes the assignment of one JoinGroup and SyncGroup round. It
// is a type of its own so that Balance is not one of Balancer's exported methods.
type roundBalancer struct{ balancer *Balancer }

// Balance implements [kgo.ConsumerBalancerBalance].
func (r roundBalancer) Balance(joins *kgo.ConsumerBalancer, partitionCounts map[string]int32) kgo.IntoSyncAssignment {
	if assignments := r.balancer.balanceByLoad(joins, partitionCounts); assignments != nil {
		return assignments
	}
	fair := assign.Fair(r.balancer.fairOptions...).(kgo.ConsumerBalancerBalance)
	return fair.Balance(joins, partitionCounts)
}

// balanceByLoad returns the round's assignments, or nil if Fair should compute them.
func (b *Balancer) balanceByLoad(joins *kgo.ConsumerBalancer, partitionCounts map[string]int32) group.Assignments {
	defer task.Recover("balancing by load")
	joined := newJoinedGroup(joins)
	joined.Group = group.FromJoin(joins, partitionCounts)
	b.runCommitCheck()

	b.mu.Lock()
	defer b.mu.Unlock()
	plan := b.leadership.planRound(joined, joins.Info().Generation, time.Now())
	if plan == nil {
		return nil
	}
	return joined.Encode(plan)
}

// runCommitCheck runs the commitCheck that was prepared for this round, if there
// is one. It must finish before the leader sends SyncGroup. After that the members
// resume their autocommits, which would hide a revoke that did not commit.
func (b *Balancer) runCommitCheck() {
	b.mu.Lock()
	check := b.leadership.pendingCheck
	b.leadership.pendingCheck = nil
	client := b.client
	b.mu.Unlock()
	if len(check) == 0 {
		return
	}
	commits := client.fetchCommitsBriefly(check.partitions())
	failed := check.failedMembers(commits)

	b.mu.Lock()
	defer b.mu.Unlock()
	for _, memberID := range failed {
		b.leadership.addUncommitted(memberID)
	}
}

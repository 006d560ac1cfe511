package level

import (
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/assign"
	"example.com/kmon/assign/internal/group"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/task"
)

// A Balancer is a [kgo.GroupBalancer] that follows lag. It speaks
// [assign.Protocol], so its members mix with those of [assign.Fair]; the group
// levels when its leader has a running Balancer and a rebalance is safe.
//
// Make one for each client with [New], list it in [kgo.Balancers] and call
// [Balancer.Run]. It is safe for concurrent use.
type Balancer struct {
	fairOptions []assign.Option

	member membership

	mu          sync.Mutex
	client      groupClient // the first that ran
	running     bool
	lead        leadership
	status      Status
	instruments instruments
}

var _ kgo.GroupBalancer = (*Balancer)(nil)

// New returns a Balancer for one client.
func New(opts ...Option) (*Balancer, error) {
	c, err := newConfig(opts)
	if err != nil {
		return nil, fmt.Errorf("level: %w", err)
	}
	b := &Balancer{fairOptions: c.fair}
	b.instruments.meter, err = metrics.NewMeter(c.provider, metrics.Leveling, nil)
	if err != nil {
		return nil, fmt.Errorf("level: %w", err)
	}
	return b, nil
}

// ProtocolName returns [assign.Protocol].
func (*Balancer) ProtocolName() string { return assign.Protocol }

// IsCooperative returns true: partitions that do not move keep flowing.
func (*Balancer) IsCooperative() bool { return true }

// JoinGroupMetadata is for franz-go to call. It returns what [assign.Fair] does,
// with a report for the leader as user data while Run is running.
func (b *Balancer) JoinGroupMetadata(topics []string, owned map[string][]int32, generation int32) []byte {
	b.mu.Lock()
	b.lead.join(generation)
	b.mu.Unlock()
	return group.JoinMetadataWith(b.report(len(owned) > 0), topics, owned, generation)
}

func (b *Balancer) report(ownsAny bool) []byte {
	defer task.Recover("reporting to the leader")
	revoked := b.member.join(ownsAny)
	client, running := b.runningClient()
	if !running {
		return nil
	}
	return b.member.report(client, revoked).encode()
}

func (b *Balancer) runningClient() (client groupClient, running bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.client, b.running
}

// ParseSyncAssignment is for franz-go to call.
func (b *Balancer) ParseSyncAssignment(assignment []byte) (map[string][]int32, error) {
	assigned, err := kgo.ParseConsumerSyncAssignment(assignment)
	if err != nil {
		return nil, err
	}
	var polled offsets
	if client, running := b.runningClient(); running {
		polled = offsetsOf(client.UncommittedOffsets())
	}
	b.member.sync(assigned, polled)
	return assigned, nil
}

// MemberBalancer is for franz-go to call, which it does only on the leader.
func (b *Balancer) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	joined, err := group.NewConsumerBalancer(round{b}, members)
	if err != nil {
		return nil, nil, fmt.Errorf("level: reading members: %w", err)
	}
	// Leading starts here, since a static leader that restarts is not asked to balance.
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lead.elect(newRoster(joined), time.Now())
	return joined, joined.MemberTopics(), nil
}

// A round keeps Balance out of the Balancer's exported methods.
type round struct{ *Balancer }

func (r round) Balance(joined *kgo.ConsumerBalancer, partitionCounts map[string]int32) kgo.IntoSyncAssignment {
	if assignments := r.balanceByLoad(joined, partitionCounts); assignments != nil {
		return assignments
	}
	return assign.Fair(r.fairOptions...).(kgo.ConsumerBalancerBalance).Balance(joined, partitionCounts)
}

// balanceByLoad returns nil to leave the round to Fair.
func (b *Balancer) balanceByLoad(joined *kgo.ConsumerBalancer, partitionCounts map[string]int32) group.Assignments {
	defer task.Recover("balancing by load")
	r := newRoster(joined)
	r.Group = group.FromJoin(joined, partitionCounts)
	b.checkSilentMembers()

	b.mu.Lock()
	defer b.mu.Unlock()
	plan := b.lead.balance(r, joined.Info().Generation, time.Now())
	if plan == nil {
		return nil
	}
	return r.Encode(plan)
}

// checkSilentMembers must end before the sync does, which lets autocommits go on.
func (b *Balancer) checkSilentMembers() {
	b.mu.Lock()
	check := b.lead.check
	client := b.client
	b.lead.check = nil
	b.mu.Unlock()
	if len(check) == 0 {
		return
	}
	failures := check.failures(client.checkCommits(check.partitions()))

	b.mu.Lock()
	defer b.mu.Unlock()
	for _, memberID := range failures {
		b.lead.noteUncommitted(memberID)
	}
}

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

// A Balancer is a [kgo.GroupBalancer] that moves partitions away from members
// that lag. It uses the protocol name [assign.Protocol], so a group can mix it
// with [assign.Fair]. The group is leveled when its leader has a running Balancer
// and a rebalance is safe.
//
// Make one for each client with [New], list it in [kgo.Balancers] and call
// [Balancer.Run]. It is safe for concurrent use.
type Balancer struct {
	fairOptions []assign.Option // never changed after New

	membership membership // has a lock of its own

	// mu guards the fields below. It is never held during a request.
	mu sync.Mutex
	// client is zero until the first Run, and is the same client from then on.
	client     groupClient
	running    bool // a call of Run is in progress
	leadership leadership
	// status has the Hold of the leader's last sample. Status replaces that while
	// this member is not running, not leading or waiting for a round.
	status      Status
	instruments instruments
}

var _ kgo.GroupBalancer = (*Balancer)(nil)

// New returns a Balancer for one client. It returns an error if an option is nil
// or invalid.
func New(opts ...Option) (*Balancer, error) {
	c, err := newConfig(opts)
	if err != nil {
		return nil, fmt.Errorf("level: %w", err)
	}
	b := &Balancer{fairOptions: c.fairOptions}
	b.instruments.meter, err = metrics.NewMeter(c.provider, metrics.Leveling, nil)
	if err != nil {
		return nil, fmt.Errorf("level: %w", err)
	}
	return b, nil
}

// ProtocolName returns [assign.Protocol].
func (*Balancer) ProtocolName() string { return assign.Protocol }

// IsCooperative returns true, so members keep consuming the partitions that a
// rebalance does not move.
func (*Balancer) IsCooperative() bool { return true }

// JoinGroupMetadata is called by franz-go before each JoinGroup request. It
// returns the same metadata as [assign.Fair] does. While [Balancer.Run] is running,
// it adds user data that tells the leader what this member has paused, and whether
// it has given up a partition without committing.
func (b *Balancer) JoinGroupMetadata(topics []string, owned map[string][]int32, generation int32) []byte {
	b.mu.Lock()
	b.leadership.onJoin(generation)
	b.mu.Unlock()

	userData := b.joinUserData(len(owned) > 0)
	return group.JoinMetadataWith(userData, topics, owned, generation)
}

// joinUserData returns this member's encoded joinReport, or nil unless Run is running.
func (b *Balancer) joinUserData(ownsAny bool) []byte {
	defer task.Recover("reporting to the leader")
	revoked := b.membership.onJoin(ownsAny)
	client, running := b.runningClient()
	if !running {
		return nil
	}
	return b.membership.report(client, revoked).encode()
}

func (b *Balancer) runningClient() (client groupClient, running bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.client, b.running
}

// ParseSyncAssignment is called by franz-go with the assignment from each
// SyncGroup response. It decodes the standard consumer format.
func (b *Balancer) ParseSyncAssignment(assignment []byte) (map[string][]int32, error) {
	assigned, err := kgo.ParseConsumerSyncAssignment(assignment)
	if err != nil {
		return nil, err
	}
	var uncommitted offsets
	if client, running := b.runningClient(); running {
		uncommitted = offsetsOf(client.UncommittedOffsets())
	}
	b.membership.onSync(assigned, uncommitted)
	if group.AssignedByBroker(assignment) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.leadership.onAssignedByBroker()
	}
	return assigned, nil
}

func (b *Balancer) groupIsConverted() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.leadership.converted
}

// MemberBalancer is called by franz-go when a JoinGroup response makes this
// member the group's leader.
func (b *Balancer) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	joins, err := group.NewConsumerBalancer(roundBalancer{b}, members)
	if err != nil {
		return nil, nil, fmt.Errorf("level: reading members: %w", err)
	}
	// Leadership starts here and not in Balance, because the coordinator tells a
	// static leader that restarts to skip the assignment.
	b.mu.Lock()
	defer b.mu.Unlock()
	b.leadership.onElected(newJoinedGroup(joins), time.Now())
	return joins, joins.MemberTopics(), nil
}

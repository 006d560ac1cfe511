package assign

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/assign/internal/group"
)

// Protocol is the name under which members offer [Fair] to their coordinator.
// Kafka's tools show it as the group's assignment strategy.
const Protocol = "kmon-fair"

// An Option changes how [Fair] balances. Only the options of the group's leader
// count, and any member may become the leader, so give every member the same.
type Option interface{ apply(*fair) }

type optionFunc func(*fair)

func (o optionFunc) apply(f *fair) { o(f) }

// WithRacksBeforeTopics ranks rack locality above each topic's split. Members'
// totals still come first. Use it where traffic between racks costs more than
// an unevenly split topic does.
func WithRacksBeforeTopics() Option {
	return optionFunc(func(f *fair) { f.goals = []goal{evenTotals, localRacks, evenTopics} })
}

// Fair returns a cooperative, sticky balancer. Of all assignments that respect
// the members' subscriptions it chooses one that has, in order of priority:
//
//  1. the most even totals per member (the least sum of squares);
//  2. the most even split of each topic (likewise, summed over topics);
//  3. the most partitions whose leader is in their member's [kgo.Rack];
//  4. the fewest partitions taken from their owner.
//
// With equal subscriptions, members differ by at most one partition in total
// and in every topic. A change settles in at most two rounds, whoever leads.
//
// A group refuses a member that shares no balancer with it. To switch a running
// group, list its present balancer second:
//
//	kgo.Balancers(assign.Fair(), kgo.CooperativeStickyBalancer())
//
// Fair needs the classic group protocol: listing it first turns KIP-848 off. A nil
// option is ignored.
func Fair(opts ...Option) kgo.GroupBalancer {
	f := &fair{goals: []goal{evenTotals, evenTopics, localRacks}}
	for _, opt := range opts {
		if opt != nil {
			opt.apply(f)
		}
	}
	return f
}

type fair struct {
	goals []goal // most important first
}

var _ kgo.ConsumerBalancerBalance = (*fair)(nil)

func (*fair) ProtocolName() string { return Protocol }

func (*fair) IsCooperative() bool { return true }

func (*fair) JoinGroupMetadata(topics []string, owned map[string][]int32, generation int32) []byte {
	return group.JoinMetadata(topics, owned, generation)
}

func (*fair) ParseSyncAssignment(assignment []byte) (map[string][]int32, error) {
	return kgo.ParseConsumerSyncAssignment(assignment)
}

func (f *fair) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	b, err := group.NewConsumerBalancer(f, members)
	if err != nil {
		return nil, nil, fmt.Errorf("assign: reading members: %w", err)
	}
	return b, b.MemberTopics(), nil
}

func (f *fair) Balance(b *kgo.ConsumerBalancer, partitionCounts map[string]int32) kgo.IntoSyncAssignment {
	g := group.FromJoin(b, partitionCounts)
	plan, err := bestPlan(g, f.goals)
	if err != nil {
		b.SetError(fmt.Errorf("assign: balancing: %w", err))
		return nil
	}
	g.Withhold(plan)
	return g.Encode(plan)
}

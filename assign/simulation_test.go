package assign_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/assign"
)

type partitions = map[string][]int32

type consumer struct {
	id         string
	topics     []string
	owned      partitions
	generation int32
	instance   *string
	metadata   []byte // sent in place of the balancer's own, if set
}

// A simulation plays a group's members and coordinator around a balancer.
type simulation struct {
	balancer  kgo.GroupBalancer
	topics    map[string]int32
	consumers []*consumer
}

// simulate returns a Fair group whose members all read every topic.
func simulate(topics map[string]int32, members int) *simulation {
	s := &simulation{balancer: assign.Fair(), topics: topics}
	for range members {
		s.add(slices.Sorted(maps.Keys(topics))...)
	}
	return s
}

func (s *simulation) add(topics ...string) *consumer {
	c := &consumer{id: fmt.Sprintf("member-%04d", len(s.consumers)), topics: topics}
	s.consumers = append(s.consumers, c)
	return c
}

func (s *simulation) joins() []kmsg.JoinGroupResponseMember {
	joins := make([]kmsg.JoinGroupResponseMember, len(s.consumers))
	for i, c := range s.consumers {
		joins[i] = kmsg.JoinGroupResponseMember{MemberID: c.id, InstanceID: c.instance, ProtocolMetadata: c.metadata}
		if c.metadata == nil {
			joins[i].ProtocolMetadata = s.balancer.JoinGroupMetadata(c.topics, c.owned, c.generation)
		}
	}
	return joins
}

// lead does what kgo does as a group's leader.
func (s *simulation) lead(tb testing.TB, joins []kmsg.JoinGroupResponseMember) []kmsg.SyncGroupRequestGroupAssignment {
	tb.Helper()
	balancer, _, err := s.balancer.MemberBalancer(joins)
	require.NoError(tb, err)
	plan, err := balancer.(kgo.GroupMemberBalancerOrError).BalanceOrError(s.topics)
	require.NoError(tb, err)
	return plan.IntoSyncAssignment()
}

// round runs one rebalance and returns how many partitions members gave up.
func (s *simulation) round(tb testing.TB) (revoked int) {
	tb.Helper()
	assigned := make(map[string]partitions)
	for _, a := range s.lead(tb, s.joins()) {
		parsed, err := s.balancer.ParseSyncAssignment(a.MemberAssignment)
		require.NoError(tb, err)
		assigned[a.MemberID] = parsed
	}
	require.Len(tb, assigned, len(s.consumers))

	var generation int32
	for _, c := range s.consumers {
		generation = max(generation, c.generation+1)
	}
	for _, c := range s.consumers {
		revoked += total(c.owned) - inCommon(c.owned, assigned[c.id])
		c.owned = assigned[c.id]
		c.generation = generation
	}
	return revoked
}

// settle runs rounds as members would, checks the cooperative rules, and returns
// how many partitions members gave up.
func (s *simulation) settle(t *testing.T) (revoked int) {
	t.Helper()
	before := s.members()
	revoked = s.round(t)
	for i, c := range s.consumers {
		for j, other := range before {
			if i != j {
				require.Equal(t, inCommon(other.Assigned, before[i].Assigned, c.owned), inCommon(other.Assigned, c.owned),
					"%s was given what %s still held", c.id, other.ID)
			}
		}
	}
	if revoked > 0 {
		require.Zero(t, s.round(t), "a third round was needed")
	}
	s.requireOneOwnerEach(t)
	return revoked
}

func (s *simulation) requireOneOwnerEach(t *testing.T) {
	t.Helper()
	want, got := partitions{}, partitions{}
	for _, c := range s.consumers {
		for _, topic := range c.topics {
			if count := s.topics[topic]; count > 0 {
				want[topic] = upTo(count)
			}
		}
		for topic, owned := range c.owned {
			require.Contains(t, c.topics, topic)
			got[topic] = append(got[topic], owned...)
		}
	}
	for _, owned := range got {
		slices.Sort(owned)
	}
	require.Equal(t, want, got)
}

func (s *simulation) members() []assign.Member {
	members := make([]assign.Member, len(s.consumers))
	for i, c := range s.consumers {
		members[i] = assign.Member{ID: c.id, Topics: c.topics, Assigned: c.owned}
	}
	return members
}

// split returns each member's count of a topic's partitions.
func (s *simulation) split(topic string) (counts []int) {
	for _, c := range s.consumers {
		counts = append(counts, len(c.owned[topic]))
	}
	return counts
}

func (s *simulation) totals() (counts []int) {
	for _, c := range s.consumers {
		counts = append(counts, total(c.owned))
	}
	return counts
}

func total(ps partitions) (n int) {
	for _, numbers := range ps {
		n += len(numbers)
	}
	return n
}

// inCommon counts the partitions of the first set that are in all the others.
func inCommon(first partitions, others ...partitions) (n int) {
	for topic, numbers := range first {
		for _, p := range numbers {
			if !slices.ContainsFunc(others, func(ps partitions) bool { return !slices.Contains(ps[topic], p) }) {
				n++
			}
		}
	}
	return n
}

func upTo(n int32) (numbers []int32) {
	for p := range n {
		numbers = append(numbers, p)
	}
	return numbers
}

func spread(counts []int) int { return slices.Max(counts) - slices.Min(counts) }

package level

import (
	"iter"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/assign/internal/group"
	"example.com/kmon/internal/side"
)

// A memberKey identifies a member, and stays the same when a static member
// restarts. Exactly one of its fields is set.
type memberKey struct {
	instanceID string // of a static member
	memberID   string // of any other
}

func keyOf(memberID, instanceID string) memberKey {
	if instanceID != "" {
		return memberKey{instanceID: instanceID}
	}
	return memberKey{memberID: memberID}
}

// A joinedGroup is the group as the leader's last JoinGroup response described it.
// It is not modified once another goroutine can see it, and each round makes a new one.
type joinedGroup struct {
	// Group numbers the members and partitions. It is nil until the topics'
	// partition counts are known.
	*group.Group

	topics []string // that any member subscribes to, sorted

	// These are indexed by member number.
	joins   []kmsg.JoinGroupResponseMember
	keys    []memberKey
	reports []joinReport
}

func newJoinedGroup(joins *kgo.ConsumerBalancer) *joinedGroup {
	g := &joinedGroup{
		topics: slices.Sorted(maps.Keys(joins.MemberTopics())),
		joins:  joins.Members(),
	}
	joins.EachMember(func(join *kmsg.JoinGroupResponseMember, metadata *kmsg.ConsumerMemberMetadata) {
		var instanceID string
		if join.InstanceID != nil {
			instanceID = *join.InstanceID
		}
		g.keys = append(g.keys, keyOf(join.MemberID, instanceID))
		g.reports = append(g.reports, decodeJoinReport(metadata.UserData))
	})
	return g
}

// withPartitionCounts returns a copy whose Group is set from the topics' metadata.
// It serves a static leader that has restarted, which is not asked to assign and
// so never gets the counts from franz-go.
func (g *joinedGroup) withPartitionCounts(layout side.Layout) (*joinedGroup, error) {
	joins, err := group.NewConsumerBalancer(nil, g.joins)
	if err != nil {
		return nil, err
	}
	counts := make(map[string]int32, len(layout))
	for name, topic := range layout {
		counts[name] = int32(len(topic.Leaders))
	}
	complete := *g
	complete.Group = group.FromJoin(joins, counts)
	return &complete, nil
}

// allPartitions yields each partition with its number in a group.Plan, in order
// of topic and index.
func (g *joinedGroup) allPartitions() iter.Seq2[int32, side.Partition] {
	return func(yield func(int32, side.Partition) bool) {
		for _, topic := range g.Topics {
			for p := topic.First; p < topic.End; p++ {
				if !yield(p, side.Partition{Topic: topic.Name, Index: p - topic.First}) {
					return
				}
			}
		}
	}
}

// sameAs reports whether two groups have the same members, topics and
// subscriptions, so that a plan for one is also a plan for the other.
func (g *joinedGroup) sameAs(other *joinedGroup) bool {
	if !slices.Equal(g.keys, other.keys) || !slices.Equal(g.Topics, other.Topics) {
		return false
	}
	sameSubscription := func(a, b group.Member) bool { return a.Subscription == b.Subscription }
	return slices.EqualFunc(g.Members, other.Members, sameSubscription) &&
		slices.EqualFunc(g.Subscriptions, other.Subscriptions, slices.Equal)
}

// movesPausedPartition reports whether target moves a partition that its present
// or its next owner has paused.
func (g *joinedGroup) movesPausedPartition(owners, target group.Plan) bool {
	for p, partition := range g.allPartitions() {
		from := owners[p]
		to := target[p]
		if from == to || from == group.Nobody || to == group.Nobody {
			continue
		}
		if g.reports[from].contains(partition) || g.reports[to].contains(partition) {
			return true
		}
	}
	return false
}

// reportOf returns the report that a member sent under the given ID. It returns
// the zero report for a static member that has restarted since the join.
func (g *joinedGroup) reportOf(member int, memberID string) joinReport {
	if g.joins[member].MemberID != memberID {
		return joinReport{}
	}
	return g.reports[member]
}

// ownersIn returns each partition's owner according to the coordinator. It returns
// nil during a rebalance, if the members are not those of g, or if a partition has
// no owner.
func (g *joinedGroup) ownersIn(described *side.Group) group.Plan {
	if described.Rebalancing() || len(described.Members) != len(g.keys) {
		return nil
	}
	memberNumbers := make(map[memberKey]int32, len(g.keys))
	for number, key := range g.keys {
		memberNumbers[key] = int32(number)
	}
	ownerOf := make(map[side.Partition]int32, g.Partitions())
	for _, member := range described.Members {
		number, known := memberNumbers[keyOf(member.ID, member.InstanceID)]
		if !known {
			return nil
		}
		for _, partition := range member.Partitions {
			ownerOf[partition] = number
		}
	}
	owners := make(group.Plan, g.Partitions())
	for p, partition := range g.allPartitions() {
		owner, owned := ownerOf[partition]
		if !owned {
			return nil
		}
		owners[p] = owner
	}
	return owners
}

// memberIDsIn returns each member's present ID. A static member gets a new one
// when it restarts, without a rebalance.
func memberIDsIn(described *side.Group) map[memberKey]string {
	memberIDs := make(map[memberKey]string, len(described.Members))
	for _, member := range described.Members {
		memberIDs[keyOf(member.ID, member.InstanceID)] = member.ID
	}
	return memberIDs
}

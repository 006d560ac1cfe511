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

// A memberKey names a member, and stays the same when a static one restarts.
type memberKey struct{ instance, id string }

func keyOf(id, instance string) memberKey {
	if instance != "" {
		return memberKey{instance: instance}
	}
	return memberKey{id: id}
}

// A roster is the group as it last joined. It does not change once it is shared.
type roster struct {
	*group.Group // nil until the topics' sizes are known

	keys    []memberKey // by member
	reports []report    // by member
	topics  []string
	joined  []kmsg.JoinGroupResponseMember
}

func newRoster(joined *kgo.ConsumerBalancer) *roster {
	r := &roster{joined: joined.Members(), topics: slices.Sorted(maps.Keys(joined.MemberTopics()))}
	joined.EachMember(func(m *kmsg.JoinGroupResponseMember, meta *kmsg.ConsumerMemberMetadata) {
		var instance string
		if m.InstanceID != nil {
			instance = *m.InstanceID
		}
		r.keys = append(r.keys, keyOf(m.MemberID, instance))
		r.reports = append(r.reports, decodeReport(meta.UserData))
	})
	return r
}

// sizedBy completes the roster of a leader that was not asked to balance.
func (r roster) sizedBy(layout side.Layout) (*roster, error) {
	joined, err := group.NewConsumerBalancer(nil, r.joined)
	if err != nil {
		return nil, err
	}
	counts := make(map[string]int32, len(layout))
	for name, topic := range layout {
		counts[name] = int32(len(topic.Leaders))
	}
	r.Group = group.FromJoin(joined, counts)
	return &r, nil
}

// partitions yields each partition's number and name.
func (r *roster) partitions() iter.Seq2[int32, side.Partition] {
	return func(yield func(int32, side.Partition) bool) {
		for _, t := range r.Topics {
			for p := t.First; p < t.End; p++ {
				if !yield(p, side.Partition{Topic: t.Name, Index: p - t.First}) {
					return
				}
			}
		}
	}
}

// sameAs reports whether a plan for one roster is also a plan for the other.
func (r *roster) sameAs(other *roster) bool {
	sameSubscription := func(a, b group.Member) bool { return a.Subscription == b.Subscription }
	return slices.Equal(r.keys, other.keys) && slices.Equal(r.Topics, other.Topics) &&
		slices.EqualFunc(r.Members, other.Members, sameSubscription) &&
		slices.EqualFunc(r.Subscriptions, other.Subscriptions, slices.Equal)
}

// pausesAMove reports whether a target moves a partition that its owner or its
// receiver has paused.
func (r *roster) pausesAMove(owners, target group.Plan) bool {
	for p, name := range r.partitions() {
		from := owners[p]
		to := target[p]
		if from == to || from == group.Nobody || to == group.Nobody {
			continue
		}
		if r.reports[from].cover(name) || r.reports[to].cover(name) {
			return true
		}
	}
	return false
}

// processesIn returns the members' present IDs. That of a static member changes
// when it restarts, without a rebalance.
func processesIn(described *side.Group) map[memberKey]string {
	ids := make(map[memberKey]string, len(described.Members))
	for _, member := range described.Members {
		ids[keyOf(member.ID, member.InstanceID)] = member.ID
	}
	return ids
}

// reportOf returns the report of a member's present process, if it has made one.
func (r *roster) reportOf(member int, id string) report {
	if r.joined[member].MemberID != id {
		return report{}
	}
	return r.reports[member]
}

// ownersIn returns who holds each partition according to the coordinator, or
// nil unless just these members hold all partitions.
func (r *roster) ownersIn(described *side.Group) group.Plan {
	if described.Rebalancing() || len(described.Members) != len(r.keys) {
		return nil
	}
	numbers := make(map[memberKey]int32, len(r.keys))
	for m, key := range r.keys {
		numbers[key] = int32(m)
	}
	holders := make(map[side.Partition]int32, r.Partitions())
	for _, member := range described.Members {
		m, known := numbers[keyOf(member.ID, member.InstanceID)]
		if !known {
			return nil
		}
		for _, name := range member.Partitions {
			holders[name] = m
		}
	}
	owners := make(group.Plan, r.Partitions())
	for p, name := range r.partitions() {
		var held bool
		owners[p], held = holders[name]
		if !held {
			return nil
		}
	}
	return owners
}

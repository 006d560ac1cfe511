package group

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// metadataVersion is the first version of the consumer protocol's metadata that
// carries a rack, which kgo fills in.
const metadataVersion = 3

// JoinMetadata encodes the standard consumer metadata, with no user data. Equal
// input gives equal bytes, since a coordinator rebalances when they change.
func JoinMetadata(topics []string, owned map[string][]int32, generation int32) []byte {
	return JoinMetadataWith(nil, topics, owned, generation)
}

// JoinMetadataWith is JoinMetadata with user data. Unlike user data in an
// assignment, it does not prevent an online upgrade of the group to KIP-848.
func JoinMetadataWith(userData []byte, topics []string, owned map[string][]int32, generation int32) []byte {
	meta := kmsg.NewConsumerMemberMetadata()
	meta.Version = metadataVersion
	meta.Topics = topics
	meta.UserData = userData
	meta.Generation = generation
	for _, topic := range slices.Sorted(maps.Keys(owned)) {
		meta.OwnedPartitions = append(meta.OwnedPartitions,
			kmsg.ConsumerMemberMetadataOwnedPartition{Topic: topic, Partitions: owned[topic]})
	}
	return meta.AppendTo(nil)
}

// NewConsumerBalancer is kgo's function of that name, except that a member with
// unreadable metadata reads nothing instead of stopping the whole group.
//
// A balancer must be a *kgo.ConsumerBalancer to learn the partitions' racks, since
// kgo gives them to no other type.
func NewConsumerBalancer(balance kgo.ConsumerBalancerBalance, members []kmsg.JoinGroupResponseMember) (*kgo.ConsumerBalancer, error) {
	if b, err := kgo.NewConsumerBalancer(balance, members); err == nil {
		return b, nil
	}
	members = slices.Clone(members)
	for i := range members {
		if _, err := kgo.NewConsumerBalancer(balance, members[i:i+1]); err != nil {
			members[i].ProtocolMetadata = JoinMetadata(nil, nil, -1)
		}
	}
	return kgo.NewConsumerBalancer(balance, members)
}

// FromJoin returns the group that b describes. It leaves out the topics that no
// member subscribes to.
func FromJoin(b *kgo.ConsumerBalancer, partitionCounts map[string]int32) *Group {
	read := make(map[string]int32, len(b.MemberTopics()))
	for topic := range b.MemberTopics() {
		read[topic] = partitionCounts[topic]
	}
	g := New(read)
	memberRacks := make([]string, len(b.Members()))
	b.EachMember(func(joined *kmsg.JoinGroupResponseMember, meta *kmsg.ConsumerMemberMetadata) {
		member := g.Add(joined.MemberID, meta.Topics, meta.Generation)
		for _, owned := range meta.OwnedPartitions {
			g.Claim(member, owned.Topic, owned.Partitions)
		}
		if meta.Rack != nil {
			memberRacks[member] = *meta.Rack
		}
	})
	g.SetRacks(memberRacks, b.PartitionRacks())
	return g
}

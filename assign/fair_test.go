package assign_test

import (
	"encoding/hex"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/assign"
)

func TestEveryTopicIsSplit(t *testing.T) {
	s := simulate(map[string]int32{"a": 24, "b": 24, "c": 96}, 1)
	s.settle(t)
	s.add("a", "b", "c")

	assert.Equal(t, 72, s.settle(t))
	assert.Equal(t, []int{12, 12}, s.split("a"))
	assert.Equal(t, []int{12, 12}, s.split("b"))
	assert.Equal(t, []int{48, 48}, s.split("c"))
}

func TestNinthMemberGetsTwoOfEachTopic(t *testing.T) {
	s := simulate(map[string]int32{"a": 18, "b": 18}, 8)
	s.settle(t)
	s.add("a", "b")

	assert.Equal(t, 4, s.settle(t))
	assert.Equal(t, slices.Repeat([]int{2}, 9), s.split("a"))
	assert.Equal(t, slices.Repeat([]int{2}, 9), s.split("b"))
}

func TestExtrasLandOnDifferentMembers(t *testing.T) {
	s := simulate(map[string]int32{"a": 4, "b": 4, "c": 4}, 3)
	s.settle(t)

	assert.Equal(t, []int{4, 4, 4}, s.totals())
	for topic := range s.topics {
		assert.ElementsMatch(t, []int{2, 1, 1}, s.split(topic))
	}
}

func TestEqualSubscriptionsStayWithinOneThroughChurn(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 4))
		topics := make(map[string]int32)
		for i := range 1 + random.IntN(6) {
			topics[fmt.Sprint("topic-", i)] = 1 + random.Int32N(40)
		}
		s := simulate(topics, 1+random.IntN(10))
		for step := range 15 {
			switch i := random.IntN(len(s.consumers)); random.IntN(3) {
			case 0:
				s.add(s.consumers[0].topics...).id = fmt.Sprint("joined-", step)
			case 1:
				s.topics["topic-0"] += random.Int32N(5)
			default:
				if len(s.consumers) > 1 {
					s.consumers = slices.Delete(s.consumers, i, i+1)
				}
			}
			s.settle(t)

			require.LessOrEqual(t, spread(s.totals()), 1, "seed %d", seed)
			for topic := range topics {
				require.LessOrEqual(t, spread(s.split(topic)), 1, "seed %d", seed)
			}
			require.Zero(t, s.round(t), "seed %d: a settled group moved", seed)
		}
	}
}

func TestMoreMembersThanPartitions(t *testing.T) {
	s := simulate(map[string]int32{"a": 1, "b": 2}, 0)
	for range 3 {
		s.add("a")
		s.add("a", "b")
		s.add()
	}
	s.settle(t)

	assert.ElementsMatch(t, []int{1, 1, 1, 0, 0, 0, 0, 0, 0}, s.totals())
}

func TestTotalsAreEvenedThroughAChainOfMembers(t *testing.T) {
	s := simulate(map[string]int32{"a": 3, "b": 3}, 0)
	s.add("a").owned = partitions{"a": {0, 1, 2}}
	s.add("a", "b").owned = partitions{"b": {0, 1}}
	s.add("b").owned = partitions{"b": {2}}

	assert.Equal(t, 2, s.settle(t))
	assert.Equal(t, []int{2, 2, 2}, s.totals())
}

func TestContestedPartitionIsWithheldForARound(t *testing.T) {
	for _, claimants := range []int32{2, 3} {
		s := simulate(map[string]int32{"a": claimants + 1}, int(claimants))
		for i, c := range s.consumers {
			c.owned = partitions{"a": {0, int32(i + 1)}}
			c.generation = 5
		}

		s.round(t)
		for i, c := range s.consumers {
			assert.Equal(t, partitions{"a": {int32(i + 1)}}, c.owned)
		}
		assert.Zero(t, s.round(t))
		s.requireOneOwnerEach(t)
	}
}

func TestNewestClaimWins(t *testing.T) {
	for _, generations := range [][]int32{{7, 6, 6}, {6, 7, 6}, {6, 6, 7}, {-1, 0, -1}} {
		s := simulate(map[string]int32{"a": 1}, 3)
		for i, c := range s.consumers {
			c.owned = partitions{"a": {0}}
			c.generation = generations[i]
		}

		s.round(t)
		s.requireOneOwnerEach(t)
		assert.Equal(t, 1, s.totals()[slices.Index(generations, slices.Max(generations))], "generations %v", generations)
	}
}

func TestStaleClaimantWaitsForTheOwnerToRevoke(t *testing.T) {
	s := simulate(map[string]int32{"a": 2}, 2)
	owner, stale := s.consumers[0], s.consumers[1]
	owner.owned = partitions{"a": {0, 1}}
	owner.generation = 9
	stale.owned = partitions{"a": {0, 1}}
	stale.generation = 3

	s.round(t)
	assert.Equal(t, []int{1, 0}, s.totals())
	s.round(t)
	assert.Equal(t, []int{1, 1}, s.totals())
	s.requireOneOwnerEach(t)
}

func TestChangesToASettledGroup(t *testing.T) {
	for _, test := range []struct {
		name    string
		change  func(*simulation)
		revoked int
		totals  []int
	}{
		{"nothing", func(*simulation) {}, 0, []int{4, 4, 4}},
		{"a member leaves", func(s *simulation) { s.consumers = s.consumers[1:] }, 0, []int{6, 6}},
		{"members are listed in another order", func(s *simulation) { slices.Reverse(s.consumers) }, 0, []int{4, 4, 4}},
		{"a topic grows", func(s *simulation) { s.topics["a"] = 9 }, 0, []int{5, 5, 5}},
		{"a topic is deleted", func(s *simulation) { delete(s.topics, "a") }, 6, []int{2, 2, 2}},
		{"a topic has no partitions", func(s *simulation) { s.topics["a"] = 0 }, 6, []int{2, 2, 2}},
		{"a count is negative", func(s *simulation) { s.topics["a"] = -1 }, 6, []int{2, 2, 2}},
		{"a topic comes back smaller", func(s *simulation) {
			s.topics["a"] = 3
			for i, c := range s.consumers {
				c.owned["a"] = []int32{int32(i), int32(i + 3)}
			}
		}, 3, []int{3, 3, 3}},
		{"a topic that nobody reads appears", func(s *simulation) { s.topics["c"] = 5 }, 0, []int{4, 4, 4}},
		{"a member drops a topic", func(s *simulation) { s.consumers[0].topics = []string{"b"} }, 4, []int{4, 4, 4}},
		{"a static member restarts", func(s *simulation) {
			*s.consumers[1] = consumer{id: "restarted", instance: new("pod-1"), topics: []string{"a", "b"}, generation: -1}
		}, 0, []int{4, 4, 4}},
		{"a member missed a generation unopposed", func(s *simulation) { s.consumers[0].generation-- }, 0, []int{4, 4, 4}},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := simulate(map[string]int32{"a": 6, "b": 6}, 3)
			s.settle(t)
			test.change(s)

			assert.Equal(t, test.revoked, s.settle(t))
			assert.Equal(t, test.totals, s.totals())
		})
	}
}

func TestOddMetadata(t *testing.T) {
	type claims = []kmsg.ConsumerMemberMetadataOwnedPartition
	encode := func(meta kmsg.ConsumerMemberMetadata) []byte { return meta.AppendTo(nil) }
	v0 := encode(kmsg.ConsumerMemberMetadata{Topics: []string{"a"}})

	for _, test := range []struct {
		name     string
		metadata []byte
		totals   []int
	}{
		{"version 0", v0, []int{2, 2}},
		{"version 1 without its fields", append([]byte{0, 1}, v0[2:]...), []int{2, 2}},
		{"a future version", append(encode(kmsg.ConsumerMemberMetadata{Version: 9, Topics: []string{"a"}}), 1, 2, 3), []int{2, 2}},
		{"foreign user data", encode(kmsg.ConsumerMemberMetadata{Version: 3, Topics: []string{"a"}, UserData: []byte("?")}), []int{2, 2}},
		{"repeated and unknown topics", encode(kmsg.ConsumerMemberMetadata{Topics: []string{"z", "a", "", "a"}}), []int{2, 2}},
		{"repeated and impossible claims", encode(kmsg.ConsumerMemberMetadata{
			Version: 3, Topics: []string{"a"},
			OwnedPartitions: claims{
				{Topic: "a", Partitions: []int32{3, 3, -1, 4, math.MaxInt32}},
				{Topic: "a", Partitions: []int32{3}},
				{Topic: "z", Partitions: []int32{0}},
			},
		}), []int{2, 2}},
		{"empty", []byte{}, []int{0, 4}},
		{"cut short", v0[:len(v0)-3], []int{0, 4}},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := simulate(map[string]int32{"a": 4}, 2)
			s.consumers[0].metadata = test.metadata

			s.round(t)
			s.requireOneOwnerEach(t)
			assert.Equal(t, test.totals, s.totals())
		})
	}
}

func TestMemberListedTwiceCountsOnce(t *testing.T) {
	s := simulate(map[string]int32{"a": 4}, 2)
	joins := s.joins()

	assert.Equal(t, s.lead(t, joins), s.lead(t, append(joins, joins[0])))
}

func TestEmptyGroup(t *testing.T) {
	assert.Empty(t, simulate(map[string]int32{"a": 4}, 0).lead(t, nil))
}

func TestSameInputGivesSameBytes(t *testing.T) {
	s := simulate(map[string]int32{"a": 7, "b": 5, "c": 11, "d": 1}, 4)
	s.settle(t)
	s.add("b", "c")

	want := s.lead(t, s.joins())
	s.balancer = assign.Fair(nil)
	for range 10 {
		assert.Equal(t, want, s.lead(t, s.joins()))
	}
}

// Members of different versions share groups, so these bytes must not change.
func TestWireFormat(t *testing.T) {
	golden := func(fields ...string) string { return strings.ReplaceAll(strings.Join(fields, ""), " ", "") }
	balancer := assign.Fair()

	assert.Equal(t, "kmon-fair", balancer.ProtocolName())
	assert.True(t, balancer.IsCooperative())
	assert.Equal(t, golden(
		"0003",                     // version
		"00000002 0001 61 0001 62", // topics
		"ffffffff",                 // no user data
		"00000002",                 // owned topics
		"0001 61 00000002 00000000 00000002",
		"0001 62 00000001 00000001",
		"00000007", // generation
		"ffff",     // no rack; kgo adds the client's
	), hex.EncodeToString(balancer.JoinGroupMetadata([]string{"a", "b"}, partitions{"b": {1}, "a": {0, 2}}, 7)))

	s := simulate(map[string]int32{"a": 2}, 1)
	assert.Equal(t, golden(
		"0000", // version
		"00000001 0001 61 00000002 00000000 00000001",
		"ffffffff", // no user data
	), hex.EncodeToString(s.lead(t, s.joins())[0].MemberAssignment))
}

// FuzzMemberMetadata puts any bytes beside two ordinary members.
func FuzzMemberMetadata(f *testing.F) {
	topics := []string{"a", "b"}
	for _, balancer := range []kgo.GroupBalancer{assign.Fair(), kgo.CooperativeStickyBalancer(), kgo.RangeBalancer()} {
		for _, generation := range []int32{-1, 4, 5, 6} {
			f.Add(balancer.JoinGroupMetadata(topics, partitions{"a": {-1, 0, 0, 4, 9}, "gone": {1}}, generation))
		}
	}
	f.Add([]byte{})
	f.Add([]byte{0, 1, 0, 0, 0, 1, 0, 1, 'a', 0xff, 0xff, 0xff, 0xff})
	f.Add([]byte{0, 3, 0x7f, 0xff, 0xff, 0xff})

	f.Fuzz(func(t *testing.T, metadata []byte) {
		s := simulate(map[string]int32{"a": 5, "b": 3}, 3)
		held := partitions{"a": {0, 1, 2}, "b": {0}}
		holder, other, odd := s.consumers[0], s.consumers[1], s.consumers[2]
		holder.owned = held
		holder.generation = 5
		odd.metadata = append([]byte{}, metadata...)

		s.round(t)
		require.Zero(t, inCommon(held, other.owned), "a partition moved before it was given up")
		require.Zero(t, inCommon(odd.owned, holder.owned)+inCommon(odd.owned, other.owned))

		odd.metadata = nil
		s.settle(t)
	})
}

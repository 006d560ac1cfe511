package level

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/assign/internal/group"
)

// oneTopic returns an input whose members are all of speed 1, and behind.
func oneTopic(members int, work ...float64) planInput {
	g := group.New(map[string]int32{"a": int32(len(work))})
	for m := range members {
		g.Add(fmt.Sprint(m), []string{"a"}, 0)
	}
	return planInput{
		group:   g,
		work:    work,
		pinned:  make([]bool, len(work)),
		members: slices.Repeat([]memberLoad{{speed: 1, backlog: 30, behind: true}}, members),
	}
}

func TestPlanLeveling(t *testing.T) {
	owners := group.Plan{0, 0, 1, 2}
	for _, test := range []struct {
		name   string
		change func(*planInput)
		want   group.Plan
	}{
		{"the lighter partition goes to the idlest member", func(*planInput) {}, group.Plan{2, 0, 1, 2}},
		{"a member that is not behind keeps all", func(input *planInput) { input.members[0].behind = false }, owners},
		{"a member that finishes within the horizon keeps all", func(input *planInput) {
			input.work = []float64{horizon/2 - 1, horizon / 2, 1, 1}
		}, owners},
		{"a member that is hardly later than the group keeps all", func(input *planInput) { input.work = []float64{20, 300, 290, 290} }, owners},
		{"a stalled member is given nothing", func(input *planInput) { input.members[2].stalled = true }, group.Plan{1, 0, 1, 2}},
		{"an excluded member is given nothing", func(input *planInput) { input.members[2].mustNotReceive = true }, group.Plan{1, 0, 1, 2}},
		{"a non-reporting member is the second choice", func(input *planInput) { input.members[2].nonReporting = true }, group.Plan{1, 0, 1, 2}},
		{"a non-reporting member is not overloaded for a small backlog", func(input *planInput) {
			input.members[1].nonReporting = true
			input.members[2].nonReporting = true
		}, owners},
		{"a non-reporting member is overloaded for a large backlog", func(input *planInput) {
			input.members[1].nonReporting = true
			input.members[2].nonReporting = true
			input.members[0].backlog = urgentBacklog + 1
		}, group.Plan{2, 0, 1, 2}},
		{"a fast member is preferred", func(input *planInput) { input.members[1].speed = 1.05 }, group.Plan{1, 0, 1, 2}},
		{"pinned partitions stay", func(input *planInput) {
			input.pinned[0] = true
			input.pinned[1] = true
		}, owners},
		{"the leader's rack is preferred", func(input *planInput) {
			input.group.SetRacks([]string{"east", "east", "west"}, map[string][]string{"a": {"east", "east", "east", "west"}})
		}, group.Plan{1, 0, 1, 2}},
	} {
		t.Run(test.name, func(t *testing.T) {
			input := oneTopic(3, 60, 100, 42, 41)
			// With the others' partitions pinned, there is only one move to choose.
			input.pinned[2] = true
			input.pinned[3] = true
			test.change(&input)
			got := planLeveling(input, owners)
			assert.Equal(t, test.want, got.target)
			assert.Equal(t, !slices.Equal(test.want, owners), got.worthwhile)
		})
	}
}

func TestAPlanSwapsButNeverTakesALastPartition(t *testing.T) {
	input := oneTopic(2, 300, 10)
	assert.Zero(t, planLeveling(input, group.Plan{0, 1}).moves)

	input.members[1].speed = 2
	assert.Equal(t, proposal{target: group.Plan{1, 0}, moves: 2, gain: 150, worthwhile: true}, planLeveling(input, group.Plan{0, 1}))
}

func TestAGroupThatHasNearlyCaughtUpIsNotRebalanced(t *testing.T) {
	input := oneTopic(20, slices.Repeat([]float64{5}, 21)...)
	owners := make(group.Plan, 21)
	for p := range int32(20) {
		owners[p] = p
	}
	// The first member owns both of these.
	input.work[0] = 30
	input.work[20] = 30
	assert.True(t, planLeveling(input, owners).worthwhile)

	input.members[0].backlog = 15 // The rest of its work has yet to arrive.
	assert.False(t, planLeveling(input, owners).worthwhile)
}

func TestPlacementKeepsOwnersAndGivesNewMembersAShare(t *testing.T) {
	input := oneTopic(3, 10, 10, 10, 10, 30, 5)
	assert.Equal(t, group.Plan{0, 0, 2, 0, 1, 2}, planPlacement(input, group.Plan{0, 0, 0, 0, 1, group.Nobody}))
}

// randomInput gives each partition to one of its readers. If mixed, all members
// but the first read a random half of the topics.
func randomInput(random *rand.Rand, members, topics, partitionsEach int, mixed bool) (planInput, group.Plan) {
	counts := map[string]int32{}
	names := make([]string, topics)
	for t := range names {
		names[t] = fmt.Sprintf("%04d", t)
		counts[names[t]] = int32(partitionsEach)
	}
	input := planInput{group: group.New(counts)}
	readers := make([][]int32, topics)
	for m := range int32(members) {
		var read []string
		for t, name := range names {
			if !mixed || m == 0 || random.IntN(2) == 0 {
				read = append(read, name)
				readers[t] = append(readers[t], m)
			}
		}
		input.group.Add(fmt.Sprint(m), read, 0)
		input.members = append(input.members, memberLoad{speed: 0.5 + random.Float64(), behind: random.IntN(4) > 0, stalled: random.IntN(20) == 0})
	}
	var owners group.Plan
	for t := range names {
		for range partitionsEach {
			owners = append(owners, readers[t][random.IntN(len(readers[t]))])
			input.work = append(input.work, 100*random.ExpFloat64())
			input.pinned = append(input.pinned, random.IntN(20) == 0)
		}
	}
	return input, owners
}

func smallInput(random *rand.Rand) (planInput, group.Plan) {
	return randomInput(random, 1+random.IntN(25), 1+random.IntN(4), 1+random.IntN(30), random.IntN(2) == 0)
}

func requireSubscribed(t *testing.T, g *group.Group, plan group.Plan) {
	for number, topic := range g.Topics {
		for _, m := range plan[topic.First:topic.End] {
			require.Contains(t, g.Subscriptions[g.Members[m].Subscription], int32(number))
		}
	}
}

func lastFinish(input planInput, plan group.Plan) (last float64) {
	for m, held := range plan.ByMember(len(input.members)) {
		var work float64
		for _, p := range held {
			work += input.work[p]
		}
		last = max(last, work/input.members[m].speed)
	}
	return last
}

func TestLevelingOnRandomGroups(t *testing.T) {
	var planned int
	for seed := range uint64(500) {
		input, owners := smallInput(rand.New(rand.NewPCG(seed, 0)))
		given := slices.Clone(owners)
		got := planLeveling(input, owners)
		require.Equal(t, given, owners, "seed %d: the input is left alone", seed)
		require.Equal(t, got, planLeveling(input, owners), "seed %d: the same input gives the same plan", seed)
		requireSubscribed(t, input.group, got.target)
		require.LessOrEqual(t, lastFinish(input, got.target), lastFinish(input, owners), "seed %d", seed)

		var moves int
		for p, m := range got.target {
			require.Contains(t, got.target, owners[p], "seed %d: a member is left idle", seed)
			if m != owners[p] {
				moves++
				require.False(t, input.pinned[p] || input.members[m].stalled || input.members[owners[p]].stalled, "seed %d", seed)
			}
		}
		require.Equal(t, moves, got.moves, "seed %d: a partition moves at most once", seed)
		planned += min(moves, 1)
	}
	assert.Greater(t, planned, 250, "most of the groups should need leveling")
}

func TestPlacementOnRandomGroups(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 1))
		input, owners := smallInput(random)
		for p := range owners {
			if random.IntN(3) == 0 { // free, or held by a member that may not read it
				owners[p] = random.Int32N(int32(len(input.members))+1) - 1
			}
		}
		plan := planPlacement(input, owners)
		requireSubscribed(t, input.group, plan)

		if len(input.group.Subscriptions) == 1 && len(plan) >= len(input.members) {
			for m, held := range plan.ByMember(len(input.members)) {
				require.NotEmpty(t, held, "seed %d: member %d has nothing", seed, m)
			}
		}
	}
}

// These groups are far from level, so the plans are long ones.
func BenchmarkPlan(b *testing.B) {
	for _, shape := range []struct {
		topics int
		mixed  bool
	}{{4, false}, {100, false}, {100, true}} {
		input, owners := randomInput(rand.New(rand.NewPCG(1, 2)), 2000, shape.topics, 100_000/shape.topics, shape.mixed)
		name := fmt.Sprintf("topics=%d/mixed=%t", shape.topics, shape.mixed)
		b.Run(name+"/level", func(b *testing.B) {
			var plan proposal
			for b.Loop() {
				plan = planLeveling(input, owners)
			}
			b.ReportMetric(float64(plan.moves), "moves")
		})
		b.Run(name+"/a tenth replaced", func(b *testing.B) {
			left := slices.Clone(owners)
			for p, m := range left {
				if m%10 == 0 {
					left[p] = group.Nobody
				}
			}
			for b.Loop() {
				planPlacement(input, left)
			}
		})
	}
}

func TestAnOutlierThatHasAMemberToItselfMovesOnlyToAMuchFasterOne(t *testing.T) {
	owners := group.Plan{0, 1, 2}
	for speed, want := range map[float64]group.Plan{1.3: owners, 2: {1, 0, 2}} {
		input := oneTopic(3, 200, 10, 10)
		input.members[0].ownsOnlyOutlier = true
		input.members[1].speed = speed
		assert.Equal(t, want, planLeveling(input, owners).target, "speed %v", speed)
	}
}

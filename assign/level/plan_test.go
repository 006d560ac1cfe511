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

// oneTopic returns a problem whose members are all of speed 1, and behind.
func oneTopic(members int, weights ...float64) problem {
	g := group.New(map[string]int32{"a": int32(len(weights))})
	for m := range members {
		g.Add(fmt.Sprint(m), []string{"a"}, 0)
	}
	return problem{g, weights, make([]bool, len(weights)), slices.Repeat([]memberLoad{{speed: 1, backlog: 30, behind: true}}, members)}
}

func TestLevel(t *testing.T) {
	owners := group.Plan{0, 0, 1, 2}
	for _, test := range []struct {
		name   string
		change func(*problem)
		want   group.Plan
	}{
		{"the lighter partition goes to the idlest member", func(*problem) {}, group.Plan{2, 0, 1, 2}},
		{"a member that is not behind keeps all", func(pr *problem) { pr.members[0].behind = false }, owners},
		{"so does one that finishes within the horizon", func(pr *problem) { pr.weights = []float64{horizon/2 - 1, horizon / 2, 1, 1} }, owners},
		{"and one that is hardly later than the group", func(pr *problem) { pr.weights = []float64{20, 300, 290, 290} }, owners},
		{"a stalled member is given nothing", func(pr *problem) { pr.members[2].stalled = true }, group.Plan{1, 0, 1, 2}},
		{"so is one that refuses", func(pr *problem) { pr.members[2].refuses = true }, group.Plan{1, 0, 1, 2}},
		{"a silent member is the second choice", func(pr *problem) { pr.members[2].silent = true }, group.Plan{1, 0, 1, 2}},
		{"and is not overloaded for a small backlog", func(pr *problem) { pr.members[1].silent, pr.members[2].silent = true, true }, owners},
		{"but is for a large one", func(pr *problem) {
			pr.members[1].silent, pr.members[2].silent = true, true
			pr.members[0].backlog = urgentBacklog + 1
		}, group.Plan{2, 0, 1, 2}},
		{"a fast member is preferred", func(pr *problem) { pr.members[1].speed = 1.05 }, group.Plan{1, 0, 1, 2}},
		{"resting partitions stay", func(pr *problem) { pr.resting[0], pr.resting[1] = true, true }, owners},
		{"the leader's rack is preferred", func(pr *problem) {
			pr.group.SetRacks([]string{"east", "east", "west"}, map[string][]string{"a": {"east", "east", "east", "west"}})
		}, group.Plan{1, 0, 1, 2}},
	} {
		t.Run(test.name, func(t *testing.T) {
			pr := oneTopic(3, 60, 100, 42, 41)
			pr.resting[2], pr.resting[3] = true, true // so that there is one move to choose
			test.change(&pr)
			got := level(pr, owners)
			assert.Equal(t, test.want, got.target)
			assert.Equal(t, !slices.Equal(test.want, owners), got.worthwhile)
		})
	}
}

func TestLevelSwapsButNeverTakesALastPartition(t *testing.T) {
	pr := oneTopic(2, 300, 10)
	assert.Zero(t, level(pr, group.Plan{0, 1}).moves)

	pr.members[1].speed = 2
	assert.Equal(t, proposal{group.Plan{1, 0}, 2, 150, true}, level(pr, group.Plan{0, 1}))
}

func TestAGroupThatHasNearlyCaughtUpIsNotRebalanced(t *testing.T) {
	pr, owners := oneTopic(20, slices.Repeat([]float64{5}, 21)...), make(group.Plan, 21)
	for p := range int32(20) {
		owners[p] = p
	}
	pr.weights[0], pr.weights[20] = 30, 30 // both are the first member's
	assert.True(t, level(pr, owners).worthwhile)

	pr.members[0].backlog = 15 // the rest of its weight is yet to arrive
	assert.False(t, level(pr, owners).worthwhile)
}

func TestPlaceKeepsOwnersAndFillsNewcomers(t *testing.T) {
	pr := oneTopic(3, 10, 10, 10, 10, 30, 5)
	assert.Equal(t, group.Plan{0, 0, 2, 0, 1, 2}, place(pr, group.Plan{0, 0, 0, 0, 1, group.Nobody}))
}

// randomProblem gives each partition to one of its readers. If mixed, all members
// but the first read a random half of the topics.
func randomProblem(random *rand.Rand, members, topics, partitionsEach int, mixed bool) (problem, group.Plan) {
	counts, names := map[string]int32{}, make([]string, topics)
	for t := range names {
		names[t] = fmt.Sprintf("%04d", t)
		counts[names[t]] = int32(partitionsEach)
	}
	pr, readers := problem{group: group.New(counts)}, make([][]int32, topics)
	for m := range int32(members) {
		var read []string
		for t, name := range names {
			if !mixed || m == 0 || random.IntN(2) == 0 {
				read = append(read, name)
				readers[t] = append(readers[t], m)
			}
		}
		pr.group.Add(fmt.Sprint(m), read, 0)
		pr.members = append(pr.members, memberLoad{speed: 0.5 + random.Float64(), behind: random.IntN(4) > 0, stalled: random.IntN(20) == 0})
	}
	var owners group.Plan
	for t := range names {
		for range partitionsEach {
			owners = append(owners, readers[t][random.IntN(len(readers[t]))])
			pr.weights = append(pr.weights, 100*random.ExpFloat64())
			pr.resting = append(pr.resting, random.IntN(20) == 0)
		}
	}
	return pr, owners
}

func smallProblem(random *rand.Rand) (problem, group.Plan) {
	return randomProblem(random, 1+random.IntN(25), 1+random.IntN(4), 1+random.IntN(30), random.IntN(2) == 0)
}

func requireSubscribed(t *testing.T, g *group.Group, plan group.Plan) {
	for number, topic := range g.Topics {
		for _, m := range plan[topic.First:topic.End] {
			require.Contains(t, g.Subscriptions[g.Members[m].Subscription], int32(number))
		}
	}
}

func lastFinish(pr problem, plan group.Plan) (last float64) {
	for m, held := range plan.ByMember(len(pr.members)) {
		var work float64
		for _, p := range held {
			work += pr.weights[p]
		}
		last = max(last, work/pr.members[m].speed)
	}
	return last
}

func TestLevelOnRandomGroups(t *testing.T) {
	var planned int
	for seed := range uint64(500) {
		pr, owners := smallProblem(rand.New(rand.NewPCG(seed, 0)))
		given := slices.Clone(owners)
		got := level(pr, owners)
		require.Equal(t, given, owners, "seed %d: the input is left alone", seed)
		require.Equal(t, got, level(pr, owners), "seed %d: the same input gives the same plan", seed)
		requireSubscribed(t, pr.group, got.target)
		require.LessOrEqual(t, lastFinish(pr, got.target), lastFinish(pr, owners), "seed %d", seed)

		var moves int
		for p, m := range got.target {
			require.Contains(t, got.target, owners[p], "seed %d: a member is left idle", seed)
			if m != owners[p] {
				moves++
				require.False(t, pr.resting[p] || pr.members[m].stalled || pr.members[owners[p]].stalled, "seed %d", seed)
			}
		}
		require.Equal(t, moves, got.moves, "seed %d: a partition moves at most once", seed)
		planned += min(moves, 1)
	}
	assert.Greater(t, planned, 250, "most of the groups should need leveling")
}

func TestPlaceOnRandomGroups(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 1))
		pr, owners := smallProblem(random)
		for p := range owners {
			if random.IntN(3) == 0 { // free, or held by a member that may not read it
				owners[p] = random.Int32N(int32(len(pr.members))+1) - 1
			}
		}
		plan := place(pr, owners)
		requireSubscribed(t, pr.group, plan)

		if len(pr.group.Subscriptions) == 1 && len(plan) >= len(pr.members) {
			for m, held := range plan.ByMember(len(pr.members)) {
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
		pr, owners := randomProblem(rand.New(rand.NewPCG(1, 2)), 2000, shape.topics, 100_000/shape.topics, shape.mixed)
		name := fmt.Sprintf("topics=%d/mixed=%t", shape.topics, shape.mixed)
		b.Run(name+"/level", func(b *testing.B) {
			var plan proposal
			for b.Loop() {
				plan = level(pr, owners)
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
				place(pr, left)
			}
		})
	}
}

func TestAnIsolatedOutlierMovesOnlyToAMuchFasterMember(t *testing.T) {
	owners := group.Plan{0, 1, 2}
	for speed, want := range map[float64]group.Plan{1.3: owners, 2: {1, 0, 2}} {
		pr := oneTopic(3, 200, 10, 10)
		pr.members[0].isolates, pr.members[1].speed = true, speed
		assert.Equal(t, want, level(pr, owners).target, "speed %v", speed)
	}
}

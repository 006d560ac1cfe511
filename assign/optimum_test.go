package assign

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/kmon/assign/internal/group"
)

// A puzzle is a group described partition by partition, so that it can be
// judged without any of the balancer's own structures.
type puzzle struct {
	topics      int
	reads       [][]bool // by member, then topic
	memberRacks []string
	topicOf     []int // by partition, as are the two below
	rackOf      []string
	ownerOf     []int32
}

func randomPuzzle(random *rand.Rand, members, topics, partitions int) *puzzle {
	z := &puzzle{topics: topics}
	racks := [][]string{{""}, {"a", "b"}, {"", "a", "b", "c"}}[random.IntN(3)]
	density := []float64{1, 0.7, 0.3}[random.IntN(3)]
	for m := range members {
		reads := make([]bool, topics)
		for t := range reads {
			reads[t] = random.Float64() < density
		}
		if m > 0 && random.IntN(3) == 0 {
			reads = z.reads[random.IntN(m)]
		}
		z.reads = append(z.reads, reads)
		z.memberRacks = append(z.memberRacks, racks[random.IntN(len(racks))])
	}
	owners := 1 + random.IntN(members)
	for t := range topics {
		z.reads[random.IntN(members)][t] = true
		size := 1 + random.IntN(partitions-len(z.topicOf)-(topics-t-1))
		for range size {
			z.topicOf = append(z.topicOf, t)
			z.rackOf = append(z.rackOf, racks[random.IntN(len(racks))])
			z.ownerOf = append(z.ownerOf, int32(random.IntN(owners+1)-1))
		}
	}
	return z
}

func topicName(t int) string { return fmt.Sprintf("topic-%03d", t) }

func (z *puzzle) group() *group.Group {
	counts, leaders := make(map[string]int32), make(map[string][]string)
	for p, t := range z.topicOf {
		counts[topicName(t)]++
		leaders[topicName(t)] = append(leaders[topicName(t)], z.rackOf[p])
	}
	g := group.New(counts)
	for m, reads := range z.reads {
		var topics []string
		for t := range reads {
			if reads[t] {
				topics = append(topics, topicName(t))
			}
		}
		g.Add(fmt.Sprint(m), topics, 1)
	}
	for p, owner := range z.ownerOf {
		if topic := g.Topics[z.topicOf[p]]; owner != group.Nobody {
			g.Claim(owner, topic.Name, []int32{int32(p) - topic.First})
		}
	}
	g.SetRacks(z.memberRacks, leaders)
	return g
}

func (z *puzzle) remote(p int, m int32) bool {
	return z.rackOf[p] == "" || z.rackOf[p] != z.memberRacks[m]
}

func (z *puzzle) moved(p int, m int32) bool { return z.ownerOf[p] != group.Nobody && z.ownerOf[p] != m }

// weights turn the ranked goals into one number. Each outweighs all below it.
type weights struct{ totals, topics, remote, moves int64 }

type ranking struct {
	name    string
	goals   []goal
	weights weights
}

func rankings() []ranking {
	return []ranking{
		{"topics first", Fair().(*fair).goals, weights{totals: 1 << 45, topics: 1 << 28, remote: 1 << 14, moves: 1}},
		{"racks first", Fair(WithRacksBeforeTopics()).(*fair).goals, weights{totals: 1 << 45, remote: 1 << 30, topics: 1 << 12, moves: 1}},
	}
}

func (z *puzzle) placementCost(w weights, p int, m int32) (cost int64) {
	if z.remote(p, m) {
		cost += w.remote
	}
	if z.moved(p, m) {
		cost += w.moves
	}
	return cost
}

func (z *puzzle) counts(plan group.Plan) (totals, shares []int64) {
	totals = make([]int64, len(z.reads))
	shares = make([]int64, len(z.reads)*z.topics)
	for p, m := range plan {
		totals[m]++
		shares[int(m)*z.topics+z.topicOf[p]]++
	}
	return totals, shares
}

func (z *puzzle) cost(w weights, plan group.Plan) (cost int64) {
	totals, shares := z.counts(plan)
	for _, n := range totals {
		cost += w.totals * n * n
	}
	for _, n := range shares {
		cost += w.topics * n * n
	}
	for p, m := range plan {
		cost += z.placementCost(w, p, m)
	}
	return cost
}

// leastCost tries every way to complete a plan.
func (z *puzzle) leastCost(w weights, plan group.Plan) int64 {
	if len(plan) == len(z.topicOf) {
		return z.cost(w, plan)
	}
	least := int64(1 << 62)
	for m, reads := range z.reads {
		if reads[z.topicOf[len(plan)]] {
			least = min(least, z.leastCost(w, append(plan, int32(m))))
		}
	}
	return least
}

// improvable reports whether any cycle of moves lowers the cost, by Bellman and
// Ford's method. With convex costs, a plan without one is optimal.
func (z *puzzle) improvable(w weights, plan group.Plan) bool {
	type step struct {
		from, to int
		cost     int64
	}
	var steps []step
	totals, shares := z.counts(plan)
	firstShare := len(totals)
	firstPartition := firstShare + len(shares)
	sink := firstPartition + len(plan)
	squared := func(from, to int, n, weight int64) {
		steps = append(steps, step{from, to, weight * (2*n + 1)}, step{to, from, -weight * (2*n - 1)})
	}
	for m, n := range totals {
		squared(m, sink, n, w.totals)
	}
	for i, n := range shares {
		squared(firstShare+i, i/z.topics, n, w.topics)
	}
	for p, t := range z.topicOf {
		for m, reads := range z.reads {
			share, cost := firstShare+m*z.topics+t, z.placementCost(w, p, int32(m))
			if plan[p] == int32(m) {
				steps = append(steps, step{share, firstPartition + p, -cost})
			} else if reads[t] {
				steps = append(steps, step{firstPartition + p, share, cost})
			}
		}
	}

	distance := make([]int64, sink+1)
	for range distance {
		shortened := false
		for _, s := range steps {
			if d := distance[s.from] + s.cost; d < distance[s.to] {
				distance[s.to] = d
				shortened = true
			}
		}
		if !shortened {
			return false
		}
	}
	return true
}

func (z *puzzle) solve(t testing.TB, goals []goal) group.Plan {
	t.Helper()
	plan, err := bestPlan(z.group(), goals)
	require.NoError(t, err)
	require.Len(t, plan, len(z.topicOf))
	for p, m := range plan {
		if m == group.Nobody || !z.reads[m][z.topicOf[p]] {
			require.Failf(t, "illegal plan", "partition %d went to %d in %+v", p, m, z)
		}
	}
	return plan
}

func TestPlanEqualsBruteForce(t *testing.T) {
	for _, r := range rankings() {
		t.Run(r.name, func(t *testing.T) {
			for seed := range uint64(1500) {
				random := rand.New(rand.NewPCG(seed, 1))
				z := randomPuzzle(random, 1+random.IntN(4), 1+random.IntN(3), 7)
				least := z.leastCost(r.weights, make(group.Plan, 0, len(z.topicOf)))
				require.Equal(t, least, z.cost(r.weights, z.solve(t, r.goals)), "seed %d", seed)

				// The check on larger groups must agree with brute force too.
				var careless group.Plan
				for _, topic := range z.topicOf {
					careless = append(careless, int32(slices.IndexFunc(z.reads, func(reads []bool) bool { return reads[topic] })))
				}
				require.Equal(t, z.cost(r.weights, careless) > least, z.improvable(r.weights, careless), "seed %d", seed)
			}
		})
	}
}

func TestLargerPlansAreOptimalAndSettleInTwoRounds(t *testing.T) {
	for _, r := range rankings() {
		t.Run(r.name, func(t *testing.T) {
			for seed := range uint64(300) {
				random := rand.New(rand.NewPCG(seed, 2))
				z := randomPuzzle(random, 1+random.IntN(30), 1+random.IntN(8), 250)
				first := z.solve(t, r.goals)
				require.False(t, z.improvable(r.weights, first), "seed %d", seed)

				z.group().Withhold(first)
				z.ownerOf = first
				for p, m := range z.solve(t, r.goals) {
					require.False(t, z.moved(p, m), "seed %d: the second round moved partition %d", seed, p)
				}
			}
		})
	}
}

func TestMeasureAgreesWithBruteForce(t *testing.T) {
	onlyTotals, totalsThenTopics := weights{totals: 1}, weights{totals: 1 << 20, topics: 1}
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 3))
		z := randomPuzzle(random, 1+random.IntN(3), 1+random.IntN(3), 7)
		g := z.group()
		members := make([]Member, len(z.reads))
		for m, member := range g.Members {
			members[m].Assigned = make(map[string][]int32)
			for _, topic := range g.Subscriptions[member.Subscription] {
				members[m].Topics = append(members[m].Topics, topicName(int(topic)))
			}
		}
		var plan group.Plan
		for p, topic := range z.topicOf {
			m := random.IntN(len(members))
			for !z.reads[m][topic] {
				m = random.IntN(len(members))
			}
			plan = append(plan, int32(m))
			assigned := members[m].Assigned
			assigned[topicName(topic)] = append(assigned[topicName(topic)], int32(p)-g.Topics[topic].First)
		}

		skew := Measure(members)
		require.False(t, skew.Unsettled, "seed %d", seed)
		require.Equal(t, z.cost(onlyTotals, plan) > z.leastCost(onlyTotals, nil), skew.Uneven, "seed %d", seed)
		require.Equal(t, z.cost(totalsThenTopics, plan) > z.leastCost(totalsThenTopics, nil),
			skew.Uneven || len(skew.UnevenTopics) > 0, "seed %d", seed)
	}
}

package assign

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/kmon/assign/internal/group"
)

// A testGroup is a group described partition by partition, so that it can be
// checked without any of the balancer's own structures.
type testGroup struct {
	topics      int
	reads       [][]bool // by member, then topic
	memberRacks []string
	topicOf     []int // by partition, as are the two below
	rackOf      []string
	ownerOf     []int32
}

func randomTestGroup(random *rand.Rand, members, topics, partitions int) *testGroup {
	tg := &testGroup{topics: topics}
	racks := [][]string{{""}, {"a", "b"}, {"", "a", "b", "c"}}[random.IntN(3)]
	density := []float64{1, 0.7, 0.3}[random.IntN(3)]
	for m := range members {
		reads := make([]bool, topics)
		for t := range reads {
			reads[t] = random.Float64() < density
		}
		if m > 0 && random.IntN(3) == 0 {
			reads = tg.reads[random.IntN(m)]
		}
		tg.reads = append(tg.reads, reads)
		tg.memberRacks = append(tg.memberRacks, racks[random.IntN(len(racks))])
	}
	owners := 1 + random.IntN(members)
	for t := range topics {
		tg.reads[random.IntN(members)][t] = true
		size := 1 + random.IntN(partitions-len(tg.topicOf)-(topics-t-1))
		for range size {
			tg.topicOf = append(tg.topicOf, t)
			tg.rackOf = append(tg.rackOf, racks[random.IntN(len(racks))])
			tg.ownerOf = append(tg.ownerOf, int32(random.IntN(owners+1)-1))
		}
	}
	return tg
}

func topicName(t int) string { return fmt.Sprintf("topic-%03d", t) }

func (tg *testGroup) group() *group.Group {
	counts := make(map[string]int32)
	leaders := make(map[string][]string)
	for p, t := range tg.topicOf {
		counts[topicName(t)]++
		leaders[topicName(t)] = append(leaders[topicName(t)], tg.rackOf[p])
	}
	g := group.New(counts)
	for m, reads := range tg.reads {
		var topics []string
		for t := range reads {
			if reads[t] {
				topics = append(topics, topicName(t))
			}
		}
		g.Add(fmt.Sprint(m), topics, 1)
	}
	for p, owner := range tg.ownerOf {
		if owner != group.Nobody {
			topic := g.Topics[tg.topicOf[p]]
			g.Claim(owner, topic.Name, []int32{int32(p) - topic.First})
		}
	}
	g.SetRacks(tg.memberRacks, leaders)
	return g
}

func (tg *testGroup) remote(p int, m int32) bool {
	return tg.rackOf[p] == "" || tg.rackOf[p] != tg.memberRacks[m]
}

func (tg *testGroup) moved(p int, m int32) bool {
	return tg.ownerOf[p] != group.Nobody && tg.ownerOf[p] != m
}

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

func (tg *testGroup) placementCost(w weights, p int, m int32) (cost int64) {
	if tg.remote(p, m) {
		cost += w.remote
	}
	if tg.moved(p, m) {
		cost += w.moves
	}
	return cost
}

func (tg *testGroup) counts(plan group.Plan) (totals, shares []int64) {
	totals = make([]int64, len(tg.reads))
	shares = make([]int64, len(tg.reads)*tg.topics)
	for p, m := range plan {
		totals[m]++
		shares[int(m)*tg.topics+tg.topicOf[p]]++
	}
	return totals, shares
}

func (tg *testGroup) cost(w weights, plan group.Plan) (cost int64) {
	totals, shares := tg.counts(plan)
	for _, n := range totals {
		cost += w.totals * n * n
	}
	for _, n := range shares {
		cost += w.topics * n * n
	}
	for p, m := range plan {
		cost += tg.placementCost(w, p, m)
	}
	return cost
}

// leastCost tries every way to complete a plan.
func (tg *testGroup) leastCost(w weights, plan group.Plan) int64 {
	if len(plan) == len(tg.topicOf) {
		return tg.cost(w, plan)
	}
	least := int64(1 << 62)
	for m, reads := range tg.reads {
		if reads[tg.topicOf[len(plan)]] {
			least = min(least, tg.leastCost(w, append(plan, int32(m))))
		}
	}
	return least
}

// improvable reports whether any cycle of moves lowers the cost, by Bellman and
// Ford's method. With convex costs, a plan without one is optimal.
func (tg *testGroup) improvable(w weights, plan group.Plan) bool {
	type step struct {
		from, to int
		cost     int64
	}
	var steps []step
	totals, shares := tg.counts(plan)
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
		squared(firstShare+i, i/tg.topics, n, w.topics)
	}
	for p, t := range tg.topicOf {
		for m, reads := range tg.reads {
			share := firstShare + m*tg.topics + t
			cost := tg.placementCost(w, p, int32(m))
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

func (tg *testGroup) solve(t testing.TB, goals []goal) group.Plan {
	t.Helper()
	plan, err := bestPlan(tg.group(), goals)
	require.NoError(t, err)
	require.Len(t, plan, len(tg.topicOf))
	for p, m := range plan {
		if m == group.Nobody || !tg.reads[m][tg.topicOf[p]] {
			require.Failf(t, "illegal plan", "partition %d went to %d in %+v", p, m, tg)
		}
	}
	return plan
}

func TestPlanEqualsBruteForce(t *testing.T) {
	for _, r := range rankings() {
		t.Run(r.name, func(t *testing.T) {
			for seed := range uint64(1500) {
				random := rand.New(rand.NewPCG(seed, 1))
				tg := randomTestGroup(random, 1+random.IntN(4), 1+random.IntN(3), 7)
				least := tg.leastCost(r.weights, make(group.Plan, 0, len(tg.topicOf)))
				require.Equal(t, least, tg.cost(r.weights, tg.solve(t, r.goals)), "seed %d", seed)

				// The check on larger groups must agree with brute force too.
				var firstSubscribers group.Plan
				for _, topic := range tg.topicOf {
					firstSubscribers = append(firstSubscribers, int32(slices.IndexFunc(tg.reads, func(reads []bool) bool { return reads[topic] })))
				}
				require.Equal(t, tg.cost(r.weights, firstSubscribers) > least, tg.improvable(r.weights, firstSubscribers), "seed %d", seed)
			}
		})
	}
}

func TestLargerPlansAreOptimalAndSettleInTwoRounds(t *testing.T) {
	for _, r := range rankings() {
		t.Run(r.name, func(t *testing.T) {
			for seed := range uint64(300) {
				random := rand.New(rand.NewPCG(seed, 2))
				tg := randomTestGroup(random, 1+random.IntN(30), 1+random.IntN(8), 250)
				first := tg.solve(t, r.goals)
				require.False(t, tg.improvable(r.weights, first), "seed %d", seed)

				tg.group().Withhold(first)
				tg.ownerOf = first
				for p, m := range tg.solve(t, r.goals) {
					require.False(t, tg.moved(p, m), "seed %d: the second round moved partition %d", seed, p)
				}
			}
		})
	}
}

func TestMeasureAgreesWithBruteForce(t *testing.T) {
	onlyTotals, totalsThenTopics := weights{totals: 1}, weights{totals: 1 << 20, topics: 1}
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 3))
		tg := randomTestGroup(random, 1+random.IntN(3), 1+random.IntN(3), 7)
		g := tg.group()
		members := make([]Member, len(tg.reads))
		for m, member := range g.Members {
			members[m].Assigned = make(map[string][]int32)
			for _, topic := range g.Subscriptions[member.Subscription] {
				members[m].Topics = append(members[m].Topics, topicName(int(topic)))
			}
		}
		var plan group.Plan
		for p, topic := range tg.topicOf {
			m := random.IntN(len(members))
			for !tg.reads[m][topic] {
				m = random.IntN(len(members))
			}
			plan = append(plan, int32(m))
			assigned := members[m].Assigned
			assigned[topicName(topic)] = append(assigned[topicName(topic)], int32(p)-g.Topics[topic].First)
		}

		skew := Measure(members)
		require.False(t, skew.Unsettled, "seed %d", seed)
		require.Equal(t, tg.cost(onlyTotals, plan) > tg.leastCost(onlyTotals, nil), skew.Uneven, "seed %d", seed)
		require.Equal(t, tg.cost(totalsThenTopics, plan) > tg.leastCost(totalsThenTopics, nil),
			skew.Uneven || len(skew.UnevenTopics) > 0, "seed %d", seed)
	}
}

package flow_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/assign/internal/flow"
)

// price is what an arc charges for a flow spread as evenly as it can be over its copies.
func price(a flow.Arc, cost flow.Cost, amount int64) (sum int64) {
	for unit := range amount {
		k := unit/int64(a.Copies) + 1
		if cost == flow.Rising {
			sum += k
		} else if k > int64(cost) {
			sum++
		}
	}
	return sum
}

func prices(arcs []flow.Arc, goals [][]flow.Cost, flows []int64) []int64 {
	sums := make([]int64, len(goals))
	for g, costs := range goals {
		for i, a := range arcs {
			sums[g] += price(a, costs[i], flows[i])
		}
	}
	return sums
}

// feasibleFlows completes flows in every way that meets the supplies.
func feasibleFlows(n *flow.Network, flows []int64) (all [][]int64) {
	if len(flows) < len(n.Arcs) {
		a := n.Arcs[len(flows)]
		for amount := a.Min * a.Copies; amount <= a.Max*a.Copies; amount++ {
			all = append(all, feasibleFlows(n, append(flows, int64(amount)))...)
		}
		return all
	}
	excess := slices.Clone(n.Supply)
	for i, a := range n.Arcs {
		excess[a.From] -= flows[i]
		excess[a.To] += flows[i]
	}
	if slices.ContainsFunc(excess, func(e int64) bool { return e != 0 }) {
		return nil
	}
	return [][]int64{slices.Clone(flows)}
}

func randomNetwork(random *rand.Rand) *flow.Network {
	nodes := 2 + random.Int32N(3)
	n := &flow.Network{Supply: make([]int64, nodes)}
	for range 1 + random.IntN(5) {
		a := flow.Arc{From: random.Int32N(nodes), Min: random.Int32N(2), Copies: 1 + random.Int32N(2), Flow: random.Int32N(9)}
		a.To = (a.From + 1 + random.Int32N(nodes-1)) % nodes
		a.Max = a.Min + random.Int32N(4)
		// Now and then this is more than the arc can carry.
		amount := int64(a.Min*a.Copies + random.Int32N((a.Max-a.Min)*a.Copies+2))
		n.Supply[a.From] += amount
		n.Supply[a.To] -= amount
		n.Arcs = append(n.Arcs, a)
	}
	return n
}

func TestGoalsInTurnEqualBruteForce(t *testing.T) {
	kinds := []flow.Cost{flow.Free, flow.Rising, flow.Above(0), flow.Above(2)}
	solved, infeasible := 0, 0
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 1))
		n := randomNetwork(random)
		goals := make([][]flow.Cost, 3)
		for g := range goals {
			for range n.Arcs {
				goals[g] = append(goals[g], kinds[random.IntN(len(kinds))])
			}
		}
		candidates := feasibleFlows(n, nil)
		if len(candidates) == 0 {
			require.ErrorIs(t, n.Minimize(), flow.ErrInfeasible, "seed %d", seed)
			infeasible++
			continue
		}

		for _, costs := range goals {
			for i := range n.Arcs {
				n.Arcs[i].Cost = costs[i]
			}
			require.NoError(t, n.Minimize(), "seed %d", seed)
		}
		var got []int64
		for _, a := range n.Arcs {
			got = append(got, int64(a.Flow))
		}
		best := slices.MinFunc(candidates, func(a, b []int64) int {
			return slices.Compare(prices(n.Arcs, goals, a), prices(n.Arcs, goals, b))
		})
		require.Contains(t, candidates, got, "seed %d", seed)
		require.Equal(t, prices(n.Arcs, goals, best), prices(n.Arcs, goals, got), "seed %d", seed)
		solved++
	}
	assert.Greater(t, solved, 500)
	assert.Greater(t, infeasible, 100)
}

func TestHugeSupplyIsSplitEvenly(t *testing.T) {
	n := flow.Network{Supply: []int64{4e8, -4e8}, Arcs: []flow.Arc{
		{From: 0, To: 1, Max: flow.Unbounded, Copies: 1, Cost: flow.Rising},
		{From: 0, To: 1, Max: flow.Unbounded, Copies: 3, Cost: flow.Rising},
	}}
	require.NoError(t, n.Minimize())
	assert.Equal(t, []int32{1e8, 3e8}, []int32{n.Arcs[0].Flow, n.Arcs[1].Flow})
}

func TestUnbalancedSuppliesAreInfeasible(t *testing.T) {
	for _, supply := range [][]int64{{2, -1}, {1, -2}} {
		n := flow.Network{Supply: supply, Arcs: []flow.Arc{{From: 0, To: 1, Max: 5, Copies: 1, Cost: flow.Free}}}
		assert.ErrorIs(t, n.Minimize(), flow.ErrInfeasible)
	}
}

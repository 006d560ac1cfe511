package assign

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkRacks plans for one member joining 1,999, on 100,000 partitions in
// three racks. It calls the planner, since only a client can give kgo racks.
func BenchmarkRacks(b *testing.B) {
	const members, topics, partitions = 2000, 100, 100_000
	for _, subscriptions := range []string{"equal", "scattered", "nested"} {
		for _, r := range rankings() {
			b.Run(subscriptions+"/"+r.name, func(b *testing.B) {
				random := rand.New(rand.NewPCG(1, 2))
				z := &puzzle{topics: topics}
				for p := range partitions {
					z.topicOf = append(z.topicOf, p*topics/partitions)
					z.rackOf = append(z.rackOf, fmt.Sprint(random.IntN(3)))
				}
				for m := range members {
					reads := make([]bool, topics)
					for t := range reads {
						reads[t] = subscriptions == "equal" ||
							subscriptions == "scattered" && random.IntN(2) == 0 ||
							subscriptions == "nested" && t <= m%topics
					}
					z.reads = append(z.reads, reads)
					z.memberRacks = append(z.memberRacks, fmt.Sprint(random.IntN(3)))
				}
				before := *z
				before.reads = z.reads[:members-1]
				z.ownerOf = before.solve(b, r.goals)

				g := z.group()
				b.ReportAllocs()
				for b.Loop() {
					_, err := bestPlan(g, r.goals)
					require.NoError(b, err)
				}
			})
		}
	}
}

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
				tg := &testGroup{topics: topics}
				for p := range partitions {
					tg.topicOf = append(tg.topicOf, p*topics/partitions)
					tg.rackOf = append(tg.rackOf, fmt.Sprint(random.IntN(3)))
				}
				for m := range members {
					reads := make([]bool, topics)
					for t := range reads {
						switch subscriptions {
						case "equal":
							reads[t] = true
						case "scattered":
							reads[t] = random.IntN(2) == 0
						case "nested":
							reads[t] = t <= m%topics
						}
					}
					tg.reads = append(tg.reads, reads)
					tg.memberRacks = append(tg.memberRacks, fmt.Sprint(random.IntN(3)))
				}
				before := *tg
				before.reads = tg.reads[:members-1]
				tg.ownerOf = before.solve(b, r.goals)

				g := tg.group()
				b.ReportAllocs()
				for b.Loop() {
					_, err := bestPlan(g, r.goals)
					require.NoError(b, err)
				}
			})
		}
	}
}

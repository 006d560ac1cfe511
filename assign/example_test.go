package assign_test

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/assign"
)

func ExampleFair() {
	// Add kgo.ConsumerGroup and kgo.ConsumeTopics as usual. The second balancer
	// is the one that the running group uses now.
	balancers := []kgo.GroupBalancer{assign.Fair(), kgo.CooperativeStickyBalancer()}
	cl, err := kgo.NewClient(kgo.Balancers(balancers...))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer cl.Close()

	for _, b := range balancers {
		fmt.Println(b.ProtocolName())
	}
	// Output:
	// kmon-fair
	// cooperative-sticky
}

func ExampleMeasure() {
	topics := []string{"clicks", "orders"}
	skew := assign.Measure([]assign.Member{
		{ID: "pod-1", Topics: topics, Assigned: map[string][]int32{"orders": {0, 1, 2, 3}}},
		{ID: "pod-2", Topics: topics, Assigned: map[string][]int32{"clicks": {0, 1, 2, 3}}},
	})
	fmt.Println("uneven totals:", skew.Uneven)
	fmt.Println("uneven topics:", skew.UnevenTopics)
	// Output:
	// uneven totals: false
	// uneven topics: [clicks orders]
}

func ExampleSize() {
	s := assign.Size(130, 100)
	fmt.Printf("%.0f%% of the group is usable\n", 100*s.Usable)
	fmt.Printf("run %d or %d members\n", s.FewerMembers, s.MoreMembers)
	fmt.Printf("or use %d or %d partitions\n", s.FewerPartitions, s.MorePartitions)
	// Output:
	// 65% of the group is usable
	// run 65 or 130 members
	// or use 100 or 200 partitions
}

func ExampleSuggestPartitions() {
	for _, s := range assign.SuggestPartitions(4, 12, 72)[:2] {
		fmt.Printf("%d partitions: %.0f%% on average, %.0f%% with %d members\n",
			s.Partitions, 100*s.MeanUsable, 100*s.WorstUsable, s.WorstMembers)
	}
	// Output:
	// 70 partitions: 97% on average, 91% with 11 members
	// 60 partitions: 97% on average, 91% with 11 members
}

package cluster_test

import (
	"context"
	"fmt"
	"log"

	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/kmontest"
)

// A tool that looks once calls Sample. A service leaves the View to sample by
// itself, and attaches it to its Monitor.
func Example() {
	kafka, err := kmontest.NewCluster(kmontest.WithTopic("orders", 6))
	if err != nil {
		log.Fatal(err)
	}
	defer kafka.Close()

	view, err := cluster.New(kafka.ClientOptions())
	if err != nil {
		fmt.Println(err)
		return
	}
	defer view.Close()
	if err := view.Sample(context.Background()); err != nil {
		fmt.Println(err)
		return
	}

	snapshot := view.Snapshot()
	fmt.Println("brokers:", len(snapshot.Brokers))
	fmt.Println("under-replicated:", snapshot.Totals.UnderReplicated)
	for _, topic := range snapshot.Topics {
		fmt.Printf("%s: %d partitions, %d replicas each\n", topic.Name, topic.Partitions, topic.ReplicationFactor)
	}
	fmt.Println("quorum:", snapshot.Checks.Quorum.Availability)
	// Output:
	// brokers: 3
	// under-replicated: 0
	// orders: 6 partitions, 3 replicas each
	// quorum: unsupported
}

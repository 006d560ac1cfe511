package canary_test

import (
	"context"
	"fmt"
	"time"

	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/kmontest"
)

func Example() {
	cluster, err := kmontest.NewCluster(kmontest.WithTopic("canary", 2))
	if err != nil {
		panic(err)
	}
	defer cluster.Close()

	c, err := canary.New(cluster.ClientOptions(), "canary", canary.WithInterval(100*time.Millisecond))
	if err != nil {
		panic(err)
	}
	defer c.Close()
	if err := c.Wait(context.Background(), 2); err != nil {
		panic(err)
	}

	snapshot := c.Snapshot()
	for _, b := range snapshot.Brokers {
		if b.Availability != nil {
			fmt.Printf("broker %d: %.0f%% available, %d lost\n", b.ID, 100**b.Availability, b.Lost)
		}
	}
	fmt.Println("not covered:", snapshot.Uncovered)
	// Output:
	// broker 0: 100% available, 0 lost
	// broker 1: 100% available, 0 lost
	// not covered: [2]
}

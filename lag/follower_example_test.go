package lag_test

import (
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/hooks"
	"example.com/kmon/lag"
)

// A kmon Monitor does this by itself.
func ExampleFollower() {
	cluster := kfake.MustCluster(kfake.SeedTopics(1, "orders"))
	defer cluster.Close()

	tracker, err := hooks.New()
	if err != nil {
		log.Panic(err)
	}
	defer tracker.Close()
	follower, err := lag.NewFollower(tracker)
	if err != nil {
		log.Panic(err)
	}
	defer follower.Close()

	cl, err := tracker.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("orders"), kgo.ConsumerGroup("billing"))
	if err != nil {
		log.Panic(err)
	}
	defer cl.Close()
	cl.ProduceSync(context.Background(), kgo.StringRecord("a"), kgo.StringRecord("b"), kgo.StringRecord("c"))
	cl.AddConsumeTopics("orders")
	cl.PollRecords(context.Background(), 1)

	p := follower.Consumers()[0].Partitions[0]
	fmt.Println(p.Topic, "position", *p.Position, "lag", *p.Lag, p.Status)
	// Output: orders position 1 lag 2 ok
}

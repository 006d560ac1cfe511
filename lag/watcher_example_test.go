package lag_test

import (
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/lag"
)

func ExampleWatcher() {
	ctx := context.Background()
	cluster := kfake.MustCluster(kfake.SeedTopics(1, "orders"))
	defer cluster.Close()
	seeds := kgo.SeedBrokers(cluster.ListenAddrs()...)

	// A consumer handles one of three records, and leaves.
	cl, err := kgo.NewClient(seeds, kgo.DefaultProduceTopic("orders"), kgo.ConsumerGroup("billing"))
	if err != nil {
		log.Panic(err)
	}
	cl.ProduceSync(ctx, kgo.StringRecord("a"), kgo.StringRecord("b"), kgo.StringRecord("c"))
	cl.AddConsumeTopics("orders")
	if err := cl.CommitRecords(ctx, cl.PollRecords(ctx, 1).Records()...); err != nil {
		log.Panic(err)
	}
	cl.Close()

	watcher, err := lag.NewWatcher([]kgo.Opt{seeds}, lag.WithGroups("billing"))
	if err != nil {
		log.Panic(err)
	}
	defer watcher.Close()
	if err := watcher.Sample(ctx); err != nil {
		log.Panic(err)
	}
	for _, g := range watcher.Groups() {
		if g.Lag != nil {
			fmt.Println(g.Name, "is", g.State, "and", *g.Lag, "behind")
		}
	}
	// Output: billing is Empty and 2 behind
}

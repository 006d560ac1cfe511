package hooks_test

import (
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/hooks"
)

func Example() {
	cluster := kfake.MustCluster(kfake.SeedTopics(1, "orders"))
	defer cluster.Close()

	tracker, err := hooks.New() // exports through the global MeterProvider
	if err != nil {
		log.Panic(err)
	}
	defer tracker.Close()

	cl, err := tracker.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.ClientID("checkout"), kgo.ManualFlushing())
	if err != nil {
		log.Panic(err)
	}
	defer cl.Close()
	if err := cl.Ping(context.Background()); err != nil {
		log.Panic(err)
	}
	cl.Produce(context.Background(), &kgo.Record{Topic: "orders"}, nil)

	for _, f := range tracker.Facts() {
		fmt.Println(f.Name, f.Sender.State, f.Sender.BufferedRecords)
	}
	// Output: checkout waiting 1
}

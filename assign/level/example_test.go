package level_test

import (
	"context"
	"log"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/assign/level"
)

func Example() {
	ctx := context.Background()
	process := func(*kgo.Record) {}

	lv, err := level.New()
	if err != nil {
		log.Fatal(err)
	}
	cl, err := kgo.NewClient(
		kgo.SeedBrokers("localhost:9092"),
		kgo.ConsumerGroup("billing"),
		kgo.ConsumeTopics("orders"),
		kgo.Balancers(lv, kgo.CooperativeStickyBalancer()),
		kgo.BlockRebalanceOnPoll(),
		kgo.AutoCommitMarks(),
	)
	if err != nil {
		log.Fatal(err)
	}
	defer cl.Close()
	go func() {
		if err := lv.Run(ctx, cl); err != nil {
			log.Print(err)
		}
	}()

	for ctx.Err() == nil {
		// A rebalance waits for these records, so poll only about 1 s of work.
		fetches := cl.PollRecords(ctx, 100)
		for record := range fetches.RecordsAll() {
			process(record)
			cl.MarkCommitRecords(record)
		}
		cl.AllowRebalance()
	}
}

package kmontest_test

import (
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon/kmontest"
)

func ExampleCluster_FailPartition() {
	cluster, err := kmontest.NewCluster(kmontest.WithTopic("orders", 1))
	if err != nil {
		log.Panic(err)
	}
	defer cluster.Close()
	cl, err := kgo.NewClient(cluster.ClientOptions()...)
	if err != nil {
		log.Panic(err)
	}
	defer cl.Close()
	produce := func() error {
		return cl.ProduceSync(context.Background(), &kgo.Record{Topic: "orders"}).FirstErr()
	}

	fault := cluster.FailPartition("orders", 0, kerr.InvalidRecord)
	fmt.Println("refused:", produce() != nil, "hits:", fault.Hits())
	fault.Undo()
	fmt.Println("refused:", produce() != nil)
	// Output:
	// refused: true hits: 1
	// refused: false
}

package kmon_test

import (
	"context"
	"fmt"
	"log"
	"net/http"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/assign"
	"example.com/kmon/kmon"
)

func Example() {
	cluster := kfake.MustCluster(kfake.SeedTopics(3, "orders"))
	defer cluster.Close()

	mon, err := kmon.New() // exports through the global MeterProvider
	if err != nil {
		log.Panic(err)
	}
	defer mon.Close()
	http.NewServeMux().Handle("/kafka/", http.StripPrefix("/kafka", mon.Handler()))

	cl, err := mon.NewClient(
		kgo.SeedBrokers(cluster.ListenAddrs()...),
		kgo.ClientID("billing"),
		kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"),
		kgo.Balancers(assign.Fair(), kgo.CooperativeStickyBalancer()),
	)
	if err != nil {
		log.Panic(err)
	}
	defer cl.Close()
	cl.Produce(context.Background(), &kgo.Record{Topic: "orders"}, nil)
	cl.PollFetches(context.Background())

	for _, c := range mon.Report().Clients {
		fmt.Println(c.Name, c.Member.Balancer, c.Member.Heartbeat, c.Member.Owned)
	}
	// Output: billing kmon-fair active map[orders:[0 1 2]]
}

func ExampleMonitor_Wrap() {
	cluster := kfake.MustCluster()
	defer cluster.Close()
	mon, err := kmon.New()
	if err != nil {
		log.Panic(err)
	}
	defer mon.Close()

	opts, err := mon.Wrap(
		kmon.ClientName("enricher"),
		kgo.SeedBrokers(cluster.ListenAddrs()...),
		kgo.TransactionalID("enricher-1"),
		kgo.ConsumerGroup("enricher"), kgo.ConsumeTopics("orders"),
	)
	if err != nil {
		log.Panic(err)
	}
	session, err := kgo.NewGroupTransactSession(opts...)
	if err != nil {
		log.Panic(err)
	}
	defer session.Close()

	fmt.Println(mon.Report().Clients[0].Name)
	// Output: enricher
}

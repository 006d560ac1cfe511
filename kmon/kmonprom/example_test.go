package kmonprom_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon"
	"example.com/kmon/kmon/kmonprom"
	"example.com/kmon/kmon/kmontest"
)

func Example() {
	cluster, err := kmontest.NewCluster(kmontest.WithTopic("orders", 1))
	if err != nil {
		log.Panic(err)
	}
	defer cluster.Close()

	prom, err := kmonprom.New(kmonprom.WithKprom("billing"))
	if err != nil {
		log.Panic(err)
	}
	mon, err := kmon.New(kmon.WithMeterProvider(prom.MeterProvider()))
	if err != nil {
		log.Panic(err)
	}
	defer mon.Close()
	cl, err := mon.NewClient(append(cluster.ClientOptions(), prom.KpromHooks())...)
	if err != nil {
		log.Panic(err)
	}
	defer cl.Close()
	if err := cl.ProduceSync(context.Background(), &kgo.Record{Topic: "orders"}).FirstErr(); err != nil {
		log.Panic(err)
	}

	// A service mounts the handler at /metrics.
	scrape := httptest.NewRecorder()
	prom.Handler().ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(scrape.Body.String()) {
		if name, _, _ := strings.Cut(line, "{"); name == "billing_buffered_fetch_bytes" || name == "kmon_sender_alive" {
			fmt.Println(name, strings.Fields(line)[1])
		}
	}
	// Output:
	// billing_buffered_fetch_bytes 0
	// kmon_sender_alive 1
}

//go:build synctests

package kmonprom_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/kmonprom"
	"example.com/kmon/kmon/kmontest"
)

const (
	podBrokers    = 6
	podPartitions = 24
)

// A process is a Monitor that exports through kmonprom, and a cluster of six brokers.
type process struct {
	*kmonprom.Exporter
	t       *testing.T
	cluster *kmontest.Cluster
	monitor *kmon.Monitor
}

func newProcess(t *testing.T, topics []string, opts ...kmonprom.Option) *process {
	clusterOpts := []kmontest.Option{kmontest.WithBrokers(podBrokers)}
	for _, topic := range topics {
		clusterOpts = append(clusterOpts, kmontest.WithTopic(topic, int32(podPartitions/len(topics))))
	}
	p := &process{t: t, cluster: kmontest.New(t, clusterOpts...).Cluster}
	for _, topic := range topics {
		for partition := range int32(podPartitions / len(topics)) {
			require.NoError(t, p.cluster.Kfake().MoveTopicPartition(topic, partition, partition%podBrokers))
		}
	}
	var err error
	p.Exporter, err = kmonprom.New(opts...)
	require.NoError(t, err)
	p.monitor, err = kmon.New(kmon.WithMeterProvider(p.MeterProvider()), kmon.WithLogger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	t.Cleanup(p.monitor.Close)
	return p
}

// open returns a client, which the caller closes.
func (p *process) open(name string, opts ...kgo.Opt) *kgo.Client {
	cl, err := p.monitor.NewClient(slices.Concat(p.cluster.ClientOptions(), []kgo.Opt{kgo.ClientID(name), workload.Manual()}, opts)...)
	require.NoError(p.t, err)
	return cl
}

// sampleLines returns the number of series in a scrape as text, with those of Go and the process.
func (p *process) sampleLines() (lines int) {
	response := httptest.NewRecorder()
	p.Handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	require.Equal(p.t, http.StatusOK, response.Code)
	for line := range strings.Lines(response.Body.String()) {
		if !strings.HasPrefix(line, "#") {
			lines++
		}
	}
	return lines
}

// A pod produces to 24 partitions and consumes all of them in a group.
type pod struct {
	topics        int
	oneClient     bool
	transactional bool
	kip848        bool
	tracksJobs    bool
}

// run returns once the pod has worked for some minutes, in which another member came and went.
func (shape pod) run(t *testing.T, opts ...kmonprom.Option) *process {
	var topics []string
	for i := range shape.topics {
		topics = append(topics, fmt.Sprint("topic-", i))
	}
	p := newProcess(t, topics, opts...)
	consumes := []kgo.Opt{kgo.ConsumerGroup("billing"), kgo.ConsumeTopics(topics...)}
	if shape.kip848 {
		consumes = append(consumes, kgo.ServerSideBalancer())
	}
	var produces []kgo.Opt
	if shape.transactional {
		produces = append(produces, kgo.TransactionalID("billing"))
	}

	var producer, consumer *kgo.Client
	if shape.oneClient {
		producer = p.open("both", slices.Concat(produces, consumes)...)
		consumer = producer
	} else {
		producer = p.open("producer", produces...)
		consumer = p.open("consumer", consumes...)
	}
	t.Cleanup(producer.Close)
	t.Cleanup(consumer.Close)
	workload.Repeat(t, 5*time.Second, func(ctx context.Context, _ *workload.Loop) { shape.produce(ctx, producer, topics) })
	shape.consume(p, consumer)

	time.Sleep(time.Minute)
	other, err := kgo.NewClient(slices.Concat(p.cluster.ClientOptions(), consumes)...)
	require.NoError(t, err)
	time.Sleep(30 * time.Second)
	other.Close()
	time.Sleep(5 * time.Minute)
	return p
}

// produce ignores errors, which come as the test ends. The tests check that records were sent.
func (shape pod) produce(ctx context.Context, cl *kgo.Client, topics []string) {
	var records []*kgo.Record
	for i := range podPartitions {
		records = append(records, workload.Record(topics[i%len(topics)], int32(i/len(topics))))
	}
	if shape.transactional {
		_ = cl.BeginTransaction()
	}
	cl.ProduceSync(ctx, records...)
	if shape.transactional {
		_ = cl.EndTransaction(ctx, kgo.TryCommit)
	}
}

func (shape pod) consume(p *process, cl *kgo.Client) {
	if !shape.tracksJobs {
		workload.Poll(p.t, cl)
		return
	}
	tracker, err := p.monitor.Track(cl)
	require.NoError(p.t, err)
	workload.Repeat(p.t, time.Millisecond, func(ctx context.Context, _ *workload.Loop) {
		for _, record := range cl.PollFetches(ctx).Records() {
			_ = tracker.Add(record).Do(func() error { return nil })
		}
	})
}

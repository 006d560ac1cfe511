package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/assign"
	"example.com/kmon/kmon"
)

const (
	producerName    = "producer"
	produceInterval = 10 * time.Millisecond // between records to each topic
	leaveTimeout    = 5 * time.Second
)

// workload is the application: plain franz-go clients, made through the Monitor.
// It ignores their errors, because showing those is kmon's job.
type workload struct {
	cluster *cluster
	monitor *kmon.Monitor

	lifetime context.Context // of every client
	abandon  context.CancelFunc
	clients  []*kgo.Client
	loops    sync.WaitGroup

	promiseSlot chan struct{} // a lock that every produce callback takes for a moment
	orders      orderStore

	// stopProducer stops making records, and waits for those made until ctx ends.
	stopProducer func(ctx context.Context)
}

func newWorkload(cluster *cluster, monitor *kmon.Monitor) *workload {
	w := &workload{cluster: cluster, monitor: monitor, promiseSlot: make(chan struct{}, 1), stopProducer: func(context.Context) {}}
	w.lifetime, w.abandon = context.WithCancel(context.Background())
	return w
}

func (w *workload) newClient(name string, opts ...kgo.Opt) (*kgo.Client, error) {
	// The default back-off grows to seconds, which would hide a recovery from a short run.
	backoff := kgo.RetryBackoffFn(func(int) time.Duration { return 250 * time.Millisecond })
	client, err := w.monitor.NewClient(w.cluster.clientOpts(name, append(opts, backoff, kgo.WithContext(w.lifetime))...)...)
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	w.clients = append(w.clients, client)
	return client, nil
}

func (w *workload) startProducer() error {
	// A new topic's first metadata may be incomplete; by default it would not be refreshed for 5 s.
	client, err := w.newClient(producerName, kgo.MetadataMinAge(250*time.Millisecond))
	if err != nil {
		return err
	}
	producing, stop := context.WithCancel(w.lifetime)
	stopped := make(chan struct{})
	w.loops.Go(func() {
		defer close(stopped)
		w.produce(producing, client)
	})
	w.stopProducer = func(ctx context.Context) {
		stop()
		<-stopped
		_ = client.Flush(ctx) // what is left shows as buffered
	}
	return nil
}

func (w *workload) produce(ctx context.Context, client *kgo.Client) {
	pace := time.NewTicker(produceInterval)
	defer pace.Stop()
	for n := 0; ; n++ {
		for _, t := range w.cluster.topics {
			record := &kgo.Record{Topic: t.name, Key: fmt.Append(nil, n), Value: []byte(t.label)}
			client.TryProduce(w.lifetime, record, w.promise)
		}
		select {
		case <-pace.C:
		case <-ctx.Done():
			return
		}
	}
}

func (w *workload) promise(*kgo.Record, error) {
	w.promiseSlot <- struct{}{}
	<-w.promiseSlot
}

// blockPromises imitates a bug in an application: it holds a lock that the produce callbacks need.
func (w *workload) blockPromises() (release func()) {
	w.promiseSlot <- struct{}{}
	return func() { <-w.promiseSlot }
}

func (w *workload) startConsumer(name string) error {
	client, err := w.newClient(name,
		kgo.ConsumerGroup(w.cluster.group),
		kgo.ConsumeTopics(w.cluster.topicNames()...),
		kgo.Balancers(assign.Fair(), kgo.CooperativeStickyBalancer()),
		// Quicker than the defaults, so that a short run has something to show.
		kgo.HeartbeatInterval(500*time.Millisecond),
		kgo.AutoCommitInterval(500*time.Millisecond),
		kgo.SessionTimeout(10*time.Second),
		kgo.FetchMaxWait(500*time.Millisecond),
		kgo.MetadataMinAge(250*time.Millisecond),
	)
	if err != nil {
		return err
	}
	tracker, err := w.monitor.Track(client)
	if err != nil {
		return fmt.Errorf("tracking %s: %w", name, err)
	}
	w.loops.Go(func() { w.consume(client, tracker) })
	return nil
}

// consume finishes a poll's records before the next poll, so franz-go's default commits are safe.
func (w *workload) consume(client *kgo.Client, tracker *kmon.JobTracker) {
	for w.lifetime.Err() == nil {
		fetches := client.PollFetches(w.lifetime)
		if fetches.IsClientClosed() {
			return
		}
		for record := range fetches.RecordsAll() {
			_ = tracker.Add(record).Do(func() error {
				w.orders.saveOrder(record)
				return nil
			})
		}
	}
}

// close makes all members leave at once, since one may be waiting for another. After
// leaveTimeout it gives up on brokers that do not respond.
func (w *workload) close() {
	giveUp := time.AfterFunc(leaveTimeout, w.abandon)
	defer giveUp.Stop()
	var closing sync.WaitGroup
	for _, client := range w.clients {
		closing.Go(client.Close)
	}
	closing.Wait()
	w.abandon()
	w.loops.Wait()
}

package loops

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A worker finishes one partition's records in order. Under Pool other goroutines
// handle them, and the worker only waits for each in turn.
type worker struct {
	topicPartition
	consumer   *Consumer
	ctx        context.Context
	cancel     context.CancelFunc
	goroutines sync.WaitGroup

	mu sync.Mutex // guards the fields below
	// queue starts with the batch that is being handled.
	queue  []batch
	paused bool
	// changed is closed and replaced whenever the queue changes.
	changed chan struct{}
}

type batch struct {
	records []*kgo.Record
	// results says for each record whether the pool handled it. It is nil for other shapes.
	results []chan bool
}

func startWorker(c *Consumer, tp topicPartition) *worker {
	w := &worker{topicPartition: tp, consumer: c, changed: make(chan struct{})}
	w.ctx, w.cancel = context.WithCancel(c.testCtx)
	w.goroutines.Go(w.run)
	return w
}

func (w *worker) enqueue(ctx context.Context, records []*kgo.Record) {
	cfg := &w.consumer.cfg
	b := batch{records: records}
	switch cfg.Shape {
	case BoundedQueues:
		w.waitForFewerThan(ctx, cfg.QueueLength+1)
	case Pool:
		for _, r := range records {
			b.results = append(b.results, w.submit(r))
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.setQueue(append(w.queue, b))
	if cfg.Shape == Pausing && len(w.queue) > cfg.QueueLength {
		w.paused = true
		w.consumer.Client.PauseFetchPartitions(w.asMap())
	}
}

// submit has the pool handle a record as soon as it has room.
func (w *worker) submit(r *kgo.Record) chan bool {
	result := make(chan bool, 1)
	slots := w.consumer.workers.poolSlots
	w.goroutines.Go(func() {
		select {
		case slots <- struct{}{}:
			result <- w.consumer.handleUntilDone(w.ctx, r)
			<-slots
		case <-w.ctx.Done():
			result <- false
		}
	})
	return result
}

func (w *worker) run() {
	for w.waitFor(w.ctx, func(queued int) bool { return queued > 0 }) {
		w.mu.Lock()
		b := w.queue[0]
		w.mu.Unlock()
		if b.results == nil {
			w.consumer.handleInOrder(w.ctx, b.records)
		} else {
			w.consumer.finishInOrder(b.records, func(i int) bool { return <-b.results[i] })
		}
		w.dequeue()
	}
}

func (w *worker) dequeue() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.setQueue(w.queue[1:])
	if len(w.queue) == 0 {
		w.resume()
	}
}

func (w *worker) stop() {
	w.cancel()
	w.goroutines.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	// A pause outlasts a rebalance, so it would stall the partition if that came back.
	w.resume()
}

// resume needs mu to be held.
func (w *worker) resume() {
	if w.paused {
		w.paused = false
		w.consumer.Client.ResumeFetchPartitions(w.asMap())
	}
}

// setQueue needs mu to be held.
func (w *worker) setQueue(queue []batch) {
	w.queue = queue
	close(w.changed)
	w.changed = make(chan struct{})
}

func (w *worker) waitForFewerThan(ctx context.Context, batches int) {
	w.waitFor(ctx, func(queued int) bool { return queued < batches })
}

// waitFor returns true when the length of the queue satisfies ready, and false when ctx or the worker has ended.
func (w *worker) waitFor(ctx context.Context, ready func(queued int) bool) bool {
	for ctx.Err() == nil && w.ctx.Err() == nil {
		w.mu.Lock()
		queued := len(w.queue)
		changed := w.changed
		w.mu.Unlock()
		if ready(queued) {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
		case <-w.ctx.Done():
		}
	}
	return false
}

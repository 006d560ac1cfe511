package loops

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// poolSize is how many records a Pool handles at once.
const poolSize = 4

// workers has a goroutine for each partition that has had records since it was assigned.
type workers struct {
	consumer *Consumer
	// poolSlots holds a value for each record that a Pool is handling.
	poolSlots chan struct{}

	mu      sync.Mutex // guards running
	running map[topicPartition]*worker
}

func newWorkers(c *Consumer) *workers {
	return &workers{consumer: c, poolSlots: make(chan struct{}, poolSize), running: map[topicPartition]*worker{}}
}

func (ws *workers) dispatch(ctx context.Context, fetches kgo.Fetches) {
	for _, records := range byPartition(fetches) {
		ws.workerFor(partitionOf(records[0])).enqueue(ctx, records)
	}
}

func (ws *workers) workerFor(tp topicPartition) *worker {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.running[tp] == nil {
		ws.running[tp] = startWorker(ws.consumer, tp)
	}
	return ws.running[tp]
}

func (ws *workers) all() []*worker {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return slices.Collect(maps.Values(ws.running))
}

// busy reports whether any record is queued.
func (ws *workers) busy() bool {
	return slices.ContainsFunc(ws.all(), func(w *worker) bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return len(w.queue) > 0
	})
}

// drain waits until no record is queued, or ctx ends.
func (ws *workers) drain(ctx context.Context) {
	for _, w := range ws.all() {
		w.waitForFewerThan(ctx, 1)
	}
}

// stop drops the partitions' queued records, which their next owner will fetch.
func (ws *workers) stop(partitions map[string][]int32) {
	for _, w := range ws.all() {
		if slices.Contains(partitions[w.topic], w.partition) {
			ws.remove(w)
		}
	}
}

func (ws *workers) stopAll() {
	for _, w := range ws.all() {
		ws.remove(w)
	}
}

func (ws *workers) remove(w *worker) {
	w.stop()
	ws.mu.Lock()
	defer ws.mu.Unlock()
	delete(ws.running, w.topicPartition)
}

package main

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon"
)

const (
	// backlogPerWorker is a second's work at 100 ms a record. Raise it for quicker handlers.
	backlogPerWorker = 10
	// maxQueued is how many of a partition's records may wait behind others of their key.
	// They can all have the same key, which should then finish them within drainTimeout.
	maxQueued = 100

	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 10 * time.Second
	// cancelTimeout is how long a handler has to return once its context has ended.
	cancelTimeout = 5 * time.Second
)

// exit is a variable so that a test can see it called.
var exit = os.Exit

// A handler processes one record, and must return when ctx ends. An error is logged and the
// record is tried again, without end. To give a record up, set it aside and return nil.
type handler func(ctx context.Context, record *kgo.Record) error

type task struct {
	record *kgo.Record
	job    kmon.Job
}

// A partition takes records from its backlog in the order of their offsets. So once it has
// stopped taking them and has finished those in flight, a commit covers all that it has handled.
type partition struct {
	handle   handler
	workers  semaphore // shared by all partitions
	inFlight semaphore // counts the records that have left the backlog and are not finished
	queued   semaphore // counts those of them that are in queues
	backlog  chan task

	stopTaking context.CancelFunc
	cancel     context.CancelFunc // ends the handlers' context
	running    sync.WaitGroup

	mu     sync.Mutex        // guards queues
	queues map[string][]task // has each key with a record in flight, and the records behind that one
}

func startPartition(workers semaphore, handle handler) *partition {
	p := &partition{
		handle:   handle,
		workers:  workers,
		inFlight: make(semaphore, cap(workers)+maxQueued),
		queued:   make(semaphore, maxQueued),
		backlog:  make(chan task, cap(workers)*backlogPerWorker+maxPollRecords),
		queues:   map[string][]task{},
	}
	var handling, taking context.Context
	handling, p.cancel = context.WithCancel(context.Background())
	taking, p.stopTaking = context.WithCancel(handling)
	p.running.Go(func() { p.take(taking, handling) })
	return p
}

// isFull reports whether another poll might not fit in the backlog.
func (p *partition) isFull() bool { return len(p.backlog)+maxPollRecords > cap(p.backlog) }

func (p *partition) take(taking, handling context.Context) {
	for p.inFlight.acquire(taking) && p.queued.acquire(taking) {
		var t task
		select {
		case t = <-p.backlog:
		case <-taking.Done():
			return
		}
		// Even a record that will only be queued waits its turn, or busy keys could keep the workers for ever.
		if !p.workers.acquire(taking) {
			return
		}
		if p.queueBehindKey(t) {
			p.workers.release()
		} else {
			p.queued.release()
			p.running.Go(func() { p.workOnKey(handling, t) })
		}
	}
}

// workOnKey is given a worker, and keeps it until the key's queue is empty, except during a back-off.
func (p *partition) workOnKey(ctx context.Context, t task) {
	for more := true; more; t, more = p.nextOfKey(t) {
		for backoff := firstBackoff; !p.attempt(ctx, t); backoff = min(2*backoff, maxBackoff) {
			p.workers.release()
			if !sleep(ctx, backoff) || !p.workers.acquire(ctx) {
				return
			}
		}
		p.inFlight.release()
	}
	p.workers.release()
}

func (p *partition) attempt(ctx context.Context, t task) (finished bool) {
	if ctx.Err() != nil {
		return false
	}
	err := t.job.Do(func() error { return p.handle(ctx, t.record) })
	if err != nil {
		slog.Warn("a handler failed", "topic", t.record.Topic, "partition", t.record.Partition, "offset", t.record.Offset, "error", err)
	}
	return err == nil
}

// queueBehindKey returns false if the record can start now. One without a key always can.
func (p *partition) queueBehindKey(t task) (queued bool) {
	if t.record.Key == nil {
		return false
	}
	key := string(t.record.Key)
	p.mu.Lock()
	defer p.mu.Unlock()
	queue, busy := p.queues[key]
	if busy {
		queue = append(queue, t)
	}
	p.queues[key] = queue
	return busy
}

func (p *partition) nextOfKey(finished task) (next task, found bool) {
	if finished.record.Key == nil {
		return task{}, false
	}
	key := string(finished.record.Key)
	p.mu.Lock()
	defer p.mu.Unlock()
	queue := p.queues[key]
	if len(queue) == 0 {
		delete(p.queues, key)
		return task{}, false
	}
	p.queues[key] = queue[1:]
	p.queued.release()
	return queue[0], true
}

// stop gives the records in flight some time to finish, and then cancels them. It returns once no handler runs.
func stop(partitions []*partition, drain time.Duration) {
	for _, p := range partitions {
		p.stopTaking()
		defer p.cancel()
		deadline := time.AfterFunc(drain, p.cancel)
		defer deadline.Stop()
	}
	// Nothing else can keep such a handler from running beside the next owner's.
	hung := time.AfterFunc(drain+cancelTimeout, func() {
		slog.Error("exiting, because a handler has not returned although its context has ended")
		exit(1)
	})
	defer hung.Stop()
	for _, p := range partitions {
		p.running.Wait()
	}
}

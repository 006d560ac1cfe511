package loops

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/task"
	"example.com/kmon/internal/test/workload"
)

// shutdownTimeout is how long Stop waits for queued records that it must not drop.
const shutdownTimeout = 30 * time.Second

// A Consumer is a client and the loop that polls it.
type Consumer struct {
	Client *kgo.Client

	cfg Config
	// testCtx is for commits, which an application lets finish when it shuts down.
	testCtx context.Context
	loop    *workload.Loop
	session *kgo.GroupTransactSession // nil unless the shape is Transactional
	workers *workers                  // used only by the concurrent shapes
	// stoppedEarly is set if Stop left polled records unhandled, which no commit may then cover.
	stoppedEarly atomic.Bool
	// nextRotation belongs to the goroutine that polls.
	nextRotation time.Time
}

// Start builds a client and runs the loop on it. complete takes the options that the loop needs, and
// returns all of the client's. The loop stops and the client closes when the test ends, if not sooner.
func Start(t testing.TB, cfg Config, complete func(...kgo.Opt) []kgo.Opt) *Consumer {
	t.Helper()
	c := &Consumer{cfg: cfg, testCtx: t.Context(), nextRotation: time.Now().Add(cfg.CommitEvery)}
	c.workers = newWorkers(c)
	if err := c.connect(complete(c.options()...)); err != nil {
		t.Fatalf("starting a %v: %v", cfg.Style, err)
	}
	t.Cleanup(c.Client.CloseAllowingRebalance)
	c.loop = workload.Repeat(t, time.Millisecond, func(ctx context.Context, _ *workload.Loop) { c.step(ctx) })
	t.Cleanup(c.Stop)
	return c
}

// Stop ends the loop and its goroutines, and leaves the client open.
func (c *Consumer) Stop() {
	c.loop.Stop()
	if c.cfg.Commits == Autocommit {
		// Queued records may be committed already, so nobody else would handle them.
		ctx, cancel := context.WithTimeout(c.testCtx, shutdownTimeout)
		defer cancel()
		c.workers.drain(ctx)
	}
	if c.workers.busy() {
		c.stoppedEarly.Store(true)
	}
	c.workers.stopAll()
}

func (c *Consumer) connect(opts []kgo.Opt) (err error) {
	if c.cfg.Shape != Transactional {
		c.Client, err = kgo.NewClient(opts...)
		return err
	}
	c.session, err = kgo.NewGroupTransactSession(opts...)
	if err == nil {
		c.Client = c.session.Client()
	}
	return err
}

func (c *Consumer) step(ctx context.Context) {
	fetches := c.poll(ctx)
	if c.cfg.AfterPoll != nil {
		c.cfg.AfterPoll(ctx, fetches.Records())
	}
	succeeded := true
	switch c.cfg.Shape {
	case Inline:
		finished := c.handleInOrder(ctx, fetches.Records())
		c.stoppedEarly.Store(finished < fetches.NumRecords())
	case Seeking:
		succeeded = c.handleOrSeek(ctx, fetches)
	case Transactional:
		succeeded = c.transact(ctx, fetches.Records())
	default:
		c.workers.dispatch(ctx, fetches)
	}
	c.rotateIfDue(ctx)
	c.Client.AllowRebalance()

	onlyErrors := fetches.Empty() && fetches.Err() != nil
	if !succeeded || onlyErrors {
		task.Sleep(ctx, c.cfg.RetryAfter)
	}
}

func (c *Consumer) poll(ctx context.Context) kgo.Fetches {
	var limit int
	if c.cfg.BeforePoll != nil {
		limit = c.cfg.BeforePoll()
	}
	if c.cfg.Commits == AtRotation {
		// A file is closed on time even if no record comes.
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, c.nextRotation)
		defer cancel()
	}
	return c.Client.PollRecords(ctx, limit)
}

func (c *Consumer) log(err error) {
	if err != nil && c.cfg.Log != nil {
		c.cfg.Log(err)
	}
}

type topicPartition struct {
	topic     string
	partition int32
}

func partitionOf(r *kgo.Record) topicPartition { return topicPartition{r.Topic, r.Partition} }

func (tp topicPartition) asMap() map[string][]int32 {
	return map[string][]int32{tp.topic: {tp.partition}}
}

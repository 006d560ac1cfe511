package loops

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/task"
)

// handleUntilDone returns false if ctx ended first.
func (c *Consumer) handleUntilDone(ctx context.Context, r *kgo.Record) bool {
	for ctx.Err() == nil {
		if c.cfg.Handle(ctx, r) == nil {
			return true
		}
		task.Sleep(ctx, c.cfg.RetryAfter)
	}
	return false
}

// handleInOrder returns how many records were finished, which is all of them unless ctx ended.
func (c *Consumer) handleInOrder(ctx context.Context, records []*kgo.Record) int {
	return c.finishInOrder(records, func(i int) bool { return c.handleUntilDone(ctx, records[i]) })
}

// finishInOrder calls finish for each record until one call returns false, and
// saves the progress. It returns how many records were finished.
func (c *Consumer) finishInOrder(records []*kgo.Record, finish func(i int) bool) int {
	var finished, saved int
	for finished < len(records) && finish(finished) {
		finished++
		if c.cfg.Commits == Marks {
			c.save(records[saved:finished])
			saved = finished
		}
	}
	c.save(records[saved:finished])
	return finished
}

// handleOrSeek reports whether every record succeeded.
func (c *Consumer) handleOrSeek(ctx context.Context, fetches kgo.Fetches) bool {
	failed := map[string]map[int32]kgo.EpochOffset{}
	for _, records := range byPartition(fetches) {
		finished := c.finishInOrder(records, func(i int) bool { return c.cfg.Handle(ctx, records[i]) == nil })
		if finished == len(records) {
			continue
		}
		r := records[finished]
		if failed[r.Topic] == nil {
			failed[r.Topic] = map[int32]kgo.EpochOffset{}
		}
		failed[r.Topic][r.Partition] = kgo.EpochOffset{Epoch: r.LeaderEpoch, Offset: r.Offset}
	}
	c.Client.SetOffsets(failed)
	return len(failed) == 0
}

// transact returns false if the records will come again. After an abort the session seeks back by itself.
func (c *Consumer) transact(ctx context.Context, records []*kgo.Record) bool {
	if len(records) == 0 {
		return true
	}
	// Polling on without a transaction would drop these records.
	for err := c.session.Begin(); err != nil; err = c.session.Begin() {
		c.log(err)
		if !task.Sleep(ctx, c.cfg.RetryAfter) {
			return false
		}
	}
	end := kgo.TryCommit
	for _, r := range records {
		if c.cfg.Handle(ctx, r) != nil {
			end = kgo.TryAbort
			break
		}
		c.session.Produce(c.testCtx, &kgo.Record{Topic: c.cfg.Output, Value: r.Value}, nil)
	}
	committed, err := c.session.End(c.testCtx, end)
	c.log(err)
	if committed {
		c.save(records)
	}
	return committed
}

// byPartition returns one batch for each partition that has records. A poll can name a partition twice.
func byPartition(fetches kgo.Fetches) [][]*kgo.Record {
	var batches [][]*kgo.Record
	index := map[topicPartition]int{}
	for r := range fetches.RecordsAll() {
		i, ok := index[partitionOf(r)]
		if !ok {
			i = len(batches)
			index[partitionOf(r)] = i
			batches = append(batches, nil)
		}
		batches[i] = append(batches[i], r)
	}
	return batches
}

package loops

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// options returns what the client needs for the loop's way of saving its progress.
func (c *Consumer) options() []kgo.Opt {
	if c.cfg.Direct {
		return nil
	}
	var opts []kgo.Opt
	switch c.cfg.Commits {
	case InTransaction:
		return []kgo.Opt{kgo.TransactionalID(c.cfg.TransactionalID)}
	case Marks:
		opts = append(opts, kgo.AutoCommitMarks())
	case Manual, AtRotation:
		opts = append(opts, kgo.DisableAutoCommit())
	case Elsewhere:
		opts = append(opts, kgo.DisableAutoCommit(), kgo.AdjustFetchOffsetsFn(c.cfg.Store.adjust))
	}
	autocommits := c.cfg.Commits == Autocommit || c.cfg.Commits == Marks
	if autocommits && c.cfg.CommitEvery > 0 {
		opts = append(opts, kgo.AutoCommitInterval(c.cfg.CommitEvery))
	}
	// franz-go's own revoke callback is all that such a loop needs.
	simple := c.cfg.Shape == Inline && autocommits && c.cfg.BeforeRevoke == nil
	if simple {
		return opts
	}
	return append(opts, kgo.BlockRebalanceOnPoll(), kgo.OnPartitionsRevoked(c.onRevoked), kgo.OnPartitionsLost(c.onLost))
}

// save notes that the records are finished, as are all before them in their partitions.
func (c *Consumer) save(records []*kgo.Record) {
	if len(records) == 0 {
		return
	}
	if c.cfg.Done != nil {
		c.cfg.Done(records)
	}
	switch {
	case c.cfg.Commits == Marks:
		c.Client.MarkCommitRecords(slices.Clone(records)...) // It sorts its argument.
	case c.cfg.Commits == Manual:
		c.log(c.Client.CommitRecords(c.testCtx, records...))
	case c.cfg.Commits == Elsewhere && !c.cfg.Direct:
		c.cfg.Store.save(records)
	}
}

func (c *Consumer) rotateIfDue(ctx context.Context) {
	due := c.cfg.Commits == AtRotation && !time.Now().Before(c.nextRotation)
	if due && ctx.Err() == nil {
		c.log(c.Client.CommitUncommittedOffsets(c.testCtx))
		c.nextRotation = time.Now().Add(c.cfg.CommitEvery)
	}
}

func (c *Consumer) onRevoked(ctx context.Context, cl *kgo.Client, revoked map[string][]int32) {
	if c.cfg.BeforeRevoke != nil {
		c.cfg.BeforeRevoke(ctx, cl)
	}
	if c.cfg.Commits == Autocommit {
		// The commit covers all that was polled, so all of it must be handled first.
		c.workers.drain(ctx)
	}
	c.workers.stop(revoked)
	switch c.cfg.Commits {
	case Marks:
		c.log(cl.CommitMarkedOffsets(ctx))
	case Autocommit, AtRotation:
		if !c.stoppedEarly.Load() {
			c.log(cl.CommitUncommittedOffsets(ctx))
		}
	}
}

func (c *Consumer) onLost(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
	c.workers.stop(lost)
}

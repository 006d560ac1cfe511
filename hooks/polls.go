package hooks

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/hooks/internal/fetcher"
	"example.com/kmon/internal/task"
)

// This file tells the fetcher what it needs to count the records that polls return.

// pollStarted returns how many records are buffered. It reads no clock, since an application may poll once per record.
func (c *client) pollStarted(ctx context.Context) (buffered int64) {
	defer task.Recover("following a poll")
	limit := c.pollLimit.read()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.fetcher.PollStarted(fetcher.Poll{
		Context:         ctx,
		Limit:           limit,
		BehindRebalance: c.settings.BlockRebalance && c.revokeDue(),
	})
}

// revokeDue needs the lock.
func (c *client) revokeDue() bool { return c.member != nil && c.member.MayRevoke() }

// answerDecoded is not inlined, or every batch would have a larger stack frame to set up.
//
//go:noinline
func (c *client) answerDecoded(broker int32) {
	defer task.Recover("following a fetch")
	defer c.fetcher.Entering(broker)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fetcher.AnswerDecoded(broker, c.revokeDue())
}

// reportPolled brings the count of consumed records up to date.
func (c *client) reportPolled() {
	if c.running.Load() {
		c.update(func(time.Time) { c.fetcher.ReportPolled() })
	}
}

// reportIfDetached keeps the count going for a client that no collection asks any more. It needs the lock.
func (c *client) reportIfDetached() {
	if c.detached.Load() {
		c.fetcher.ReportPolled()
	}
}

// A shareHook stands in for OnFetchBatchRead, which franz-go does not call in a share group.
// It is a type of its own so that other consumers do not pay for a call per record.
type shareHook struct{ binding *binding }

var _ kgo.HookFetchRecordBuffered = shareHook{}

func (h shareHook) OnFetchRecordBuffered(r *kgo.Record) {
	c := h.binding.client.Load()
	if c == nil || !c.fetcher.AwaitsShareRecord() {
		return
	}
	var broker int32
	var isFirst bool
	c.update(func(time.Time) { broker, isFirst = c.fetcher.ShareRecordDecoded(r.Topic, r.Partition) })
	if isFirst {
		c.fetcher.Entering(broker)
	}
}

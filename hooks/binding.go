package hooks

import (
	"cmp"
	"context"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/kmon/hooks/internal/network"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/options"
	"example.com/kmon/internal/task"
	"example.com/kmon/internal/text"
	"example.com/kmon/internal/wire"
)

// A binding ties the options from one Wrap to the client built from them. It
// is what franz-go calls, and it only passes the calls on.
type binding struct {
	tracker    *Tracker
	name       string
	unobserved string   // the cause of there being no observer, or empty if there is one
	callbacks  []string // the names of the group's callbacks, as Wrap was given them

	hasShareHook bool

	userDial    options.DialFunc
	minVersions *kversion.Versions // set only under TLS; see refusePlain

	client atomic.Pointer[client] // nil if the Tracker closed first
}

var (
	_ kgo.HookNewClient               = (*binding)(nil)
	_ kgo.HookClientClosed            = (*binding)(nil)
	_ kgo.HookBrokerConnect           = (*binding)(nil)
	_ kgo.HookBrokerE2E               = (*binding)(nil)
	_ kgo.HookBrokerThrottle          = (*binding)(nil)
	_ kgo.HookGroupManageError        = (*binding)(nil)
	_ kgo.HookProduceRecordUnbuffered = (*binding)(nil)
	_ kgo.HookFetchBatchRead          = (*binding)(nil)
	_ kgo.HookPollStart               = (*binding)(nil)
)

func (b *binding) OnNewClient(cl *kgo.Client) {
	defer task.Recover("starting to watch a client")
	settings := options.ReadNew(cl)
	unobserved := b.unobserved
	if unobserved == "" && b.dialerReplaced(settings) {
		unobserved = causes.DialerReplaced
		if b.minVersions != nil {
			b.refusePlain()
		}
	}

	if first := b.client.Load(); first != nil && !first.detachIfCancelled() {
		// Hooks do not say which client calls them, so the two cannot be told apart.
		first.update(func(now time.Time) { first.network.Gaps.LoseAll(causes.SharedOptions, now) })
		return
	}
	name := text.Clean(cmp.Or(b.name, settings.ClientID, "kgo"))
	b.client.Store(b.tracker.add(name, func(name string) *client {
		c := newClient(b.tracker, name, cl, settings, unobserved, b.hasShareHook)
		c.listCallers(b.callbacks)
		return c
	}))
}

func (b *binding) OnClientClosed(cl *kgo.Client) {
	if c := b.client.Load(); c != nil && c.kgo == cl {
		c.detach()
		c.reportPolled() // it may have been detached long before
		if tracker := c.jobs.Load(); tracker != nil {
			tracker.ClientClosed()
		}
	}
}

func (b *binding) OnBrokerConnect(meta kgo.BrokerMetadata, took time.Duration, conn net.Conn, err error) {
	if c := b.client.Load(); c != nil {
		c.running.Store(true)
		wire.Identify(conn, meta.NodeID)
		c.connectEnded(network.Attempt{Broker: meta, Took: took, Dialed: conn != nil, Err: err})
	}
}

func (b *binding) OnBrokerE2E(meta kgo.BrokerMetadata, key int16, e2e kgo.BrokerE2E) {
	c := b.client.Load()
	if c == nil {
		return
	}
	if err := e2e.Err(); err != nil {
		c.requestFailed(meta.NodeID, kmsg.Key(key), err, e2e.DurationE2E())
	} else {
		c.requestAnswered(meta.NodeID, kmsg.Key(key), &e2e)
	}
}

func (b *binding) OnBrokerThrottle(meta kgo.BrokerMetadata, pause time.Duration, _ bool) {
	if c := b.client.Load(); c != nil {
		c.throttled(meta.NodeID, pause)
	}
}

func (b *binding) OnGroupManageError(err error) {
	if c := b.client.Load(); c != nil {
		c.sessionFailed(err)
	}
}

// OnProduceRecordUnbuffered runs just before each promise. It is the only work
// done per record, so a success must cost no more than an atomic add.
func (b *binding) OnProduceRecordUnbuffered(r *kgo.Record, err error) {
	c := b.client.Load()
	if c == nil {
		return
	}
	c.producer.PromiseBegan(r.Timestamp.UnixNano(), r.Offset)
	if err != nil {
		c.promiseFailed(r, err)
	}
}

// OnFetchBatchRead runs for each batch that passes its CRC, and as a rule only counts it.
func (b *binding) OnFetchBatchRead(meta kgo.BrokerMetadata, topic string, partition int32, batch kgo.FetchBatchMetrics) {
	c := b.client.Load()
	if c == nil {
		return
	}
	if batch.NumRecords == 0 && batch.CompressionType != 0 {
		c.batchRead(topic, partition, false)
		return
	}
	if batch.NumRecords > 0 && c.fetcher.WatchesDecodes() {
		c.batchRead(topic, partition, true)
	}
	if c.fetcher.BatchRead(meta.NodeID) {
		c.answerDecoded(meta.NodeID)
	}
}

// OnPollStart as a rule allocates nothing, since an application may poll once per record.
func (b *binding) OnPollStart(ctx context.Context) {
	c := b.client.Load()
	if c == nil {
		return
	}
	buffered := c.pollStarted(ctx)
	c.progress.PollStarted(buffered > 0)
	c.callers.PollStarted()
	if c.progress.TakePollSample() {
		c.samplePoll()
	}
	if tracker := c.jobs.Load(); tracker != nil {
		tracker.PollStarted()
	}
}

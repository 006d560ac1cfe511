//go:build synctests

package kmon_test

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/test/workload"
)

// poison is the value of the record that a faulty handler cannot get past.
const poison = "poison"

// An upstream is the producer of an incident. Nothing monitors it.
type upstream struct {
	*incident
	client *kgo.Client
	random *rand.Rand
	// extra asks for a send to the target partition now, and says whether it includes the poison.
	extra chan bool
	// sendsLeft counts down the regular sends once it is no longer negative.
	sendsLeft atomic.Int64

	// These describe the open transaction, and belong to the upstream's goroutine.
	uncommitted []*kgo.Record
	commitDue   <-chan time.Time // nil if none is open
}

func (in *incident) startUpstream() *upstream {
	u := &upstream{incident: in, random: rand.New(rand.NewPCG(in.rand.Uint64(), 0)), extra: make(chan bool)}
	u.sendsLeft.Store(-1)
	opts := append(in.ClientOptions(), workload.Manual(), kgo.ProducerLinger(0), kgo.DisableClientMetrics())
	if in.transactions > 0 {
		opts = append(opts, kgo.TransactionalID("upstream"), kgo.TransactionTimeout(2*longestTransaction))
	}
	var err error
	u.client, err = kgo.NewClient(opts...)
	require.NoError(in.t, err)
	ticks := time.Tick(in.pace)
	workload.Repeat(in.t, 0, func(ctx context.Context, _ *workload.Loop) {
		select {
		case <-ctx.Done():
		case <-ticks:
			u.sendRegularly(ctx)
		case poisoned := <-u.extra:
			u.sendExtra(ctx, poisoned)
		case <-u.commitDue:
			u.commit(ctx)
		}
	})
	// This runs before the loop is stopped, since only closing ends a send that a broker may have received.
	in.t.Cleanup(u.client.Close)
	return u
}

func (u *upstream) sendRegularly(ctx context.Context) {
	if u.sendsLeft.Load() == 0 {
		return
	}
	u.sendsLeft.Add(-1)
	var records []*kgo.Record
	for partition := range u.partitions {
		busy := !u.onlyTarget && u.random.IntN(2) == 0
		if busy || partition == u.target {
			records = append(records, u.batchFor(partition)...)
		}
	}
	u.send(ctx, records)
}

func (u *upstream) sendExtra(ctx context.Context, poisoned bool) {
	records := u.batchFor(u.target)
	if poisoned {
		pick(u.random, records...).Value = []byte(poison)
	}
	u.send(ctx, records)
}

func (u *upstream) batchFor(partition int32) []*kgo.Record {
	records := make([]*kgo.Record, 1+u.random.IntN(3))
	for i := range records {
		records[i] = workload.Record(orders, partition)
	}
	return records
}

func (u *upstream) send(ctx context.Context, records []*kgo.Record) {
	if u.transactions > 0 && u.commitDue == nil {
		u.logError(u.client.BeginTransaction())
		u.commitDue = time.After(u.transactions)
	}
	for _, r := range records {
		u.ledger.add(r)
	}
	if err := u.client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		u.logError(err)
		return
	}
	u.ledger.acknowledged(records)
	if u.transactions > 0 && u.isolated {
		u.uncommitted = append(u.uncommitted, records...)
	} else {
		u.ledger.readable(records)
	}
}

func (u *upstream) commit(ctx context.Context) {
	err := u.client.EndTransaction(ctx, kgo.TryCommit)
	u.logError(err)
	if err == nil {
		u.ledger.readable(u.uncommitted)
	}
	u.uncommitted = nil
	u.commitDue = nil
}

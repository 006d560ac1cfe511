package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/assign"
	"example.com/kmon/assign/level"
	"example.com/kmon/internal/task"
	"example.com/kmon/internal/test/workload"
)

const (
	chaosRecordBytes = 100
	// Batches and fetches are small, so that a backlog takes many of them.
	chaosFetchBytes = 2048
	chaosPollLimit  = 20
)

func (x *chaos) producerOpts(name string, opts ...kgo.Opt) []kgo.Opt {
	return x.c.clientOpts(slices.Concat(quickRetries(), opts, []kgo.Opt{
		kgo.ClientID(name), workload.Manual(), kgo.ProducerBatchMaxBytes(chaosFetchBytes), kgo.ProducerBatchCompression(kgo.NoCompression()),
	})...)
}

func (x *chaos) records(each int, partitions []topicPartition) (records []*kgo.Record) {
	for _, p := range partitions {
		for range each {
			records = append(records, x.tracker.newRecord(p))
		}
	}
	return records
}

func (x *chaos) send(each int, partitions []topicPartition) {
	results := x.producer.ProduceSync(x.c.t.Context(), x.records(each, partitions)...)
	x.tracker.noteResults("producer", results, durable)
}

// transact commits most transactions and aborts the others. After any error it
// starts over with a new client, as a restarted service would.
func (x *chaos) transact(ctx context.Context, rng *rand.Rand) {
	id := kgo.TransactionalID(x.c.uniqueName())
	for ctx.Err() == nil {
		client, err := x.monitor.NewClient(x.producerOpts("transactor", id)...)
		if err != nil {
			x.c.t.Error(err)
			return
		}
		for ctx.Err() == nil && err == nil {
			err = x.transactOnce(client, rng.IntN(4) > 0)
			task.Sleep(ctx, loadInterval)
		}
		client.Close()
		if err != nil {
			x.c.t.Log("the transactor starts over:", err)
		}
	}
}

func (x *chaos) transactOnce(client *kgo.Client, commit bool) error {
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	ctx := x.c.t.Context()
	results := client.ProduceSync(ctx, x.records(1, x.c.partitionsOf(x.transactional))...)
	if results.FirstErr() != nil {
		commit = false
	}
	err := client.EndTransaction(ctx, kgo.TransactionEndTry(commit))
	switch {
	case !commit:
		x.tracker.noteResults("transactor", results, aborted)
	case err == nil:
		x.tracker.noteResults("transactor", results, durable)
	default:
		x.tracker.noteResults("transactor", results, inDoubt)
	}
	return err
}

// A chaosGroup reads both topics under one balancer.
type chaosGroup struct {
	*consumerGroup
	balancer string
	members  map[string]*chaosMember
}

type chaosMember struct {
	leveler *level.Balancer // nil under Fair
	kill    func()          // ends the member without a commit or a LeaveGroup
	leave   func()
}

// addMember takes the lowest free name, as a StatefulSet does.
func (x *chaos) addMember(g *chaosGroup) {
	t := x.c.t
	m := new(chaosMember)
	name := g.balancer + "-0"
	for i := 1; g.members[name] != nil; i++ {
		name = fmt.Sprint(g.balancer, "-", i)
	}
	balancer := assign.Fair()
	if g == x.leveling {
		var err error
		m.leveler, err = level.New()
		require.NoError(t, err)
		balancer = m.leveler
	}
	clientCtx, cancelClient := context.WithCancel(context.Background())
	client, err := x.monitor.NewClient(g.memberOpts(name, append(quickRetries(),
		kgo.WithContext(clientCtx), kgo.Balancers(balancer), kgo.BlockRebalanceOnPoll(), kgo.AutoCommitMarks(), kgo.SessionTimeout(6*time.Second),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxPartitionBytes(chaosFetchBytes),
	)...)...)
	require.NoError(t, err)

	working, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	if m.leveler != nil {
		running.Go(func() { assert.NoError(t, m.leveler.Run(working, client)) })
	}
	running.Go(func() {
		for working.Err() == nil {
			fetches := client.PollRecords(working, chaosPollLimit)
			x.tracker.notePolled(g.name, fetches)
			if m.leveler != nil && !x.draining.Load() {
				task.Sleep(working, time.Duration(fetches.NumRecords())*10*time.Millisecond)
			}
			client.MarkCommitRecords(fetches.Records()...)
			client.AllowRebalance()
		}
	})
	end := func(beforeClosing func()) {
		stop()
		running.Wait()
		beforeClosing()
		client.CloseAllowingRebalance()
		cancelClient()
		x.formerRebalances += m.rebalances()
		delete(g.members, name)
	}
	m.kill = func() { end(cancelClient) }
	m.leave = func() { end(func() {}) }
	g.members[name] = m
}

func (m *chaosMember) rebalances() int {
	if m.leveler == nil {
		return 0
	}
	return m.leveler.Status().Rebalances
}

// levelingRebalances counts those of present and of former members.
func (x *chaos) levelingRebalances() int {
	n := x.formerRebalances
	for _, m := range x.leveling.members {
		n += m.rebalances()
	}
	return n
}

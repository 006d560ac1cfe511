//go:build synctests

package kmon_test

import (
	"context"
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A transparencyMode is a way of consuming in a group. Each sets only some
// callbacks, because franz-go acts on which of them are nil.
type transparencyMode struct {
	name    string
	options func(transcriptHook) []kgo.Opt
	// handle is given each poll's records.
	handle        func(*kgo.Client, []*kgo.Record)
	transactional bool

	commits  [2]int64 // once the first member has left, and the second
	evidence string   // in the transcript, if the mode took effect
}

type transparencyMember struct{ work, allowRebalance, leave func() }

func (h transcriptHook) partitions(what string) func(context.Context, *kgo.Client, map[string][]int32) {
	return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
		h.called(fmt.Sprint(what, " ", partitions))
	}
}

func (h transcriptHook) commitCallback() kgo.Opt {
	return kgo.AutoCommitCallback(func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, _ *kmsg.OffsetCommitResponse, err error) {
		h.called(fmt.Sprint("committed ", err))
	})
}

func transparencyAutocommit() transparencyMode {
	return transparencyMode{
		name: "default autocommit", commits: [2]int64{8, 16}, evidence: "first leaves: request OffsetCommit",
		options: func(h transcriptHook) []kgo.Opt {
			return []kgo.Opt{kgo.OnPartitionsAssigned(h.partitions("assigned")), h.commitCallback()}
		},
	}
}

func transparencyBlocking() transparencyMode {
	return transparencyMode{
		name: "BlockRebalanceOnPoll", commits: [2]int64{12, 16}, evidence: "rebalance allowed: callback first revoked",
		options: func(h transcriptHook) []kgo.Opt {
			return []kgo.Opt{
				kgo.BlockRebalanceOnPoll(), kgo.DisableAutoCommit(), kgo.OnPartitionsRevoked(h.partitions("revoked")),
				kgo.OnPartitionsCallbackBlocked(func(context.Context, *kgo.Client) { h.called("blocked") }),
			}
		},
		handle: func(cl *kgo.Client, records []*kgo.Record) {
			if err := cl.CommitRecords(context.Background(), records...); err != nil {
				panic(err)
			}
		},
	}
}

func transparencyModes() []transparencyMode {
	return []transparencyMode{
		transparencyAutocommit(),
		transparencyBlocking(),
		{
			name: "marks", commits: [2]int64{10, 14}, evidence: "first leaves: request OffsetCommit",
			options: func(h transcriptHook) []kgo.Opt {
				return []kgo.Opt{kgo.AutoCommitMarks(), kgo.OnPartitionsLost(h.partitions("lost")), h.commitCallback()}
			},
			handle: func(cl *kgo.Client, records []*kgo.Record) { cl.MarkCommitRecords(records[:len(records)-2]...) },
		},
		{
			name: "GroupTransactSession", transactional: true, commits: [2]int64{12, 16}, evidence: "request TxnOffsetCommit",
			options: func(h transcriptHook) []kgo.Opt {
				return []kgo.Opt{
					kgo.TransactionalID(h.client), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.OnPartitionsRevoked(h.partitions("revoked")),
				}
			},
		},
		{
			name: "ServerSideBalancer", commits: [2]int64{8, 16}, evidence: "request ConsumerGroupHeartbeat",
			options: func(h transcriptHook) []kgo.Opt {
				return []kgo.Opt{kgo.ServerSideBalancer(), kgo.OnPartitionsAssigned(h.partitions("assigned")), h.commitCallback()}
			},
		},
	}
}

// with returns the mode with an option that an intrusive monitor might add.
func (m transparencyMode) with(opt kgo.Opt) transparencyMode {
	own := m.options
	m.options = func(h transcriptHook) []kgo.Opt { return append(own(h), opt) }
	return m
}

func (m transparencyMode) join(r *transparencyRun, name string) transparencyMember {
	opts := slices.Concat([]kgo.Opt{kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders")}, m.options(transcriptHook{r.transcript, name}))
	if m.transactional {
		return r.joinInTransactions(name, opts)
	}
	cl := r.newClient(name, opts...)
	return transparencyMember{
		work: func() {
			if records := r.poll(name, cl.PollFetches); m.handle != nil && len(records) > 0 {
				m.handle(cl, records)
			}
		},
		allowRebalance: cl.AllowRebalance,
		leave:          func() { transparencyLeave(cl) },
	}
}

func (r *transparencyRun) joinInTransactions(name string, own []kgo.Opt) transparencyMember {
	opts := r.options(name, own...)
	if r.watched {
		var err error
		opts, err = r.kit.Monitor.Wrap(opts...)
		require.NoError(r.t, err)
	}
	session, err := kgo.NewGroupTransactSession(opts...)
	require.NoError(r.t, err)
	r.t.Cleanup(session.Close)

	return transparencyMember{
		work: func() {
			require.NoError(r.t, session.Begin())
			if len(r.poll(name, session.PollFetches)) > 0 {
				transparencySteadyMetadata(session.Client())
				r.produce(session.Client(), "invoices")
			}
			committed, err := session.End(r.t.Context(), kgo.TryCommit)
			require.NoError(r.t, err)
			r.note(fmt.Sprintf("transaction of %s committed: %t", name, committed))
		},
		allowRebalance: func() {},
		leave:          func() { transparencyLeave(session.Client()) },
	}
}

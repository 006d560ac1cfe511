//go:build synctests

package lag_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/lag"
)

// joinBilling adds a member that commits only when it is told to.
func (f *fixture) joinBilling(isolation kgo.IsolationLevel) *kgo.Client {
	return f.client(kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit(), kgo.FetchIsolationLevel(isolation))
}

// readTo has a member poll up to an offset and commit that, and takes a sample.
func (f *fixture) readTo(member *kgo.Client, offset int64) {
	for member.UncommittedOffsets()["orders"][0].Offset < offset {
		require.NoError(f.t, member.PollRecords(f.t.Context(), 1).Err())
	}
	require.NoError(f.t, member.CommitUncommittedOffsets(f.t.Context()))
	require.NoError(f.t, f.Sample(f.t.Context()))
	require.Equal(f.t, &offset, f.billing().Committed)
}

func TestAMemberThatReadsUncommittedIsNotBlockedByATransaction(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, f *fixture) {
		f.produce(0, 10)
		member := f.joinBilling(kgo.ReadUncommitted())
		f.startWatcher()
		f.readTo(member, 10)

		first := f.OpenTransaction("orders", 0)
		f.readTo(member, 11)
		require.Equal(t, new(int64(11)), f.billing().End, "the commit is past the open transaction's record")
		first.Undo()
		f.produce(0, 8)
		f.readTo(member, 20)

		f.OpenTransaction("orders", 0)
		f.produce(0, 4)
		time.Sleep(6 * time.Minute)
		f.requireBilling(lag.Stalled, "not_committing", 5)

		member.Close()
		f.joinBilling(kgo.ReadCommitted())
		time.Sleep(time.Minute)
		f.requireBilling(lag.Stalled, "blocked_by_transaction", 0)
	})
}

func TestAnInheritedCommitSaysNothingOfTheIsolationLevel(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, f *fixture) {
		first := f.OpenTransaction("orders", 0)
		f.produce(0, 9)
		f.commit("billing", 0)
		f.startWatcher()
		f.commit("billing", 5)
		member := f.joinBilling(kgo.ReadCommitted())
		time.Sleep(time.Minute)
		require.Len(t, f.group("billing").Members, 1)
		f.requireBilling(lag.OK, "", 5)

		first.Undo()
		f.produce(0, 9)
		f.readTo(member, 20)
		f.OpenTransaction("orders", 0)
		time.Sleep(6 * time.Minute)
		f.requireBilling(lag.Stalled, "blocked_by_transaction", 0)
	})
}

package integration

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/test/workload"
)

func TestAnAcknowledgementAfterItsLockExpiredIsOneErrorAndNoFinding(t *testing.T) {
	c := newCluster(t)
	topic := c.newTopic(1)
	member := []kgo.Opt{kgo.ShareGroup(c.newShareGroup()), kgo.ConsumeTopics(topic)}
	producer := c.newClient(workload.Manual())
	workload.Send(t, producer, topic, 0, 1)

	var results atomic.Pointer[kgo.ShareAckResults]
	keep := kgo.ShareAckCallback(func(_ *kgo.Client, r kgo.ShareAckResults) { results.Store(&r) })
	w := c.newFindingRecorder()
	slow := w.newClient(append(member, kgo.ClientID("slow"), keep)...)
	held := awaitFirstRecord(t, slow)
	// With a record in its buffer the member stops fetching, and so cannot acquire the first again.
	workload.Send(t, producer, topic, 0, 1)
	eventually(t, "the second record is buffered", func(t *assert.CollectT) {
		require.Positive(t, slow.BufferedFetchRecords())
	})
	awaitFirstRecord(t, c.newClient(member...))

	held.Ack(kgo.AckAccept)
	require.NoError(t, slow.FlushAcks(t.Context()))
	require.NotNil(t, results.Load())
	require.ErrorIs(t, (*results.Load())[0].Err, kerr.InvalidRecordState)
	assert.Equal(t, 1.0, w.requestErrors(t, "slow")["ShareAcknowledge INVALID_RECORD_STATE"])
	assert.Nil(t, w.facts(t, "slow").Member.CommitFailure)
	w.assertNoGaps()
}

// awaitFirstRecord polls until it is handed offset 0.
func awaitFirstRecord(t *testing.T, member *kgo.Client) (first *kgo.Record) {
	eventually(t, "the first record is delivered", func(t *assert.CollectT) {
		ctx, cancel := attemptContext()
		defer cancel()
		records := member.PollFetches(ctx).Records()
		i := slices.IndexFunc(records, func(r *kgo.Record) bool { return r.Offset == 0 })
		require.GreaterOrEqual(t, i, 0)
		first = records[i]
	})
	return first
}

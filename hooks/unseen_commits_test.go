//go:build synctests

package hooks_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

func withoutObserver(t *testing.T, test func(*testing.T, fixture)) {
	virtual(t, test, kmontest.WithMonitorOptions(kmon.WithHooksOnly(), kmon.WithMaxPollInterval(time.Minute)))
}

// backlogConsumer returns a member that has polled some of partition 0's records, and leaves the rest waiting.
func (r fixture) backlogConsumer(opts ...kgo.Opt) (*kgo.Client, []*kgo.Record) {
	workload.Send(r.t, r.producer(), topic, 0, 100)
	cl := r.NewClient(append(opts, kgo.ClientID("a"), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic))...)
	records := cl.PollRecords(r.t.Context(), 50).Records()
	require.Len(r.t, records, 50)
	require.Positive(r.t, cl.BufferedFetchRecords())
	return cl, records
}

func TestCommitsShowWorkWithoutTheObserver(t *testing.T) {
	for name, way := range map[string]struct {
		option kgo.Opt
		finish func(context.Context, *kgo.Client, *kgo.Record) error
	}{
		"commits": {kgo.DisableAutoCommit(), func(ctx context.Context, cl *kgo.Client, record *kgo.Record) error {
			return cl.CommitRecords(ctx, record)
		}},
		"marks that are committed at once": {kgo.AutoCommitMarks(), func(ctx context.Context, cl *kgo.Client, record *kgo.Record) error {
			cl.MarkCommitRecords(record)
			return cl.CommitMarkedOffsets(ctx)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			withoutObserver(t, func(t *testing.T, r fixture) {
				cl, records := r.backlogConsumer(way.option)
				// Each record takes most of the limit, so even the first commit has to count.
				for _, record := range records[:6] {
					r.RequireQuiet(45500 * time.Millisecond)
					require.NoError(t, way.finish(t.Context(), cl, record))
				}
				assert.True(t, r.Monitor.Report().Live)

				r.RequireQuiet(55 * time.Second)
				time.Sleep(10 * time.Second)
				assert.False(t, r.Monitor.Report().Live, "it has hung on the next record")
				r.WaitFinding(health.PollStalled)
			})
		})
	}
}

func TestAnotherMembersCommitsAreNoWorkWithoutTheObserver(t *testing.T) {
	withoutObserver(t, func(t *testing.T, r fixture) {
		producer := r.NewClient(workload.Manual())
		for partition := range int32(6) {
			workload.Send(t, producer, topic, partition, 100)
		}
		other, polls := r.member("other")
		time.Sleep(10 * time.Second)
		hung := r.NewClient(kgo.ClientID("a"), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic))
		workload.Produce(t, producer, topic, 6, time.Second)
		time.Sleep(30 * time.Second)
		require.Len(t, hung.CommittedOffsets()[topic], 3)
		overdueSince := r.facts("a").Consumer.OverdueSince
		require.NotZero(t, overdueSince)

		polls.Stop()
		other.Close()
		time.Sleep(20 * time.Second)
		require.Len(t, hung.CommittedOffsets()[topic], 6)
		assert.Equal(t, overdueSince, r.facts("a").Consumer.OverdueSince)
	})
}

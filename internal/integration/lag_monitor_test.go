package integration

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

// awaitLag waits until the Report and the metric give the only partition of
// "reader" this position and end, and the lag between them.
func (w *testMonitor) awaitLag(position, end int64) (p lag.Partition) {
	w.c.t.Helper()
	eventually(w.c.t, "the reader's lag is as expected", func(t *assert.CollectT) {
		consumer := w.facts(t, "reader").Lag
		require.NotNil(t, consumer)
		require.Empty(t, consumer.SideClientFailure)
		require.Len(t, consumer.Partitions, 1)
		p = consumer.Partitions[0]
		require.Equal(t, &position, p.Position)
		require.Equal(t, &end, p.End)
		require.Equal(t, new(end-position), p.Lag)
		require.NotNil(t, p.TimeLag)
		require.Equal(t, float64(end-position), w.value(t, metrics.ConsumerLag.Name, "reader"))
	})
	return p
}

func TestMonitorsLagIsExactWhileFetching(t *testing.T) {
	c := newCluster(t)
	l := c.newTopicLog(1)
	w := c.newTestMonitor(kmon.WithoutSideClient())
	l.write(0, 100)
	reader := w.newClient(c.newConsumerGroup(l.topic).memberOpts("reader",
		kgo.DisableAutoCommit(), kgo.FetchIsolationLevel(kgo.ReadCommitted()))...)

	require.NoError(t, reader.CommitRecords(t.Context(), l.take(reader, 30)...))
	l.take(reader, 15)
	assert.Equal(t, new(int64(70)), w.awaitLag(45, 100).CommittedLag)
	l.take(reader, 55)
	assert.Zero(t, *w.awaitLag(100, 100).TimeLag)

	consume(t, reader, newRecordTracker())
	l.begin(0, 10)(kgo.TryCommit)
	assert.Zero(t, *w.awaitLag(111, 111).TimeLag, "after a marker")
	l.begin(0, 10)(kgo.TryAbort)
	assert.Zero(t, *w.awaitLag(122, 122).TimeLag, "after aborted records")
}

func TestMonitorsLagStaysTrueWhenFetchingStops(t *testing.T) {
	for _, test := range []struct {
		name        string
		pause, sasl bool
	}{
		{name: "paused", pause: true},
		{name: "unpolled"},
		{name: "unpolled over SASL", sasl: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			const age = time.Hour
			c := newCluster(t)
			l := c.newTopicLog(1)
			w := c.newTestMonitor(kmon.WithGrace(time.Second))
			opts := c.newConsumerGroup(l.topic).memberOpts("reader")
			if test.sasl {
				opts = append(opts, c.saslSeeds(), kgo.SASL(saslMechanisms()[1]))
			}
			stamp := time.Now().Add(-age)
			l.writeLike(l.producer, kgo.Record{Timestamp: stamp}, 20)
			reader := w.newClient(opts...)
			// Records left in the buffer keep another fetch from going out.
			l.take(reader, 10)
			if test.pause {
				reader.PauseFetchTopics(l.topic)
				consume(t, reader, newRecordTracker())
			}

			for _, end := range []int64{70, 120} {
				l.write(0, 50)
				p := w.awaitLag(10, end)
				assert.InDelta(t, time.Since(stamp).Seconds(), float64(*p.TimeLag), 5)
			}

			if test.pause {
				reader.ResumeFetchTopics(l.topic)
			} else {
				consume(t, reader, newRecordTracker())
			}
			assert.Zero(t, *w.awaitLag(120, 120).TimeLag)
		})
	}
}

func TestRecordsDeletedBeforeTheyAreReadAreCounted(t *testing.T) {
	c := newCluster(t)
	l := c.newTopicLog(1)
	w := c.newFindingRecorder(kmon.WithGrace(time.Second))
	g := c.newConsumerGroup(l.topic)
	l.write(0, 10)
	reader := w.newClient(g.memberOpts("reader", kgo.DisableAutoCommit())...)
	l.take(reader, 5) // the other five stay in the buffer, and so are not lost
	l.write(0, 90)
	l.deleteBefore(0, 60)

	consume(t, reader, g.records)
	p := w.awaitLag(100, 100)
	eventually(t, "what was left is delivered", func(t *assert.CollectT) {
		_, delivered := g.records.totals()
		require.Equal(t, 5+40, delivered)
	})
	assert.EqualValues(t, 50, p.Skipped)
	w.awaitValue(metrics.SkippedOffsets.Name, "reader", 50)
	w.awaitReported(health.Finding{
		Code: health.RecordsSkipped, Severity: health.Critical, Cause: "retention",
		Client: "reader", Group: g.name, Topic: l.topic, Partitions: []int32{0},
	})
}

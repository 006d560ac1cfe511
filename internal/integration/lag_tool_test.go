package integration

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/lag"
)

// Each partition of the compared topic has a history of its own.
const (
	plainBacklog int32 = iota
	trailingMarker
	abortedTail
	openTail
	openAfterBacklog
	compacted
	deletedBelowCommit
	deletedPastCommit
	neverCommitted
	histories
)

const (
	readFirst = 10 // records of each partition but the last, which every group commits
	// Kafka rolls a segment by its records' timestamps, so only a partition with
	// older ones than segment.ms gets a second segment, and is compacted.
	removedAge, survivorAge = 5 * time.Hour, 4*time.Hour + 30*time.Minute
)

type expectedLag struct {
	name            string
	start, end, lag int64
	// toolLag is set where Kafka's tool counts offsets that cannot be read.
	toolLag      int64
	nothingWaits bool
}

func expectedLags() map[int32]expectedLag {
	return map[int32]expectedLag{
		plainBacklog:       {name: "plain backlog", end: 15, lag: 5},
		trailingMarker:     {name: "trailing marker", end: 11, lag: 1, nothingWaits: true},
		abortedTail:        {name: "aborted tail", end: 16, lag: 6, nothingWaits: true},
		openTail:           {name: "open transaction", end: 15, lag: 0, toolLag: 5, nothingWaits: true},
		openAfterBacklog:   {name: "open transaction after a backlog", end: 18, lag: 3, toolLag: 8},
		compacted:          {name: "compacted", end: 31, lag: 21},
		deletedBelowCommit: {name: "deleted below the commit", start: 5, end: 20, lag: 10},
		deletedPastCommit:  {name: "deleted past the commit", start: 60, end: 100, lag: 40, toolLag: 90},
		neverCommitted:     {name: "no commit", start: 60, end: 100, lag: 40},
	}
}

func TestWatcherAgreesWithKafkasTool(t *testing.T) {
	c := newCluster(t)
	began := time.Now().Truncate(time.Millisecond)
	l := c.newTopicLog(histories, "cleanup.policy=compact,delete", "segment.ms=3600000", "min.cleanable.dirty.ratio=0.01")
	classic := c.newConsumerGroup(l.topic)
	modern := c.newConsumerGroup(l.topic)
	java := c.newConsumerGroup(l.topic)
	names := []string{classic.name, modern.name, java.name}
	stopJava := java.joinJava("java")
	l.writeWhatIsRead(began)
	for _, client := range []*kgo.Client{
		c.newClient(classic.memberOpts("classic", kgo.DisableAutoCommit(), kgo.FetchIsolationLevel(kgo.ReadCommitted()))...),
		c.newClient(modern.memberOpts("modern", kgo.DisableAutoCommit(), kgo.ServerSideBalancer())...),
	} {
		require.NoError(t, client.CommitRecords(t.Context(), l.take(client, readFirst*int(neverCommitted))...))
	}
	eventually(t, "the Java group has committed", func(t *assert.CollectT) {
		commits, err := c.admin.FetchOffsets(l.t.Context(), java.name)
		require.NoError(t, err)
		for partition := range neverCommitted {
			require.EqualValues(t, readFirst, commits[l.topic][partition].At)
		}
	})

	t.Run("caught up", func(t *testing.T) {
		groups := sampleGroups(t, c.watchGroups(nil, lag.WithGroups(names...)))
		tables := c.groupToolTables(t, names...)
		for name, kind := range map[string]string{classic.name: "classic", modern.name: "consumer", java.name: "classic"} {
			group := groups[name]
			assert.Equal(t, kind, group.Kind)
			assert.Equal(t, "Stable", group.State)
			assert.Equal(t, lag.OK, group.Status)
			assert.Equal(t, new(int64(1)), group.Lag, "only the marker is left")
			assert.Equal(t, new(lag.Seconds(0)), group.TimeLag)

			rows := asToolRows(group)
			require.Len(t, rows, int(histories))
			empty := topicPartition{l.topic, neverCommitted}
			assert.Equal(t, new(int64(0)), rows[empty].lag)
			rows[empty] = groupRow{committed: rows[empty].committed, logEnd: rows[empty].logEnd, clientID: rows[empty].clientID}
			assert.Equal(t, tables[name], rows)
		}
	})

	stopJava()
	l.writeBacklog(began)
	tables := c.groupToolTables(t, names...)
	asked := time.Now()
	groups := sampleGroups(t, c.watchGroups(nil, lag.WithGroups(names...)))
	answered := time.Now()
	assert.Equal(t, "Empty", groups[java.name].State)

	for label, g := range map[string]*consumerGroup{"Go classic": classic, "Go KIP-848": modern, "Java": java} {
		rows := asToolRows(groups[g.name])
		toolRows := tables[g.name]
		require.ElementsMatch(t, slices.Collect(maps.Keys(toolRows)), slices.Collect(maps.Keys(rows)), label)
		require.GreaterOrEqual(t, len(rows), int(neverCommitted), label)
		for _, p := range groups[g.name].Partitions {
			want := expectedLags()[p.Partition]
			key := topicPartition{p.Topic, p.Partition}
			t.Run(label+"/"+want.name, func(t *testing.T) {
				assertAgrees(t, want, p, rows[key], toolRows[key])
				require.NotNil(t, p.TimeLag)
				switch {
				case want.nothingWaits:
					assert.Equal(t, lag.OK, p.Status)
					assert.Zero(t, *p.TimeLag)
				case p.Partition == compacted:
					assert.WithinRange(t, began.Add(p.TimeLag.Duration()-survivorAge), asked.Add(-time.Millisecond), answered)
				default:
					assert.Positive(t, *p.TimeLag)
					assert.Less(t, p.TimeLag.Duration(), answered.Sub(began))
				}
			})
		}
	}
	assert.Equal(t, lag.Stopped, groups[java.name].Status, "it has no members, and a record has waited for hours")
}

func assertAgrees(t *testing.T, want expectedLag, p lag.Partition, row, toolRow groupRow) {
	t.Helper()
	assert.Equal(t, &want.start, p.Start)
	assert.Equal(t, &want.end, p.End)
	assert.Equal(t, &want.lag, p.Lag)
	assert.Equal(t, p.Partition == neverCommitted, p.NoCommit)
	switch {
	case p.NoCommit:
		row.lag = nil
	case want.toolLag != 0:
		row.lag = &want.toolLag
	}
	assert.Equal(t, toolRow, row)
}

func (l *topicLog) writeWhatIsRead(now time.Time) {
	for partition := range neverCommitted {
		switch partition {
		case trailingMarker:
			l.begin(partition, readFirst)(kgo.TryCommit)
			l.awaitEnd(partition, readFirst+1)
		case compacted:
			l.writeLike(l.producer, kgo.Record{Partition: partition, Timestamp: now.Add(-removedAge)}, readFirst)
		default:
			l.write(partition, readFirst)
		}
	}
}

func (l *topicLog) writeBacklog(now time.Time) {
	l.writeLike(l.producer, kgo.Record{Partition: compacted, Timestamp: now.Add(-removedAge)}, 19)
	l.writeLike(l.producer, kgo.Record{Partition: compacted, Timestamp: now.Add(-survivorAge)}, 1)
	l.write(compacted, 1)

	l.write(plainBacklog, 5)
	l.begin(abortedTail, 5)(kgo.TryAbort)
	l.begin(openTail, 5)
	l.write(openAfterBacklog, 3)
	l.begin(openAfterBacklog, 5)
	l.write(deletedBelowCommit, 10)
	l.deleteBefore(deletedBelowCommit, 5)
	l.write(deletedPastCommit, 90)
	l.deleteBefore(deletedPastCommit, 60)
	l.write(neverCommitted, 100)
	l.deleteBefore(neverCommitted, 60)

	l.awaitEnd(abortedTail, 16)
	l.awaitCompactedTo(compacted, 29)
}

// asToolRows gives a Watcher's group in the terms of Kafka's tool.
func asToolRows(group lag.Group) map[topicPartition]groupRow {
	clientIDs := map[string]string{}
	for _, m := range group.Members {
		clientIDs[m.ID] = m.ClientID
	}
	rows := map[topicPartition]groupRow{}
	for _, p := range group.Partitions {
		rows[topicPartition{p.Topic, p.Partition}] = groupRow{p.Committed, p.End, p.Lag, clientIDs[p.Owner]}
	}
	return rows
}

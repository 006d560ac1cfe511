package integration

import (
	"os"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

func TestWatcherTellsTheTruth(t *testing.T) {
	runAtOnce(t, map[string]func(*testing.T, *cluster){
		"crash loop":           testWatchedCrashLoop,
		"open transaction":     testWatchedOpenTransaction,
		"reads uncommitted":    testWatchedDeadGroupPastATransaction,
		"commit past the end":  testWatchedCommitPastTheEnd,
		"deleted records":      testWatchedDeletedRecords,
		"denied topic":         testWatchedDeniedTopic,
		"old commit":           testWatchedOldCommit,
		"new partitions":       testWatchedNewPartitions,
		"streams":              testWatchedStreamsGroup,
		"share":                testWatchedShareGroup,
		"the uniform assignor": testWatchedUniformAssignor,
	})
}

// A groupWatch is a Watcher of one group, and a Monitor that has its findings.
type groupWatch struct {
	*kmon.Monitor
	t       *testing.T
	watcher *lag.Watcher
	name    string
}

func (c *cluster) watchGroup(name string, clientOpts ...kgo.Opt) *groupWatch {
	w := &groupWatch{Monitor: c.newTestMonitor(kmon.WithGrace(3 * time.Second)).monitor, t: c.t, name: name}
	w.watcher = c.watchGroups(clientOpts, lag.WithGroupPattern(regexp.MustCompile("^"+name+"$")), lag.WithInterval(time.Second))
	w.AttachWatcher(w.watcher)
	return w
}

func (w *groupWatch) sample() lag.Group { return sampleGroups(w.t, w.watcher)[w.name] }

func (w *groupWatch) await(what string, check func(*assert.CollectT, lag.Group)) {
	w.t.Helper()
	eventually(w.t, what, func(t *assert.CollectT) {
		groups := w.watcher.Groups()
		require.Len(t, groups, 1)
		check(t, groups[0])
	})
}

func (w *groupWatch) find(code health.Code, topic string) (health.Finding, bool) {
	findings := w.Report().Findings
	i := slices.IndexFunc(findings, func(f health.Finding) bool { return f.Code == code && f.Topic == topic })
	if i < 0 {
		return health.Finding{}, false
	}
	return findings[i], true
}

func (w *groupWatch) awaitFinding(code health.Code, topic string) (found health.Finding) {
	w.t.Helper()
	eventually(w.t, string(code)+" is reported", func(t *assert.CollectT) {
		var ok bool
		found, ok = w.find(code, topic)
		require.True(t, ok, "%v", w.Report().Findings)
	})
	return found
}

// writeOld writes records to partition 0 that have waited for longer than the stall threshold.
func (l *topicLog) writeOld(count int) {
	l.writeLike(l.producer, kgo.Record{Timestamp: time.Now().Add(-time.Hour)}, count)
}

func testWatchedCrashLoop(t *testing.T, c *cluster) {
	l := c.newTopicLog(1)
	g := c.newConsumerGroup(l.topic)
	l.writeOld(10)
	l.commit(g.name, map[int32]int64{0: 5})
	w := c.watchGroup(g.name)
	since := w.awaitFinding(health.GroupStopped, l.topic).Since
	var changes []health.ChangeKind
	var mu sync.Mutex
	w.Subscribe(func(change health.Change) {
		mu.Lock()
		defer mu.Unlock()
		changes = append(changes, change.Kind)
	})

	for range 2 {
		member := c.newClient(g.memberOpts("crashing", kgo.DisableAutoCommit())...)
		l.take(member, 1)
		w.await("the member is seen", func(t *assert.CollectT, g lag.Group) { require.NotEmpty(t, g.Partitions[0].Owner) })
		assert.Equal(t, lag.Stopped, w.sample().Status)
		member.Close()
		require.Empty(t, w.sample().Members)
	}
	eventually(t, "the cause is the loop", func(t *assert.CollectT) {
		f, _ := w.find(health.GroupStopped, l.topic)
		require.Equal(t, "members_come_and_go", f.Cause)
		require.Equal(t, since, f.Since)
		require.Equal(t, new(int64(5)), f.Offset)
	})
	mu.Lock()
	assert.NotContains(t, changes, health.Cleared)
	mu.Unlock()

	workload.Poll(t, c.newClient(g.memberOpts("mended")...))
	w.await("the group has recovered", func(t *assert.CollectT, g lag.Group) { require.Equal(t, lag.OK, g.Status) })
}

func testWatchedOpenTransaction(t *testing.T, c *cluster) {
	l := c.newTopicLog(1)
	g := c.newConsumerGroup(l.topic)
	l.write(0, 10)
	end := l.begin(0, 5)
	workload.Poll(t, c.newClient(g.memberOpts("reader", kgo.FetchIsolationLevel(kgo.ReadCommitted()))...))
	w := c.watchGroup(g.name)
	w.await("the group has reached the transaction", func(t *assert.CollectT, g lag.Group) {
		require.Len(t, g.Partitions, 1)
		require.Equal(t, &lag.Stages{Held: 5}, g.Partitions[0].Stages)
		require.Equal(t, new(int64(10)), g.Partitions[0].Offset)
	})
	if os.Getenv("KMON_TEST_LONG") == "" {
		return // the finding takes 5 min
	}

	require.Eventually(t, func() bool { return w.watcher.Groups()[0].Status == lag.Stalled }, 6*time.Minute, time.Second)
	f := w.awaitFinding(health.BlockedByTransaction, l.topic)
	assert.Contains(t, f.Message, "Its transactional ID is")
	t.Log(f)
	end(kgo.TryCommit)
	w.await("the group has read on", func(t *assert.CollectT, g lag.Group) { require.Equal(t, lag.OK, g.Status) })
}

func testWatchedDeadGroupPastATransaction(t *testing.T, c *cluster) {
	l := c.newTopicLog(1)
	group := c.newGroup()
	l.begin(0, 1)
	l.writeOld(7999)
	l.commit(group, map[int32]int64{0: 200})
	g := c.watchGroup(group).sample()
	assert.Equal(t, lag.Stopped, g.Status)
	assert.Equal(t, new(int64(7800)), g.Lag)
}

func testWatchedCommitPastTheEnd(t *testing.T, c *cluster) {
	l := c.newTopicLog(1)
	group := c.newGroup()
	l.write(0, 100)
	l.commit(group, map[int32]int64{0: 5000})
	assert.Equal(t, "commit_past_end", c.watchGroup(group).awaitFinding(health.PositionReset, l.topic).Cause)
}

func testWatchedDeletedRecords(t *testing.T, c *cluster) {
	l := c.newTopicLog(1)
	group := c.newGroup()
	l.writeOld(5000)
	l.commit(group, map[int32]int64{0: 100})
	w := c.watchGroup(group)
	w.awaitFinding(health.GroupStopped, l.topic)
	l.deleteBefore(0, 5000)
	assert.Contains(t, w.awaitFinding(health.RecordsSkipped, l.topic).Message, "4900 offsets")
	assert.Equal(t, lag.Stopped, w.sample().Status)
}

func testWatchedDeniedTopic(t *testing.T, c *cluster) {
	l := c.newTopicLog(1)
	hidden := c.newTopicLog(1)
	l.write(0, 10)
	classic := c.newConsumerGroup(l.topic, hidden.topic)
	modern := c.newConsumerGroup(l.topic, hidden.topic)
	empty := c.newGroup()
	var watches []*groupWatch
	for _, name := range []string{classic.name, modern.name, empty} {
		l.commit(name, map[int32]int64{0: 3})
		hidden.commit(name, map[int32]int64{0: 0})
		w := c.watchGroup(name, c.restrictedOpts()...)
		require.Len(t, w.sample().Partitions, 2)
		watches = append(watches, w)
	}
	l.take(c.newClient(classic.memberOpts("classic", kgo.DisableAutoCommit())...), 1)
	l.take(c.newClient(modern.memberOpts("modern", kgo.DisableAutoCommit(), kgo.ServerSideBalancer())...), 1)

	c.denyOnTopic(hidden.topic, kmsg.ACLOperationDescribe)
	for _, w := range watches {
		assert.Equal(t, kerr.TopicAuthorizationFailed.Message, w.awaitFinding(health.MonitorDegraded, hidden.topic).Cause)
		g := w.sample()
		assert.Equal(t, lag.Unknown, g.Status)
		assert.Equal(t, w.name == modern.name, g.MembersCause != "")
		visible := slices.IndexFunc(g.Partitions, func(p lag.Partition) bool { return p.Topic == l.topic })
		assert.Equal(t, new(int64(7)), g.Partitions[visible].Lag)
	}
}

func testWatchedOldCommit(t *testing.T, c *cluster) {
	l := c.newTopicLog(1)
	old := c.newTopicLog(1)
	old.writeOld(10)
	l.write(0, 1)
	for _, opts := range [][]kgo.Opt{
		nil,
		{kgo.ServerSideBalancer()},
		{kgo.ServerSideBalancer(), kgo.ConsumeRegex(), kgo.ConsumeTopics("^" + l.topic + "$")},
	} {
		g := c.newConsumerGroup(l.topic)
		old.commit(g.name, map[int32]int64{0: 0})
		member := c.newClient(g.memberOpts("reader", opts...)...)
		require.NoError(t, member.CommitRecords(t.Context(), l.take(member, 1)...))
		w := c.watchGroup(g.name)
		eventually(t, "the old commit is info", func(t *assert.CollectT) {
			f, _ := w.find(health.GroupStopped, old.topic)
			require.Equal(t, "not_subscribed", f.Cause)
			require.Equal(t, health.Info, f.Severity)
		})
		assert.Equal(t, lag.OK, w.sample().Status)
	}
}

func testWatchedNewPartitions(t *testing.T, c *cluster) {
	l := c.newTopicLog(1)
	g := c.newConsumerGroup(l.topic)
	l.write(0, 1)
	l.take(c.newClient(g.memberOpts("reader", kgo.MetadataMaxAge(time.Hour))...), 1)
	_, err := c.admin.UpdatePartitions(t.Context(), 3, l.topic)
	require.NoError(t, err)
	c.watchGroup(g.name).await("the new partitions are listed", func(t *assert.CollectT, g lag.Group) {
		require.Len(t, g.Partitions, 3)
		require.Empty(t, g.Partitions[2].Owner)
		require.NotNil(t, g.Partitions[2].Lag)
	})
}

func testWatchedStreamsGroup(t *testing.T, c *cluster) {
	l := c.newTopicLog(1)
	group := c.newGroup()
	l.writeOld(10)
	member := c.joinStreamsGroup(group, reading("0", l.topic))
	member.awaitTasks(1)
	member.commit(l.topic, 7)
	c.watchGroup(group).await("the group has lag and an owner", func(t *assert.CollectT, g lag.Group) {
		require.Equal(t, "streams", g.Kind)
		require.Equal(t, new(int64(3)), g.Lag)
		require.Equal(t, member.id, g.Partitions[0].Owner)
	})
	member.leave()
	assert.Equal(t, lag.Stopped, c.watchGroup(group).sample().Status)
}

func testWatchedShareGroup(t *testing.T, c *cluster) {
	l := c.newTopicLog(1)
	group := c.newShareGroup()
	l.writeOld(10)
	member := c.newClient(kgo.ShareGroup(group), kgo.ConsumeTopics(l.topic))
	acceptShared(t, member, 10)
	w := c.watchGroup(group)
	w.await("the group has caught up", func(t *assert.CollectT, g lag.Group) {
		require.Equal(t, "share", g.Kind)
		require.Equal(t, lag.OK, g.Status)
		require.Equal(t, new(int64(0)), g.Lag)
		require.Equal(t, new(lag.Seconds(0)), g.TimeLag)
	})
	member.Close()
	l.writeOld(30)
	c.watchGroup(group).await("the group is stopped", func(t *assert.CollectT, g lag.Group) {
		require.Equal(t, lag.Stopped, g.Status)
		require.Equal(t, new(int64(30)), g.Lag)
	})
}

func testWatchedUniformAssignor(t *testing.T, c *cluster) {
	g := c.newConsumerGroup(c.newTopic(6), c.newTopic(6), c.newTopic(6))
	w := c.watchGroup(g.name)
	for i := range 3 {
		workload.Poll(t, c.newClient(g.memberOpts("reader", kgo.ServerSideBalancer())...))
		w.await("the group has settled", func(t *assert.CollectT, g lag.Group) {
			require.Len(t, g.Members, i+1)
			require.Equal(t, new(0), g.Skew)
		})
	}
	group := w.sample()
	require.Equal(t, "uniform", group.Balancer)
	require.True(t, slices.ContainsFunc(group.Members, func(m lag.Member) bool { return len(m.Partitions) < 3 }), "a member lacks a topic")
	f := w.awaitFinding(health.AssignmentSkewed, "")
	assert.Equal(t, health.Info, f.Severity)
	assert.Equal(t, "uneven_topic", f.Cause)
}

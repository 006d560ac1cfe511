package integration

import (
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A streamsMember is a member of a KIP-1071 group, made of bare requests since franz-go has
// no such client. It takes every task that it is given, and reads nothing.
type streamsMember struct {
	c      *cluster
	client *kgo.Client
	group  string
	id     string
	epoch  atomic.Int32
	tasks  atomic.Int32 // how many active tasks it has
	// leave ends its heartbeats and takes it out of the group. The test's end does so too.
	leave func()
}

type subtopology = kmsg.StreamsGroupHeartbeatRequestTopologySubtopology

// reading returns a subtopology that reads the topics.
func reading(id string, topics ...string) subtopology {
	return subtopology{SubtopologyID: id, SourceTopics: topics}
}

// joinStreamsGroup starts a member whose client ID is "streams".
func (c *cluster) joinStreamsGroup(group string, topology ...subtopology) *streamsMember {
	c.t.Helper()
	m := &streamsMember{c: c, client: c.newClient(kgo.ClientID("streams")), group: group, id: rand.Text()}
	join := m.heartbeat(0)
	join.ProcessID = &m.id
	join.RebalanceTimeoutMillis = 30_000
	join.Topology = &kmsg.StreamsGroupHeartbeatRequestTopology{Subtopologies: topology}
	join.ActiveTasks = []kmsg.TaskIDs{}
	join.StandbyTasks = []kmsg.TaskIDs{}
	join.WarmupTasks = []kmsg.TaskIDs{}
	var joined *kmsg.StreamsGroupHeartbeatResponse
	eventually(c.t, "the streams member joins", func(t *assert.CollectT) {
		var err error
		joined, err = m.send(join)
		require.NoError(t, err)
	})

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { m.keepAlive(ctx, joined) })
	m.leave = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		_, err := m.send(m.heartbeat(-1))
		assert.NoError(c.t, err)
	})
	c.t.Cleanup(m.leave)
	return m
}

// keepAlive sends heartbeats, each of which acknowledges the last answer, until ctx ends.
func (m *streamsMember) keepAlive(ctx context.Context, last *kmsg.StreamsGroupHeartbeatResponse) {
	for {
		m.epoch.Store(last.MemberEpoch)
		req := m.heartbeat(last.MemberEpoch)
		if last.ActiveTasks != nil { // nil means that they have not changed
			req.ActiveTasks = last.ActiveTasks
			req.StandbyTasks = last.StandbyTasks
			req.WarmupTasks = last.WarmupTasks
			m.tasks.Store(countTasks(last.ActiveTasks))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(200 * time.Millisecond):
		}
		if resp, err := m.send(req); err == nil {
			last = resp
		}
	}
}

func countTasks(all []kmsg.TaskIDs) (n int32) {
	for _, tasks := range all {
		n += int32(len(tasks.Partitions))
	}
	return n
}

func (m *streamsMember) heartbeat(epoch int32) *kmsg.StreamsGroupHeartbeatRequest {
	req := kmsg.NewPtrStreamsGroupHeartbeatRequest()
	req.Group = m.group
	req.MemberID = m.id
	req.MemberEpoch = epoch
	return req
}

func (m *streamsMember) send(req *kmsg.StreamsGroupHeartbeatRequest) (*kmsg.StreamsGroupHeartbeatResponse, error) {
	ctx, cancel := attemptContext()
	defer cancel()
	coordinator := m.c.admin.FindGroupCoordinators(ctx, m.group)[m.group]
	if coordinator.Err != nil {
		return nil, coordinator.Err
	}
	resp, err := req.RequestWith(ctx, m.client.Broker(int(coordinator.NodeID)))
	if err != nil {
		return nil, err
	}
	return resp, kerr.ErrorForCode(resp.ErrorCode)
}

// awaitTasks waits until the member has n active tasks.
func (m *streamsMember) awaitTasks(n int32) {
	m.c.t.Helper()
	eventually(m.c.t, "the streams member has its tasks", func(t *assert.CollectT) {
		require.Equal(t, n, m.tasks.Load())
	})
}

// commit commits an offset of partition 0 as the member.
func (m *streamsMember) commit(topic string, offset int64) {
	m.c.t.Helper()
	eventually(m.c.t, "the streams member commits", func(t *assert.CollectT) {
		req := kmsg.NewPtrOffsetCommitRequest()
		req.Group = m.group
		req.MemberID = m.id
		req.Generation = m.epoch.Load()
		req.Topics = []kmsg.OffsetCommitRequestTopic{{
			Topic:      topic,
			TopicID:    m.c.metadataViews(t, topic)[0].Topics[0].TopicID,
			Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}},
		}}
		ctx, cancel := attemptContext()
		defer cancel()
		resp, err := req.RequestWith(ctx, m.client)
		require.NoError(t, err)
		require.NoError(t, kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode))
	})
}

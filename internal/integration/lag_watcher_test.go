package integration

import (
	"context"
	"encoding/binary"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/lag"
)

// watchGroups returns a lag.Watcher that is closed with the test.
func (c *cluster) watchGroups(clientOpts []kgo.Opt, opts ...lag.WatcherOption) *lag.Watcher {
	c.t.Helper()
	w, err := lag.NewWatcher(c.clientOpts(clientOpts...), opts...)
	require.NoError(c.t, err)
	c.t.Cleanup(w.Close)
	return w
}

// sampleGroups runs one cycle, and returns the groups by name.
func sampleGroups(t *testing.T, w *lag.Watcher) map[string]lag.Group {
	t.Helper()
	require.NoError(t, w.Sample(t.Context()))
	groups := map[string]lag.Group{}
	for _, group := range w.Groups() {
		groups[group.Name] = group
	}
	return groups
}

func TestWatchersTimeLagIsWithinAnInterval(t *testing.T) {
	const interval, steps, writtenBefore = time.Second, 16, 4
	clockErrors := []time.Duration{0, -24 * time.Hour, 24 * time.Hour} // of each partition's producer
	c := newCluster(t)
	l := c.newTopicLog(int32(len(clockErrors)), "message.timestamp.after.max.ms=172800000")
	group := c.newGroup()
	commitAll := func(offset int64) { l.commit(group, map[int32]int64{0: offset, 1: offset, 2: offset}) }
	commitAll(0)

	var w *lag.Watcher
	type write struct{ sent, acknowledged time.Time }
	written := make([][]write, len(clockErrors)) // by partition and offset
	pace := time.NewTicker(interval / 3)
	defer pace.Stop()
	for step := range steps {
		if step == writtenBefore {
			w = c.watchGroups(nil, lag.WithGroups(group), lag.WithInterval(interval))
			sampleGroups(t, w)
		}
		for partition, clockError := range clockErrors {
			if w == nil {
				clockError = 0 // timestamps from before the watch have to be believed
			}
			sent := time.Now()
			l.writeLike(l.producer, kgo.Record{Partition: int32(partition), Timestamp: sent.Add(clockError)}, 1)
			written[partition] = append(written[partition], write{sent, time.Now()})
		}
		<-pace.C
	}

	worst := make([]time.Duration, len(clockErrors))
	for offset := range int64(steps) {
		commitAll(offset)
		asked := time.Now()
		partitions := sampleGroups(t, w)[group].Partitions
		answered := time.Now()
		require.Len(t, partitions, len(clockErrors))
		for i, p := range partitions {
			require.Equal(t, &offset, p.Committed)
			require.NotNil(t, p.TimeLag, "partition %d at %d", i, offset)
			// The write and the reading each happened between a request and its answer.
			least := asked.Sub(written[i][offset].acknowledged)
			most := answered.Sub(written[i][offset].sent)
			miss := max(least-p.TimeLag.Duration(), p.TimeLag.Duration()-most, 0)
			assert.LessOrEqual(t, miss, interval, "partition %d at %d", i, offset)
			worst[i] = max(worst[i], miss)
		}
	}
	t.Logf("worst errors %v with clocks off by %v, sampling every %v", worst, clockErrors, interval)

	commitAll(steps)
	assert.Equal(t, new(lag.Seconds(0)), sampleGroups(t, w)[group].TimeLag)
}

func TestWatcherTimesBatchesLargerThanItsPeeks(t *testing.T) {
	const partitions, age = 18, time.Hour // six batches on a broker are more than one answer holds
	c := newCluster(t)
	l := c.newTopicLog(partitions)
	group := c.newGroup()
	stamp := time.Now().Add(-age).Truncate(time.Millisecond)
	commits := map[int32]int64{}
	for partition := range int32(partitions) {
		l.writeLike(l.producer, kgo.Record{Partition: partition, Timestamp: stamp, Value: make([]byte, 900<<10)}, 1)
		commits[partition] = 0
	}
	l.commit(group, commits)

	asked := time.Now().Truncate(time.Millisecond)
	seen := sampleGroups(t, c.watchGroups(nil, lag.WithGroups(group)))[group].Partitions
	require.Len(t, seen, partitions)
	for _, p := range seen {
		assert.Equal(t, new(int64(1)), p.Lag)
		assert.Equal(t, lag.Stopped, p.Status, "partition %d: %s", p.Partition, p.Cause)
		if assert.NotNil(t, p.TimeLag, "partition %d", p.Partition) {
			assert.WithinRange(t, stamp.Add(p.TimeLag.Duration()), asked.Add(-time.Millisecond), time.Now())
		}
	}
}

// These brokers never create topics automatically, so the test has to look at the requests themselves.
func TestWatcherOnlyReads(t *testing.T) {
	c := newCluster(t)
	l := c.newTopicLog(1)
	group := c.newGroup()
	absent := c.newGroup()
	l.write(0, 3)
	l.commit(group, map[int32]int64{0: 1})
	var recorder requestRecorder
	w := c.watchGroups(
		[]kgo.Opt{kgo.Dialer(recorder.dial), kgo.AllowAutoTopicCreation(), kgo.ConsumerGroup(absent), kgo.ConsumeTopics(l.topic)},
		lag.WithGroups(group, absent))
	groups := sampleGroups(t, w)
	w.Close()
	assert.Equal(t, new(int64(2)), groups[group].Lag)
	assert.Equal(t, lag.Group{Name: absent, Status: lag.Unknown, Cause: kerr.GroupIDNotFound.Message}, groups[absent])

	var sent []kmsg.Key
	for _, request := range recorder.requests(t) {
		sent = append(sent, kmsg.Key(request.Key()))
		if metadata, is := request.(*kmsg.MetadataRequest); is {
			assert.False(t, metadata.AllowAutoTopicCreation)
		}
	}
	assert.Subset(t, sent, []kmsg.Key{kmsg.Metadata, kmsg.OffsetFetch, kmsg.ListOffsets, kmsg.Fetch})
	assert.Subset(t, []kmsg.Key{
		kmsg.ApiVersions, kmsg.Metadata, kmsg.ListGroups, kmsg.FindCoordinator, kmsg.DescribeGroups,
		kmsg.ConsumerGroupDescribe, kmsg.OffsetFetch, kmsg.ListOffsets, kmsg.Fetch,
	}, sent)
	listed, err := c.admin.ListGroups(t.Context())
	require.NoError(t, err)
	assert.Contains(t, listed, group)
	assert.NotContains(t, listed, absent)
}

// requestRecorder keeps what its connections write. franz-go writes a request at a time.
type requestRecorder struct {
	mu     sync.Mutex
	frames [][]byte
}

type recordedConn struct {
	net.Conn
	recorder *requestRecorder
}

func (r *requestRecorder) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return recordedConn{conn, r}, nil
}

func (c recordedConn) Write(frame []byte) (int, error) {
	c.recorder.mu.Lock()
	c.recorder.frames = append(c.recorder.frames, slices.Clone(frame))
	c.recorder.mu.Unlock()
	return c.Conn.Write(frame)
}

func (r *requestRecorder) requests(t *testing.T) (requests []kmsg.Request) {
	const keyAt, versionAt, clientIDAt = 4, 6, 12
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, frame := range r.frames {
		int16At := func(i int) int16 { return int16(binary.BigEndian.Uint16(frame[i:])) }
		request := kmsg.RequestForKey(int16At(keyAt))
		request.SetVersion(int16At(versionAt))
		body := frame[clientIDAt+2+int16At(clientIDAt):]
		if request.IsFlexible() {
			body = body[1:] // the header's empty list of tags
		}
		require.NoError(t, request.ReadFrom(body))
		requests = append(requests, request)
	}
	return requests
}

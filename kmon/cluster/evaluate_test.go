package cluster

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/side"
)

func TestPartitionConditions(t *testing.T) {
	type ids = []int32
	for name, c := range map[string]struct {
		leader                         int32
		replicas, isr, adding          ids
		offline, under, minISR, factor int
	}{
		"whole":                       {4, ids{4, 5, 6}, ids{6, 4, 5}, nil, 0, 0, 0, 3},
		"at min ISR":                  {4, ids{4, 5, 6}, ids{4, 5}, nil, 0, 1, 0, 3},
		"below min ISR":               {4, ids{4, 5, 6}, ids{4}, nil, 0, 1, 1, 3},
		"as many in sync, but others": {4, ids{4, 5, 6}, ids{1, 2, 2}, nil, 0, 1, 1, 3},
		"one in sync, named twice":    {4, ids{4, 5}, ids{4, 4}, nil, 0, 1, 1, 2},
		"no leader":                   {-1, ids{4, 5, 6}, nil, nil, 1, 1, 1, 3},
		"a replica being added":       {4, ids{1, 4, 5, 6}, ids{4, 5, 6}, ids{1}, 0, 0, 0, 3},
		"one added and one missing":   {4, ids{1, 4, 5, 6}, ids{1, 4, 5}, ids{1}, 0, 1, 0, 3},
		"fewer replicas than min ISR": {4, ids{4}, ids{4}, nil, 0, 0, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			m := newFakeCluster(7)
			m.add("orders", c.replicas)[0] = partition{0, c.leader, c.replicas, c.isr}
			if c.adding != nil {
				m.moving[partitionOf("orders", 0)] = c.adding
			}
			s := m.snapshot()
			assert.Equal(t, c.factor, s.Topics[0].ReplicationFactor)
			for _, got := range []Summary{s.Topics[0].Summary, *s.Totals} {
				assert.Equal(t, c.offline, got.Offline)
				assert.Equal(t, c.under, got.UnderReplicated)
				assert.Equal(t, &c.minISR, got.UnderMinISR)
				assert.Equal(t, new(len(c.adding)), got.Reassigning)
			}
		})
	}
}

func TestSpreadAndSkew(t *testing.T) {
	m := newFakeCluster(4)
	m.add("orders", []int32{0, 1}, []int32{0, 1}, []int32{0, 2}, []int32{1, 0})[3].leader = 0
	for i, size := range []int64{500, 100, 100, 100} {
		m.sizes[partitionOf("orders", i)] = size
		m.rates[partitionOf("orders", i)] = 10
	}
	s := m.snapshot()

	// Three brokers hold 4, 3 and 1 replicas, so the ceiling is 3. Among four it is 2.
	want := Summary{
		Partitions: 4, UnderMinISR: new(0), Reassigning: new(0),
		PreferredLeaders: new(.75), BrokerSpread: new(.75), LeaderSkew: new(1.0 / 3), ReplicaSkew: new(1.0 / 3),
		SizeBytes: new(int64(800)), WriteRate: new(40.0), SizeSkew: new(2.5), RateSkew: new(1.0),
	}
	assert.Equal(t, want, s.Topics[0].Summary)
	want.LeaderSkew = new(.25)
	want.ReplicaSkew = new(.5)
	want.SizeSkew = new(4.0)
	want.RateSkew = new(4.0)
	assert.Equal(t, &want, s.Totals)
	assert.Equal(t, 4, s.Brokers[0].Leaders)
	assert.Equal(t, 3, s.Brokers[1].Replicas)
}

func TestAPartialSumIsUnknown(t *testing.T) {
	m := newFakeCluster(3).addTopics(2, 3, 3)
	delete(m.sizes, partitionOf("topic-00000", 1))
	delete(m.rates, partitionOf("topic-00000", 1))
	delete(m.configs, "topic-00000")
	s := m.snapshot()
	for _, got := range []Summary{s.Topics[0].Summary, *s.Totals} {
		assert.Nil(t, got.SizeBytes)
		assert.Nil(t, got.SizeSkew)
		assert.Nil(t, got.WriteRate)
	}
	assert.NotNil(t, s.Topics[1].SizeBytes)
	assert.Nil(t, s.Topics[0].UnderMinISR)
	assert.Equal(t, new(0), s.Totals.UnderMinISR, "a whole topic is above any minimum")

	m.stop(2)
	assert.Nil(t, m.snapshot().Totals.UnderMinISR)
}

func TestStaleValuesAreUnknown(t *testing.T) {
	m := newFakeCluster(3).addTopics(1, 3, 3)
	expires := m.now.Add(2*defaultInterval + requestTimeout)
	require.NotNil(t, evaluate(m.observe(), expires).Totals)

	text, err := json.Marshal(evaluate(m.observe(), expires.Add(time.Second)).Snapshot)
	require.NoError(t, err)
	assert.JSONEq(t, `{"controller": null, "quorum": null, "totals": null, "brokers": null, "topics": null, "checks": {
		"metadata": {"availability": "unknown"}, "quorum": {"availability": "unknown"},
		"reassignments": {"availability": "unknown"}, "topic_configs": {"availability": "unknown"},
		"log_dirs": {"availability": "unknown"}, "offsets": {"availability": "unknown"}}}`, string(text))
}

func TestALateAnswerDoesNotReplaceANewerOne(t *testing.T) {
	now := time.Now()
	r := respondedQuery(new(2), nil, now)
	r.record(new(1), nil, now.Add(-time.Second), defaultInterval)
	assert.Equal(t, new(2), r.fresh(now))
}

func TestLogsGiveTheFullestVolume(t *testing.T) {
	type sized = kmsg.DescribeLogDirsResponseDirTopicPartition
	dir := func(path string, total, usable int64, p sized) kmsg.DescribeLogDirsResponseDir {
		return kmsg.DescribeLogDirsResponseDir{
			Dir: path, TotalBytes: total, UsableBytes: usable,
			Topics: []kmsg.DescribeLogDirsResponseDirTopic{{Topic: "orders", Partitions: []sized{p}}},
		}
	}
	l := &logs{sizes: map[side.Partition]int64{}}
	l.add(dir("/unsized", -1, -1, sized{Partition: 1, Size: 5}))
	assert.Nil(t, l.used)
	l.add(dir("/full\xff", 100, 25, sized{Size: 40}))
	l.add(dir("/roomy", 1000, 500, sized{Size: 7, IsFuture: true}))
	assert.Equal(t, &logs{
		sizes: map[side.Partition]int64{partitionOf("orders", 0): 40, partitionOf("orders", 1): 5}, bytes: 52, fullest: "/full\uFFFD", used: new(.75),
	}, l)
}

func TestARefusedQuorumIsNotAMissingController(t *testing.T) {
	m := newFakeCluster(3)
	m.quorum = kerr.ClusterAuthorizationFailed
	assert.Empty(t, m.sampleFor(time.Hour))
	assert.Nil(t, m.snapshot().Controller)
	assert.Equal(t, Check{Denied, "CLUSTER_AUTHORIZATION_FAILED"}, m.snapshot().Checks.Quorum)
}

func TestAControllerThatListsReassignmentsIsNotMissing(t *testing.T) {
	m := newFakeCluster(3)
	m.quorum = kerr.RequestTimedOut
	o := m.observe()
	require.NotEmpty(t, evaluate(o, m.now).noControllerCause)

	o.reassignments = respondedQuery(&m.moving, nil, m.now)
	assert.Empty(t, evaluate(o, m.now).noControllerCause)
}

func TestARequestThatKeepsFailingBacksOff(t *testing.T) {
	for err, want := range map[error]int{kerr.InvalidRequest: 3 + 9, kerr.RequestTimedOut: 40} {
		var r query[quorum]
		asked, began := 0, time.Now()
		for i := range 40 {
			if now := began.Add(time.Duration(i) * defaultInterval); r.due(now, 0) {
				r.record(nil, err, now, defaultInterval)
				asked++
			}
		}
		assert.Equal(t, want, asked, "%v", err)
	}
}

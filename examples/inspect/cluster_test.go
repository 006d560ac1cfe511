package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/kmontest"
)

// newCluster has three brokers, of which the last leads no partition.
func newCluster(t *testing.T) *kmontest.Cluster {
	c, err := kmontest.NewCluster(kmontest.WithTopic(topic, 2))
	require.NoError(t, err)
	t.Cleanup(c.Close)
	t.Setenv(envBrokers, strings.Join(c.SeedBrokers(), ","))
	return c
}

func TestTheDocumentHasTheClusterAndNothingIsWritten(t *testing.T) {
	c := newCluster(t)
	writes := []*kmontest.Fault{c.FailRequests(kmsg.Produce, kerr.PolicyViolation), c.FailRequests(kmsg.CreateTopics, kerr.PolicyViolation)}
	got := runInspect(t, "-json")

	seen := got.document(t)
	require.Len(t, seen.Topics, 1)
	assert.Equal(t, 2, seen.Topics[0].Partitions)
	assert.Len(t, seen.Cluster.Brokers, 3)
	var raw struct{ Cluster map[string]json.RawMessage }
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &raw))
	assert.Equal(t, "0", string(raw.Cluster["under_replicated"]))
	for _, write := range writes {
		assert.Zero(t, write.Hits())
	}
}

func TestARefusalHidesNothingElse(t *testing.T) {
	c := newCluster(t)
	c.FailRequests(kmsg.DescribeLogDirs, kerr.ClusterAuthorizationFailed)
	got := runInspect(t)
	assert.Equal(t, exitOK, got.code, got.stderr)
	assert.Contains(t, cells(got.stdout), "log_dirs|denied (CLUSTER_AUTHORIZATION_FAILED)")
	assert.Regexp(t, `(?m)^orders +3 +1 +2 +0 +0 `, got.stdout)

	c.FailRequests(kmsg.ListGroups, kerr.ClusterAuthorizationFailed)
	got = runInspect(t)
	assert.Equal(t, exitFailed, got.code)
	assert.Regexp(t, `(?m)^orders +3 +1 +2 +0 +0 `, got.stdout)
	assert.Contains(t, got.stderr, "groups may be missing")
}

func TestADeadBrokerHidesNothingElse(t *testing.T) {
	newCluster(t).RefuseDials(1)
	got := runInspect(t, "-canary", topic)
	assert.Equal(t, exitFailed, got.code, "its groups are missing")
	for _, line := range []string{`0 +\S+ +\S+ +yes `, `1 +\S+ +\S+ +no \(\w+\) `, `orders +3 `, `0 +1( +[\d.]+ms){5} +100.0% `, `1 +1( +\?){5} `} {
		assert.Regexp(t, "(?m)^"+line, got.stdout)
	}
}

func TestTheCanaryCreatesItsTopicOnlyWhenTold(t *testing.T) {
	c := newCluster(t)
	got := runInspect(t, "-canary", "probes")
	assert.Equal(t, exitFailed, got.code)
	assert.Contains(t, got.stdout, "Topics: 1\n")
	assert.Contains(t, got.stdout, "Canary on probes: not running (UNKNOWN_TOPIC_OR_PARTITION)")
	assert.Contains(t, got.stderr, "-canary-create")
	assert.Nil(t, c.Kfake().TopicInfo("probes"))

	seen := runInspect(t, "-canary", "probes", "-canary-create", "-json", "-timeout", "1m").document(t)
	assert.Len(t, c.Kfake().PartitionInfos("probes"), 3)
	require.Len(t, seen.Canary.Brokers, 3)
	for _, b := range seen.Canary.Brokers {
		assert.Equal(t, len(b.Partitions) > 0, b.Median.EndToEnd != nil, "broker %d", b.ID)
	}
}

func TestEachValueIsUnderItsColumn(t *testing.T) {
	summary := cluster.Summary{
		Partitions: 9, Offline: 1, UnderReplicated: 4, UnderMinISR: new(2), Reassigning: new(3),
		PreferredLeaders: new(0.5), BrokerSpread: new(1.0), LeaderSkew: new(0.25), ReplicaSkew: new(0.0),
		SizeBytes: new(int64(3 << 19)), SizeSkew: new(1.5), WriteRate: new(20.0),
	}
	var tables strings.Builder
	require.NoError(t, formatTables(&tables, snapshot{
		Cluster: clusterState{Summary: &summary, Controller: new(int32(7)), Brokers: []cluster.Broker{
			{ID: 1, Listed: true, Address: "a:1", Answers: new(true), Leaders: 8, Replicas: 9, SizeBytes: new(int64(512)), DiskUsed: new(0.8)},
			{ID: 2, Replicas: 4},
		}},
		Topics: []cluster.Topic{{Name: topic, ReplicationFactor: 3, Summary: summary}},
		Canary: &canary.Snapshot{Topic: "probes", Uncovered: []int32{2}, Brokers: []canary.Broker{{
			ID: 1, Partitions: []int32{0}, Availability: new(0.995), Lost: 1, Repeated: 2, OutOfOrder: 3,
			Median:   canary.Latencies{Connect: new(0.005), NoOp: new(0.001), LeaderAck: new(0.003), FullAck: new(0.009)},
			Estimate: &canary.Estimate{NetworkAndQueues: 0.001, LeaderWrite: 0.002, Replication: 0.006, Largest: "replication"},
		}, {ID: 2, Failure: "dial_failed"}}},
	}))
	assert.Subset(t, cells(tables.String()), []string{
		"Cluster: 2 brokers, controller 7",
		"PARTITIONS|OFFLINE|UNDER-REPLICATED|UNDER-MIN-ISR|REASSIGNING|PREFERRED|SPREAD|LEADER-SKEW|REPLICA-SKEW|SIZE|SIZE-SKEW|WRITES/S|RATE-SKEW",
		"9|1|4|2|3|50.0%|100.0%|25.0%|0.0%|1.5MiB|1.50|20.0|?",
		"orders|3|?|9|1|4|2|3|50.0%|100.0%|25.0%|0.0%|1.5MiB|1.50|20.0|?",
		"BROKER|ADDRESS|RACK|ANSWERS|LEADERS|REPLICAS|SIZE|DISK-USED",
		"1|a:1|-|yes|8|9|512|80.0%",
		"2|-|-|no (unlisted)|0|4|?|?",
		"BROKER|PARTITIONS|CONNECT|NO-OP|LEADER-ACK|FULL-ACK|END-TO-END|AVAILABILITY|LOST|REPEATED|OUT-OF-ORDER|FAILURE",
		"1|1|5.00ms|1.00ms|3.00ms|9.00ms|?|99.5%|1|2|3|-",
		"2|0|?|?|-|-|-|-|0|0|0|dial_failed",
		"Estimates, not measurements: where the time of a produce with acks=all goes",
		"BROKER|NETWORK-AND-QUEUES|LEADER-WRITE|REPLICATION|LARGEST",
		"1|1.00ms|2.00ms|6.00ms|replication",
		"Uncovered brokers: broker 2 leads no partition of the topic, so it gets no records",
	})
}

func TestTheHeadingNamesOnlyAControllerThatTheClusterTells(t *testing.T) {
	for _, c := range []struct {
		controller *int32
		quorum     cluster.Availability
		want       string
		explained  bool
	}{
		{controller: new(int32(0)), quorum: cluster.Unsupported, want: "Cluster: 1 broker, controller 0"},
		{quorum: cluster.Unsupported, want: "Cluster: 1 broker", explained: true},
		{quorum: cluster.Denied, want: "Cluster: 1 broker", explained: true},
		{quorum: cluster.Unknown, want: "Cluster: 1 broker, controller ?", explained: true},
	} {
		state := clusterState{Summary: &cluster.Summary{}, Controller: c.controller, Brokers: []cluster.Broker{{}}}
		state.Checks.Quorum.Availability = c.quorum
		var printed strings.Builder
		require.NoError(t, clusterSection(state).write(&printed))
		assert.Equal(t, c.want, cells(printed.String())[0])
		assert.Equal(t, c.explained, strings.Contains(printed.String(), "quorum"), c.want)
	}
}

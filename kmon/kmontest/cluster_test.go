package kmontest_test

import (
	"crypto/tls"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/kmon/kmontest"
)

func leaders(c *kmontest.Cluster) []int32 {
	var ids []int32
	for _, p := range c.Kfake().PartitionInfos(topic) {
		ids = append(ids, p.Leader)
	}
	return ids
}

func TestLeadersAreSpreadRoundRobin(t *testing.T) {
	assert.Equal(t, []int32{0, 1, 2, 0, 1, 2}, leaders(newCluster(t)))
	assert.Equal(t, []int32{0, 1, 2, 3, 0, 1}, leaders(newCluster(t, kmontest.WithBrokers(4))))
}

func TestNewClusterRejectsBadOptions(t *testing.T) {
	for want, opts := range map[string][]kmontest.Option{
		"at least one broker":    {kmontest.WithBrokers(0)},
		"at least one partition": {kmontest.WithTopic(topic, 0)},
		"TOPIC_ALREADY_EXISTS":   {kmontest.WithTopic(topic, 1), kmontest.WithTopic(topic, 2)},
		"both a server and":      {kmontest.WithTLS(new(tls.Config), nil)},
		"use WithTLS":            {kmontest.WithKfakeOptions(kfake.TLS(new(tls.Config)))},
	} {
		_, err := kmontest.NewCluster(opts...)
		assert.ErrorContains(t, err, want)
	}
}

func TestBadArgumentsPanicWithoutATest(t *testing.T) {
	c := newCluster(t)
	for want, stage := range map[string]func(){
		`SilenceBroker: no broker 3; the brokers are [0 1 2]`:                                   func() { c.SilenceBroker(3) },
		`RefuseDials: no broker -1; the brokers are [0 1 2]`:                                    func() { c.RefuseDials(0, -1) },
		`SlowBroker: the duration -1s is not between 1ns and 596h31m23.647s`:                    func() { c.SlowBroker(0, -time.Second) },
		`Throttle: the duration 5ns is not between 1ms and 596h31m23.647s`:                      func() { c.Throttle(0, 5) },
		`FailPartition: no topic "order"; WithTopic made ["orders"]`:                            func() { c.FailPartition("order", 0, kerr.InvalidRecord) },
		`FailPartition: topic "orders" has no partition 6, only 0 to 5`:                         func() { c.FailPartition(topic, 6, kerr.InvalidRecord) },
		`FailHeartbeats: the group is empty`:                                                    func() { c.FailHeartbeats("", kerr.UnknownMemberID) },
		`FailCommits: the Kafka error is nil`:                                                   func() { c.FailCommits(group, nil) },
		`FailRequests: no Kafka request has key 999`:                                            func() { c.FailRequests(999, kerr.InvalidRequest) },
		`KillMember: no client with ID "a" is connected, only []`:                               func() { c.KillMember("a") },
		`MoveLeaders: no topic "order"; WithTopic made ["orders"]`:                              func() { c.MoveLeaders("order") },
		`MoveLeaders: there is no other broker to move to`:                                      func() { newCluster(t, kmontest.WithBrokers(1)).MoveLeaders() },
		`OpenTransaction: topic "orders" has no partition -1, only 0 to 5`:                      func() { c.OpenTransaction(topic, -1) },
		`CorruptBatch: no topic "order"; WithTopic made ["orders"]`:                             func() { c.CorruptBatch("order", 0, 0) },
		`CorruptBatch: the offset -1 is negative`:                                               func() { c.CorruptBatch(topic, 0, -1) },
		`AdvanceRetention: offset 1 is outside partition 0 of "orders", which runs from 0 to 0`: func() { c.AdvanceRetention(topic, 0, 1) },
	} {
		assert.PanicsWithValue(t, "kmontest: "+want, stage)
	}
}

func TestAClosedClusterDoesNotHang(t *testing.T) {
	c := newCluster(t)
	moved := c.MoveLeaders()
	refused := c.RefuseDials()
	open := c.OpenTransaction(topic, 0)
	c.Close()
	open.Undo()
	moved.Undo()
	refused.Undo()

	_, err := net.Dial("tcp", c.SeedBrokers()[0])
	require.ErrorIs(t, err, syscall.ECONNREFUSED, "Undo must not reopen a port")
	assert.PanicsWithValue(t, "kmontest: MoveLeaders: the cluster is closed", func() { c.MoveLeaders() })
}

func TestFaultsHoldForAClientWithOnlySeedsOverTLSAndSASL(t *testing.T) {
	opts, clientTLS, login := secured(t)
	c := newCluster(t, opts...)
	announced := make(throttles, 1)
	cl := newClient(t, nil, kgo.SeedBrokers(c.SeedBrokers()...), kgo.DialTLSConfig(clientTLS), login, kgo.WithHooks(announced))

	quota := c.Throttle(0, time.Millisecond)
	require.NoError(t, produce(t, cl, 0))
	assert.Equal(t, time.Millisecond, <-announced)
	quota.Undo()

	silence := c.SilenceBroker(0, kmsg.Produce)
	outcome := send(t, cl, 0)
	require.Eventually(t, func() bool { return silence.Hits() == 1 }, time.Minute, time.Millisecond)
	assert.Empty(t, outcome)
	silence.Undo()
	require.NoError(t, <-outcome)

	open := c.OpenTransaction(topic, 1)
	assert.Zero(t, c.Kfake().PartitionInfo(topic, 1).LastStableOffset)
	open.Undo()
	assert.EqualValues(t, 2, c.Kfake().PartitionInfo(topic, 1).LastStableOffset)

	corruption := c.CorruptBatch(topic, 0, 0)
	cl.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().AtStart()}})
	require.ErrorContains(t, cl.PollFetches(within(t, time.Minute)).Err(), "crc")
	corruption.Undo()

	refusal := c.RefuseDials()
	assert.Positive(t, refusal.Hits())
	_, err := net.Dial("tcp", c.SeedBrokers()[0])
	require.ErrorIs(t, err, syscall.ECONNREFUSED)
	refusal.Undo()
	require.NoError(t, newClient(t, c.ClientOptions(), login).Ping(t.Context()))
}

func TestABrokerHangsUpOnWhatIsNotKafka(t *testing.T) {
	c := newCluster(t)
	for name, junk := range map[string]string{
		"huge":        "GET ",
		"short":       "\x00\x00\x00\x01\x00",
		"unknown key": "\x00\x00\x00\x0a\x7f\xff\x00\x00\x00\x00\x00\x00\xff\xff",
	} {
		conn, err := net.Dial("tcp", c.SeedBrokers()[0])
		require.NoError(t, err)
		_, err = io.WriteString(conn, junk)
		require.NoError(t, err)
		_, err = conn.Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF, name)
		conn.Close()
	}
}

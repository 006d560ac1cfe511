package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/kmon/kmontest"
)

const topic = "orders"

type outcome struct {
	code           int
	stdout, stderr string
}

// runPerf gives so much time that only the flags decide when a run ends.
func runPerf(t *testing.T, flags string) outcome {
	var stdout, stderr strings.Builder
	code := run(t.Context(), strings.Fields("-duration 1m -timeout 1m -records 100 "+flags), &stdout, &stderr)
	return outcome{code, stdout.String(), stderr.String()}
}

func newCluster(t *testing.T) (_ *kmontest.Kit, brokersFlag string) {
	kit := kmontest.New(t, kmontest.WithTopic(topic, 1))
	return kit, "-brokers " + strings.Join(kit.SeedBrokers(), ",")
}

func topicsOf(t *testing.T, kit *kmontest.Kit) []string {
	topics, err := kadm.NewClient(kit.NewClient()).ListTopics(t.Context())
	require.NoError(t, err)
	return topics.Names()
}

func TestAdviceFollowsTheFlagsAndTheGoal(t *testing.T) {
	got := runPerf(t, "-acks 1 -compression none -linger 20ms -replicas 1")
	require.Equal(t, exitOK, got.code, got.stderr)
	assert.Contains(t, got.stdout, "fake cluster")
	assert.Contains(t, got.stdout, "Sent 100 records: 100 acknowledged, 100 read, 0 repeated.")
	for _, code := range []string{"weak_acks", "no_compression", "long_linger", "few_replicas"} {
		assert.Contains(t, got.stdout, code)
	}

	got = runPerf(t, "-acks 1 -goal throughput")
	assert.Contains(t, got.stdout, "Advice for throughput: none.")
}

func TestTheDurationAndRateBoundTheCount(t *testing.T) {
	got := runPerf(t, "-rate 1 -duration 1s")
	require.Equal(t, exitOK, got.code, got.stderr)
	assert.Contains(t, got.stdout, "Sent 1 record: 1 acknowledged, 1 read")
}

func TestOnlyItsOwnTopicIsDeleted(t *testing.T) {
	kit, brokers := newCluster(t)
	for _, flags := range []string{"", " -topic " + topic, " -topic " + topic} {
		got := runPerf(t, brokers+flags)
		require.Equal(t, exitOK, got.code, got.stderr)
		assert.Contains(t, got.stdout, "100 read, 0 repeated")
		assert.Equal(t, []string{topic}, topicsOf(t, kit))
	}
	assert.EqualValues(t, 200, kit.Kfake().PartitionInfo(topic, 0).HighWatermark)

	got := runPerf(t, brokers+" -topic absent")
	assert.Equal(t, exitFailed, got.code)
	assert.Contains(t, got.stderr, "cannot read topic absent: UNKNOWN_TOPIC_OR_PARTITION")
	assert.Equal(t, []string{topic}, topicsOf(t, kit))
}

func TestAnInterruptAfterProgressDeletesTheTopic(t *testing.T) {
	kit, brokers := newCluster(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	printed, stdout := io.Pipe()
	var stderr strings.Builder
	exited := make(chan int, 1)
	go func() {
		defer stdout.Close()
		exited <- run(ctx, strings.Fields(brokers+" -rate 10 -duration 1m -progress 10ms"), stdout, &stderr)
	}()
	for lines := bufio.NewScanner(printed); lines.Scan(); {
		if strings.Contains(lines.Text(), "s  acked ") && ctx.Err() == nil {
			assert.Len(t, topicsOf(t, kit), 2)
			interrupt()
		}
	}
	assert.Equal(t, exitFailed, <-exited)
	assert.Equal(t, "perf: interrupted\n", stderr.String())
	assert.Equal(t, []string{topic}, topicsOf(t, kit))
}

func TestAFailedRecordFailsTheRunButStillGetsAdvice(t *testing.T) {
	kit, brokers := newCluster(t)
	got := runPerf(t, brokers+" -record-size 2000 -batch-bytes 1000")
	assert.Equal(t, exitFailed, got.code)
	assert.Contains(t, got.stderr, "producing: MESSAGE_TOO_LARGE")
	assert.Contains(t, got.stdout, "large_records")
	assert.Equal(t, []string{topic}, topicsOf(t, kit))
}

func TestRecordsThatAreNotReadFailTheRun(t *testing.T) {
	kit, _ := newCluster(t)
	cfg, err := parseFlags(strings.Fields("-records 1 -timeout 50ms"), io.Discard)
	require.NoError(t, err)
	kit.SilenceBroker(kmontest.AllBrokers)
	_, err = runLoad(t.Context(), cfg, kit.NewClient(kgo.DefaultProduceTopic(topic)), kit.NewClient(), func(string) {})
	assert.EqualError(t, err, "sent 1 record, with 1 not acknowledged and 1 not read within -timeout 50ms")
}

func TestRefusalsAreNamed(t *testing.T) {
	kit, brokers := newCluster(t)
	kit.FailRequests(kmsg.DescribeConfigs, kerr.TopicAuthorizationFailed)
	kit.FailRequests(kmsg.DeleteTopics, kerr.TopicAuthorizationFailed)
	got := runPerf(t, brokers)
	assert.Equal(t, exitFailed, got.code)
	assert.Regexp(t, "may miss the topic's settings.*TOPIC_AUTHORIZATION_FAILED", got.stdout)
	assert.Regexp(t, `topic kmon-perf-\w+ may be left behind`, got.stderr)

	kit.Kfake().ControlKey(kmsg.CreateTopics.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.CreateTopicsResponse)
		response.Topics = []kmsg.CreateTopicsResponseTopic{{
			Topic:     request.(*kmsg.CreateTopicsRequest).Topics[0].Topic,
			ErrorCode: kerr.PolicyViolation.Code, ErrorMessage: new("\x1b[2Jask first"),
		}}
		return response, nil, true
	})
	got = runPerf(t, brokers)
	assert.Equal(t, exitFailed, got.code)
	assert.Regexp(t, `^perf: cannot create topic .*POLICY_VIOLATION.*\\u001b\[2Jask first\n$`, got.stderr)
}

func TestAnUnreachableClusterFails(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	address := silent.Addr().String()
	assert.Equal(t,
		outcome{exitFailed, "", "perf: cannot reach the cluster at " + address + ": no answer within 100ms\n"},
		runPerf(t, "-timeout 100ms -brokers "+address))

	silent.Close()
	got := runPerf(t, "-brokers "+address)
	assert.Equal(t, exitFailed, got.code)
	assert.Contains(t, got.stderr, "connection refused")
}

func TestTheFileTakesThePlaceOfTheFakeCluster(t *testing.T) {
	kit, _ := newCluster(t)
	path := filepath.Join(t.TempDir(), "client.properties")
	require.NoError(t, os.WriteFile(path, []byte("bootstrap.servers="+strings.Join(kit.SeedBrokers(), ",")), 0o600))
	got := runPerf(t, "-command-config "+path+" -topic "+topic)
	require.Equal(t, exitOK, got.code, got.stderr)
	assert.NotContains(t, got.stdout, "fake cluster")
	assert.Contains(t, got.stdout, "to the 1 partition of orders")
	assert.EqualValues(t, 100, kit.Kfake().PartitionInfo(topic, 0).HighWatermark)

	require.NoError(t, os.WriteFile(path, []byte("security.protocol=SSL"), 0o600))
	got = runPerf(t, "-command-config "+path)
	assert.Equal(t, exitUsage, got.code)
	assert.Contains(t, got.stderr, "no brokers")
}

func TestBadFlagsAreExplained(t *testing.T) {
	for flags, want := range map[string]string{
		"stray":                "unexpected argument",
		"-brokers=":            "no brokers",
		"-records 0":           "-records 0 is not from 1",
		"-records 9000000":     "keeps records in memory",
		"-record-size 19":      "-record-size 19 is not from 20",
		"-rate -1":             "-rate -1 is not",
		"-duration 0":          "-duration 0s is not",
		"-linger 2m":           "-linger 2m0s is not",
		"-compressible NaN":    "-compressible NaN is not",
		"-acks 2":              "not all, 1 or 0",
		"-compression brotli":  "not none, gzip",
		"-goal speed":          "not throughput",
		"-topic a/b":           "a topic's name",
		"-topic a":             "need -brokers",
		"-tls":                 "need -brokers",
		"-topic a -replicas 1": "not for -topic",
	} {
		got := runPerf(t, flags)
		assert.Equal(t, exitUsage, got.code, flags)
		assert.Empty(t, got.stdout, flags)
		assert.Contains(t, strings.Split(got.stderr, "\n")[0], want, flags)
	}
}

package main

import (
	"context"
	"io"
	"net"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/kmon/kmontest"
)

type outcome struct {
	exitCode       int
	stdout, stderr string
}

func runWith(ctx context.Context, args ...string) outcome {
	var stdout, stderr strings.Builder
	exitCode := run(ctx, args, &stdout, &stderr)
	return outcome{exitCode, stdout.String(), stderr.String()}
}

func TestShowsTheFiveSignalsAndEndsByItself(t *testing.T) {
	t.Parallel()
	got := runWith(t.Context(), "-duration", "4s", "-fault", "none")
	require.Equal(t, exitOK, got.exitCode, got.stderr)
	assert.NotContains(t, got.stdout, "\x1b", "piped output is plain text")

	_, last, finished := strings.Cut(got.stdout, "(finished)")
	require.True(t, finished, got.stdout)
	assert.Regexp(t, `producer +alive +0\n`, last)
	assert.Regexp(t, `PRODUCE RTT\n([012] +\d+ +mean \S+, max \S+\n){3}`, last)
	assert.Regexp(t, `consumer-1 +alive, \S+ ago +\d+ \+ \d+ +[1-9].* mean \S+, max \S+\n`, last)
	assert.Regexp(t, `consumer-4 +alive`, last)
	assert.Contains(t, last, "No findings\n")
	counts := regexp.MustCompile(`([1-9]\d*) sent, (\d+) consumed`).FindStringSubmatch(last)
	require.NotNil(t, counts, last)
	assert.Equal(t, counts[1], counts[2])
}

func TestInterruptRemovesOnlyItsOwnTopicsAndGroup(t *testing.T) {
	t.Parallel()
	kit := kmontest.New(t, kmontest.WithTopic("theirs", 1))
	admin := kadm.NewClient(kit.NewClient())
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	ended := make(chan outcome, 1)
	spaced := " " + strings.Join(kit.SeedBrokers(), " , ") + ", "
	go func() { ended <- runWith(ctx, "-duration", "0", "-brokers", spaced) }()

	require.EventuallyWithT(t, func(t *assert.CollectT) {
		topics, groups := contents(t, admin)
		require.Len(t, topics, 3)
		require.Len(t, groups, 1)
	}, time.Minute, 20*time.Millisecond)
	interrupt()

	got := <-ended
	assert.Equal(t, exitOK, got.exitCode, got.stderr)
	requireOnly(t, admin, "theirs")
}

func TestClosedOutputStillCleansUp(t *testing.T) {
	t.Parallel()
	kit := kmontest.New(t)
	reader, closed := io.Pipe()
	require.NoError(t, reader.Close())
	var stderr strings.Builder

	exitCode := run(t.Context(), []string{"-duration", "0", "-brokers", kit.SeedBrokers()[0]}, closed, &stderr)
	assert.Equal(t, exitFailed, exitCode)
	assert.Contains(t, stderr.String(), "writing the summary")
	requireOnly(t, kadm.NewClient(kit.NewClient()))
}

func TestRefusedTopicIsNamed(t *testing.T) {
	t.Parallel()
	kit := kmontest.New(t)
	refusal := kit.FailRequests(kmsg.CreateTopics, kerr.TopicAuthorizationFailed)

	got := runWith(t.Context(), "-brokers", kit.SeedBrokers()[0])
	require.Positive(t, refusal.Hits())
	assert.Equal(t, exitFailed, got.exitCode)
	assert.Regexp(t, `^demo: creating topic kmon-demo-\w+-orders: TOPIC_AUTHORIZATION_FAILED.*\n$`, got.stderr)
}

func TestClosedPortIsAClearError(t *testing.T) {
	// Not parallel: another test's broker could take the port.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	requireUnreachable(t, listener.Addr().String(), "refused")
}

func TestSilentClusterIsAClearError(t *testing.T) {
	t.Parallel()
	kit := kmontest.New(t)
	silence := kit.SilenceBroker(kmontest.AllBrokers)
	requireUnreachable(t, strings.Join(kit.SeedBrokers(), ","), "no answer in 10s")
	assert.Positive(t, silence.Hits())
}

func TestBadFlagsAreExplained(t *testing.T) {
	for explanation, args := range map[string][]string{
		"is negative":         {"-duration", "-1s"},
		`invalid value "20"`:  {"-duration", "20"},
		"the list is empty":   {"-brokers", " , "},
		"unexpected argument": {"extra"},
		"not defined: -nope":  {"-nope"},
		`"nope"; choose from under-replicated, silent-broker`: {"-fault", "nope"},
		"-fault cannot go with -brokers":                      {"-fault", "quota", "-brokers", "127.0.0.1:1"},
	} {
		got := runWith(t.Context(), args...)
		assert.Equal(t, exitUsage, got.exitCode, args)
		assert.Contains(t, got.stderr, explanation)
		assert.Contains(t, got.stderr, "Usage")
		assert.Empty(t, got.stdout)
	}
}

func requireUnreachable(t *testing.T, brokers, reason string) {
	t.Helper()
	began := time.Now()
	got := runWith(t.Context(), "-brokers", brokers)
	assert.Less(t, time.Since(began), 15*time.Second)
	assert.Equal(t, exitFailed, got.exitCode)
	assert.Contains(t, got.stderr, "cannot reach Kafka at "+brokers)
	assert.Contains(t, got.stderr, reason)
	assert.Empty(t, got.stdout)
}

// requireOnly waits, since the client keeps metadata for a few seconds.
func requireOnly(t *testing.T, admin *kadm.Client, wantTopics ...string) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		topics, groups := contents(t, admin)
		assert.ElementsMatch(t, wantTopics, topics)
		assert.Empty(t, groups)
	}, time.Minute, 20*time.Millisecond)
}

func contents(t require.TestingT, admin *kadm.Client) (topics, groups []string) {
	listedTopics, err := admin.ListTopics(context.Background())
	require.NoError(t, err)
	listedGroups, err := admin.ListGroups(context.Background())
	require.NoError(t, err)
	return listedTopics.Names(), listedGroups.Groups()
}

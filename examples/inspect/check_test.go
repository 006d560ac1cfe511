package main

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/kmon/kmontest"
)

// join gives a group a member that owns the partition and never commits.
func (f fixture) join(group string) {
	assigned := make(chan struct{})
	member, err := kgo.NewClient(
		kgo.SeedBrokers(f.ListenAddrs()...), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit(),
		kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) { close(assigned) }),
	)
	require.NoError(f.t, err)
	f.t.Cleanup(member.Close)
	<-assigned
	f.t.Setenv(envBrokers, f.brokers)
}

// reasons gives each reason of a run with -json as its result and code.
func (o outcome) reasons(t *testing.T) []string {
	t.Helper()
	var seen snapshot
	require.NoError(t, json.Unmarshal([]byte(o.stdout), &seen), o.stderr)
	var reasons []string
	for _, r := range seen.Check.Reasons {
		reasons = append(reasons, string(r.Result)+" "+r.Code)
	}
	return reasons
}

func TestASingleRunSaysHowLongARecordHasWaited(t *testing.T) {
	f := newFixture(t, nil)
	f.commit("mail", 4)
	f.join("mail")

	got := runInspect(t)
	assert.Equal(t, exitOK, got.code)
	assert.Regexp(t, `(?m)^mail +classic +Stable .* waiting for 2h0m\d+s \(too_early\)$`, got.stdout)
	assert.Regexp(t, `(?m)^mail +orders +0 +4 .* waiting for 2h0m\d+s \(too_early\) `, got.stdout)
	assert.Contains(t, got.stdout, "-check watches its commit")
	assert.NotContains(t, got.stdout, "Check:")
}

func TestAnOldRecordIsTroubleOnlyOnEvidence(t *testing.T) {
	f := newFixture(t, nil)
	f.commit("mail", 4)
	f.join("mail")

	got := runInspect(t, "-check", "-watch", "100ms")
	assert.Equal(t, exitTrouble, got.code, got.stderr)
	assert.Contains(t, got.stdout, "Check: trouble\n")
	assert.Regexp(t, `trouble +commit_not_moving +mail +.* offset 4 has waited 2h0m\d+s, and the commit did not move in `, got.stdout)

	for flags, want := range map[string]struct {
		code    int
		reasons []string
	}{
		"-check -watch 0":                  {exitUndecided, []string{"undecided too_early"}},
		"-max-time-lag 1h -watch 0":        {exitTrouble, []string{"trouble time_lag_exceeded"}},
		"-max-time-lag 3h":                 {exitOK, nil},
		"-check -group absent":             {exitUndecided, []string{"undecided GROUP_ID_NOT_FOUND"}},
		"-check -group-pattern ^misspelt$": {exitUndecided, []string{"undecided no_groups"}},
	} {
		got := runInspect(t, append(strings.Fields(flags), "-json")...)
		assert.Equal(t, want.code, got.code, flags)
		assert.Equal(t, want.reasons, got.reasons(t), flags)
	}
}

// checkWhile runs inspect with -json, and calls step five times a second meanwhile.
func (f fixture) checkWhile(step func(), flags ...string) outcome {
	done := make(chan outcome)
	go func() { done <- runInspect(f.t, append(flags, "-json", "-brokers", f.brokers)...) }()
	for {
		select {
		case got := <-done:
			return got
		case <-time.After(200 * time.Millisecond):
			step()
		}
	}
}

// produceEvent writes a record whose timestamp is an event time, and returns its offset.
func (f fixture) produceEvent() int64 {
	record := &kgo.Record{Topic: topic, Timestamp: time.Now().Add(-recordAge)}
	require.NoError(f.t, f.client.ProduceSync(f.t.Context(), record).FirstErr())
	return record.Offset
}

func TestAConsumerOfEventTimesThatAssignsItselfIsHealthy(t *testing.T) {
	for _, flag := range []string{"-check", "-max-time-lag=1m"} {
		f := newFixture(t, nil)
		f.commit("flink", 9)
		atFirst := runInspect(t, "-brokers", f.brokers, "-json", flag, "-watch", "0")
		require.Equal(t, exitTrouble, atFirst.code, "one sample cannot tell")

		// The commit stays one record behind.
		got := f.checkWhile(func() { f.commit("flink", f.produceEvent()) }, flag, "-watch", "5s")
		assert.Equal(t, exitOK, got.code, flag)
		assert.Empty(t, got.reasons(t), flag)
	}
}

func TestAnOldTimestampCountsUnlessNewRecordsHaveOldOnesToo(t *testing.T) {
	if testing.Short() {
		t.Skip("it watches for 12 s")
	}
	for want, step := range map[string]func(fixture){
		"trouble time_lag_exceeded":  func(fixture) {},
		"undecided time_lag_unknown": func(f fixture) { f.produceEvent() },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, nil)
			f.commit("mail", 4)
			got := f.checkWhile(func() { step(f) }, "-max-time-lag", "1h", "-watch", "12s")
			assert.Equal(t, []string{want}, got.reasons(t))
		})
	}
}

func TestAGroupThatCatchesUpIsHealthy(t *testing.T) {
	f := newFixture(t, nil)
	f.commit("mail", 4)
	f.join("mail")
	cfg, err := parseFlags([]string{"-check", "-watch", "100ms"}, t.Output())
	require.NoError(t, err)
	s, err := newSampler(cfg)
	require.NoError(t, err)
	defer s.close()
	snap, err := s.check(t.Context(), cfg)
	require.NoError(t, err)
	require.Equal(t, trouble, snap.Check.Result)

	member := snap.Groups[0].Members[0].ID
	commit := kmsg.NewPtrOffsetCommitRequest()
	commit.Group = "mail"
	commit.MemberID = member
	commit.Generation = 1
	commit.Topics = []kmsg.OffsetCommitRequestTopic{{
		Topic: topic, TopicID: f.TopicInfo(topic).TopicID, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 5, LeaderEpoch: -1}},
	}}
	client, err := kgo.NewClient(cfg.clientOpts...)
	require.NoError(t, err)
	defer client.Close()
	_, err = commit.RequestWith(t.Context(), client)
	require.NoError(t, err)

	snap, err = s.check(t.Context(), cfg)
	require.NoError(t, err)
	require.Greater(t, snap.Groups[0].TimeLag.Duration(), time.Hour)
	assert.Equal(t, &verdict{Result: healthy, Reasons: []reason{}}, snap.Check)
}

func TestTheClusterAndTheCanaryAreChecked(t *testing.T) {
	c := newCluster(t)
	got := runInspect(t, "-check", "-canary", topic)
	assert.Equal(t, exitOK, got.code, got.stdout)
	assert.Contains(t, got.stdout, "Check: healthy\n")

	denied := c.FailRequests(kmsg.DescribeLogDirs, kerr.ClusterAuthorizationFailed)
	got = runInspect(t, "-check", "-json")
	assert.Equal(t, exitUndecided, got.code)
	assert.Equal(t, []string{"undecided log_dirs"}, got.reasons(t))
	denied.Undo()

	unlisted := c.FailRequests(kmsg.ListGroups, kerr.ClusterAuthorizationFailed)
	got = runInspect(t, "-check", "-json")
	assert.Equal(t, exitFailed, got.code)
	assert.Equal(t, []string{"undecided incomplete"}, got.reasons(t))
	unlisted.Undo()

	c.FailRequests(kmsg.Produce, kerr.PolicyViolation)
	for _, canaryTopic := range []string{topic, "absent"} {
		got = runInspect(t, "-check", "-json", "-canary", canaryTopic)
		assert.Equal(t, exitTrouble, got.code)
		assert.Contains(t, got.reasons(t), "trouble canary_failing")
	}
}

func TestABrokerThatIsDownIsTroubleThoughTheSampleIsIncomplete(t *testing.T) {
	newCluster(t).RefuseDials(1)
	got := runInspect(t, "-check", "-json")
	assert.Equal(t, exitTrouble, got.code)
	assert.Subset(t, got.reasons(t), []string{"trouble broker_down", "undecided incomplete"})
}

func TestAClusterWithNoTopicsIsHealthy(t *testing.T) {
	c, err := kmontest.NewCluster()
	require.NoError(t, err)
	defer c.Close()
	got := runInspect(t, "-check", "-brokers", strings.Join(c.SeedBrokers(), ","))
	assert.Equal(t, exitOK, got.code, got.stdout)
}

func TestAnOfflinePartitionIsTrouble(t *testing.T) {
	c := newCluster(t)
	client, err := kgo.NewClient(c.ClientOptions()...)
	require.NoError(t, err)
	defer client.Close()
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), client)
	require.NoError(t, err)
	metadata.Topics[0].Partitions[0].Leader = -1
	c.Kfake().ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.Kfake().KeepControl()
		response := *metadata
		response.Version = request.GetVersion()
		return &response, nil, true
	})

	got := runInspect(t, "-check", "-json")
	assert.Equal(t, exitTrouble, got.code)
	assert.Contains(t, got.reasons(t), "trouble partition_offline")
}

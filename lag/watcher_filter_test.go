//go:build synctests

package lag_test

import (
	"encoding/json"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
	"example.com/kmon/lag"
)

var withoutAudit = lag.WithoutTopicPattern(regexp.MustCompile(`^aud`))

func (f *fixture) groupNames() (names []string) {
	for _, g := range f.Groups() {
		names = append(names, g.Name)
	}
	return names
}

// joinReading adds a member that never polls, and commits only when the test does.
func (f *fixture) joinReading(group string, topics ...string) *kgo.Client {
	return f.client(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topics...), kgo.DisableAutoCommit(), kgo.FetchMaxWait(time.Minute))
}

func (f *fixture) produceToAudit(n int) {
	for range n {
		require.NoError(f.t, f.admin.ProduceSync(f.t.Context(), &kgo.Record{Topic: "audit"}).FirstErr())
	}
}

// newUnfiltered returns a second Watcher, to show what the filter hides.
func (f *fixture) newUnfiltered() *lag.Watcher {
	w, err := lag.NewWatcher(f.ClientOptions())
	require.NoError(f.t, err)
	f.t.Cleanup(w.Close)
	return w
}

func TestAnExcludedGroupIsNotWatchedEvenIfItIsNamed(t *testing.T) {
	withoutTests := lag.WithoutGroupPattern(regexp.MustCompile(`test`))
	for name, c := range map[string]struct {
		opts []lag.WatcherOption
		want []string
	}{
		"of all groups":      {want: []string{"billing", "etl"}},
		"of a pattern":       {[]lag.WatcherOption{lag.WithGroupPattern(regexp.MustCompile(`^etl`))}, []string{"etl"}},
		"the only one named": {[]lag.WatcherOption{lag.WithGroups("etl-test-1")}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, 1, func(t *testing.T, f *fixture) {
				for _, group := range []string{"billing", "etl", "etl-test-1"} {
					f.commit(group, 0)
				}
				f.startWatcher(append(c.opts, withoutTests)...)
				assert.Equal(t, c.want, f.groupNames())
			})
		})
	}
}

func TestTroubleInAnExcludedTopicShowsNowhere(t *testing.T) {
	for name, opt := range map[string]lag.WatcherOption{"excluded": withoutAudit, "not included": lag.WithTopicPattern(regexp.MustCompile(`rder`))} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, 1, func(t *testing.T, f *fixture) {
				f.joinReading("billing", "orders", "audit")
				f.joinReading("billing", "orders", "audit")
				f.joinReading("auditor", "audit")
				f.WaitSettled("billing", 2)
				f.startWatcher(opt)
				f.Monitor.AttachWatcher(f.Watcher)
				unfiltered := f.newUnfiltered()
				time.Sleep(time.Minute)
				f.produceToAudit(5)
				time.Sleep(10 * time.Minute)
				require.Equal(t, lag.Stalled, unfiltered.Groups()[0].Status)
				require.Equal(t, lag.Stalled, unfiltered.Groups()[1].Status)

				require.Equal(t, []string{"billing"}, f.groupNames())
				g := f.group("billing")
				assert.Equal(t, lag.OK, g.Status)
				assert.Equal(t, new(int64(0)), g.Lag)
				assert.Len(t, g.Members, 2)
				assert.Nil(t, g.Skew, "one member seems to have nothing")
				report, err := json.Marshal(f.Monitor.Report())
				require.NoError(t, err)
				assert.NotContains(t, string(report), "audit")
				assert.Empty(t, f.Monitor.Report().Findings)
				f.RequireMetric(metrics.GroupLag.Name, 0, metrics.KeyTopic.String("orders"))
				assert.False(t, f.HasMetric(metrics.GroupLag.Name, metrics.KeyTopic.String("audit")))
				assert.False(t, f.HasMetric(metrics.GroupMembers.Name, metrics.KeyGroup.String("auditor")))

				fault := f.FailPartition("audit", 0, kerr.TopicAuthorizationFailed, kmsg.ListOffsets)
				time.Sleep(time.Minute)
				require.Positive(t, fault.Hits())
				assert.Equal(t, lag.OK, f.group("billing").Status)

				f.produce(0, 1)
				assert.Equal(t, "orders", f.WaitFinding(health.GroupStalled).Topic)
			}, kmontest.WithTopic("audit", 1))
		})
	}
}

func TestAGroupOfExcludedTopicsIsNotMeasuredUntilItReadsAnother(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, f *fixture) {
		member := f.joinReading("auditor", "audit")
		f.WaitSettled("auditor", 1)
		time.Sleep(time.Second)
		requests := f.countRequests()
		f.startWatcher(withoutAudit)
		time.Sleep(time.Minute)
		require.Positive(t, requests()["DescribeGroups"])
		assert.Zero(t, requests()["ListOffsets"])

		fault := f.FailRequests(kmsg.DescribeGroups, kerr.CoordinatorLoadInProgress)
		time.Sleep(time.Minute)
		require.Positive(t, fault.Hits())
		assert.Empty(t, f.Groups(), "a failure does not bring it back")
		fault.Undo()

		member.AddConsumeTopics("orders")
		time.Sleep(time.Minute)
		require.Len(t, f.group("auditor").Partitions, 1)
		assert.Equal(t, "orders", f.group("auditor").Partitions[0].Topic)
	}, kmontest.WithTopic("audit", 1))
}

func TestAPartitionStillWaitsItsTurnBehindAnExcludedTopic(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, f *fixture) {
		f.commit("billing", 0)
		member := f.joinReading("billing", "orders", "audit")
		f.WaitSettled("billing", 1)
		f.startWatcher(withoutAudit)
		f.produce(0, 10)
		f.produceToAudit(100)
		for offset := range int64(40) {
			time.Sleep(15 * time.Second)
			require.NoError(t, member.CommitRecords(t.Context(), &kgo.Record{Topic: "audit", Offset: offset}))
		}
		f.requireBilling(lag.OK, "buffered", 10)
	}, kmontest.WithTopic("audit", 1))
}

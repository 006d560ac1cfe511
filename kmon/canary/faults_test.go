//go:build synctests

package canary_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

func TestAFailingBrokerIsNamedAndDelaysNoOther(t *testing.T) {
	refuse := func(err *kerr.Error, key kmsg.Key) func(*fixture) *kmontest.Fault {
		return func(s *fixture) *kmontest.Fault { return s.FailPartition(topic, 0, err, key) }
	}
	for name, c := range map[string]struct {
		fault        func(*fixture) *kmontest.Fault
		stage, cause string
		availability float64
	}{
		"frozen":       {func(s *fixture) *kmontest.Fault { return s.SilenceBroker(0) }, "connect", "no_response", 0},
		"down":         {func(s *fixture) *kmontest.Fault { return s.RefuseDials(0) }, "connect", "dial_failed", 0},
		"stuck writes": {func(s *fixture) *kmontest.Fault { return s.SilenceBroker(0, kmsg.Produce) }, "leader_ack", "no_response", 0},
		"stuck reads":  {func(s *fixture) *kmontest.Fault { return s.SilenceBroker(0, kmsg.Fetch) }, "end_to_end", "no_response", 1},
		"bad disk":     {refuse(kerr.KafkaStorageError, kmsg.Produce), "leader_ack", "KAFKA_STORAGE_ERROR", 0},
		"reads denied": {refuse(kerr.TopicAuthorizationFailed, kmsg.Fetch), "end_to_end", "TOPIC_AUTHORIZATION_FAILED", 1},
	} {
		t.Run(name, func(t *testing.T) {
			withCanary(t, func(t *testing.T, s *fixture) {
				began, before := time.Now(), s.timed(1, "end_to_end")
				fault := c.fault(s)
				s.RequireQuiet(grace - time.Second)
				require.Positive(t, fault.Hits())
				s.WaitFinding(health.CanaryFailing)
				assert.LessOrEqual(t, time.Since(began), grace+15*time.Second)

				time.Sleep(time.Until(began.Add(16*interval + time.Second)))
				findings := s.canary.Findings()
				require.Len(t, findings, 1)
				f := findings[0]
				assert.Contains(t, f.Message, c.stage)
				assert.NotEmpty(t, f.Advice)
				assert.WithinDuration(t, began, f.Since, interval)
				assert.Equal(t, health.Finding{
					Code: s.canary.Codes()[0], Severity: health.Critical, Cause: c.cause, Topic: topic, Partitions: []int32{0},
					Cluster: "127.0.0.1:9092", Broker: new(int32(0)), Since: f.Since, Message: f.Message, Advice: f.Advice,
				}, f)
				assert.Equal(t, &c.availability, s.broker(0).Availability)
				assert.Nil(t, s.broker(0).Median.EndToEnd, "what is no longer measured is unknown")
				assert.Equal(t, before+16, s.timed(1, "end_to_end"))
				assert.Equal(t, new(0.0), s.broker(1).Median.EndToEnd)

				fault.Undo()
				s.WaitCleared(health.CanaryFailing)
				assert.Less(t, time.Since(began), 16*interval+45*time.Second)
				s.requireHealthy()
			})
		})
	}
}

func TestABrokerWithNoPartitionGivesAWarning(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		s := newFixture(t, kmontest.WithTopic(topic, 2))
		began, fault := time.Now(), s.RefuseDials(2)
		s.start(canary.WithGrace(10*time.Second), canary.WithInterval(time.Second))
		f := s.WaitFinding(health.CanaryFailing)
		require.Positive(t, fault.Hits())
		assert.InDelta(t, 10, time.Since(began).Seconds(), 3)
		assert.Equal(t, health.Warning, f.Severity)
		assert.Equal(t, new(int32(2)), f.Broker)
		assert.Empty(t, f.Partitions)
	})
}

func TestAPartitionWithNoLeaderIsNamed(t *testing.T) {
	withCanary(t, func(t *testing.T, s *fixture) {
		metadata, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new(topic)}}}).RequestWith(t.Context(), s.client())
		require.NoError(t, err)
		orphan := &metadata.Topics[0].Partitions[0] // kfake lists them in any order
		leader := orphan.Leader
		orphan.Leader = -1
		s.Kfake().ControlKey(int16(kmsg.Metadata), func(kmsg.Request) (kmsg.Response, error, bool) {
			s.Kfake().KeepControl()
			return metadata, nil, true
		})
		s.RequireQuiet(grace)
		require.Equal(t, []int32{leader}, s.canary.Snapshot().Uncovered)

		f := s.WaitFinding(health.CanaryFailing)
		assert.Equal(t, "LEADER_NOT_AVAILABLE", f.Cause)
		assert.Equal(t, []int32{orphan.Partition}, f.Partitions)
		assert.Nil(t, f.Broker)
	})
}

func TestRecordsThatNeverBecomeReadableAreNotCalledLost(t *testing.T) {
	withCanary(t, func(t *testing.T, s *fixture) {
		s.Kfake().ControlKey(int16(kmsg.Fetch), func(r kmsg.Request) (kmsg.Response, error, bool) {
			s.Kfake().KeepControl()
			asked := r.(*kmsg.FetchRequest).Topics[0]
			if asked.Partitions[0].Partition != 1 {
				return nil, nil, false
			}
			empty := r.ResponseKind().(*kmsg.FetchResponse)
			empty.Topics = []kmsg.FetchResponseTopic{{Topic: topic, TopicID: asked.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{{Partition: 1}}}}
			return empty, nil, true
		})
		written, read := s.end(1), s.timed(1, "end_to_end")
		f := s.WaitFinding(health.CanaryFailing)
		require.Greater(t, s.end(1), written)
		require.Equal(t, read, s.timed(1, "end_to_end"))
		assert.Equal(t, "not_fetched", f.Cause)
		assert.Zero(t, anomaliesOf(s.canary))
	})
}

func TestALongOutagePilesNothingUp(t *testing.T) {
	withCanary(t, func(t *testing.T, s *fixture) {
		outage := s.SilenceBroker(kmontest.AllBrokers)
		time.Sleep(2 * time.Minute)
		early, hits := runtime.NumGoroutine(), outage.Hits()
		time.Sleep(10 * time.Minute)
		require.Greater(t, outage.Hits(), hits+500)
		assert.Less(t, runtime.NumGoroutine(), early+50)
		assert.Len(t, s.canary.Findings(), 4, "one for the topic and one for each broker")

		outage.Undo()
		s.WaitCleared(health.CanaryFailing)
		s.requireHealthy()
	})
}

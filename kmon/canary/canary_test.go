//go:build synctests

package canary_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/text"
	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

func TestEachStageIsTimedByBroker(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		s := newFixture(t, kmontest.WithTopic(topic, 2))
		slow := s.SlowBroker(1, 10*time.Millisecond)
		s.start()
		require.NoError(t, s.canary.Wait(t.Context(), 3))
		require.Positive(t, slow.Hits())

		document, err := json.Marshal(s.canary.Snapshot())
		require.NoError(t, err)
		assert.JSONEq(t, `{"cluster": "127.0.0.1:9092", "topic": "canary", "uncovered_brokers": [2], "brokers": [
			{"id": 0, "partitions": [0], "availability": 1, "records_lost": 0, "records_repeated": 0, "records_out_of_order": 0,
			 "median": {"connect_seconds": 0, "no_op_seconds": 0, "leader_ack_seconds": 0, "full_ack_seconds": 0, "end_to_end_seconds": 0},
			 "produce_estimate": {"network_and_queues_seconds": 0, "leader_write_seconds": 0, "replication_seconds": 0, "largest": "network_and_queues"}},
			{"id": 1, "partitions": [1], "availability": 1, "records_lost": 0, "records_repeated": 0, "records_out_of_order": 0,
			 "median": {"connect_seconds": 0.01, "no_op_seconds": 0.01, "leader_ack_seconds": 0.01, "full_ack_seconds": 0.01, "end_to_end_seconds": 0.01},
			 "produce_estimate": {"network_and_queues_seconds": 0.01, "leader_write_seconds": 0, "replication_seconds": 0, "largest": "network_and_queues"}},
			{"id": 2, "partitions": [], "availability": null, "records_lost": 0, "records_repeated": 0, "records_out_of_order": 0,
			 "median": {"connect_seconds": 0, "no_op_seconds": 0, "leader_ack_seconds": null, "full_ack_seconds": null, "end_to_end_seconds": null},
			 "produce_estimate": null}]}`, string(document))

		fullAck := metrics.KeyStage.String("full_ack")
		s.RequireMetric(metrics.CanaryProbes.Name, 3, onBroker(1), fullAck)
		assert.InDelta(t, 0.03, s.HistogramSum(metrics.CanaryDuration.Name, onBroker(1), fullAck), 1e-9)
		s.RequireMetric(metrics.CanaryAvailability.Name, 1, onBroker(1))
		s.RequireMetric(metrics.CanaryPartitions.Name, 0, onBroker(2))
		assert.False(t, s.HasMetric(metrics.CanaryAvailability.Name, onBroker(2)))
	})
}

func TestTheEstimateNamesWhereTimeGoes(t *testing.T) {
	for largest, delays := range map[string]map[int16]time.Duration{
		"leader_write": {1: time.Second, -1: time.Second},
		"replication":  {-1: time.Second},
	} {
		t.Run(largest, func(t *testing.T) {
			kmontest.Virtual(t, func(t *testing.T) {
				s := newFixture(t, kmontest.WithBrokers(1), kmontest.WithTopic(topic, 1))
				s.Kfake().ControlKey(int16(kmsg.Produce), func(req kmsg.Request) (kmsg.Response, error, bool) {
					s.Kfake().SleepControl(func() { time.Sleep(delays[req.(*kmsg.ProduceRequest).Acks]) })
					return nil, nil, false
				})
				s.start()
				require.NoError(t, s.canary.Wait(t.Context(), 3))
				time.Sleep(time.Second)
				written := delays[1].Seconds()
				assert.Equal(t, &canary.Estimate{LeaderWrite: written, Replication: 1 - written, Largest: largest}, s.broker(0).Estimate)
			})
		})
	}
}

func TestAMissingTopicIsReportedAndNotCreated(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		s := newFixture(t)
		s.start()
		require.ErrorContains(t, s.canary.Wait(t.Context(), 1), "UNKNOWN_TOPIC_OR_PARTITION")
		f := s.WaitFinding(health.CanaryFailing)
		assert.Equal(t, "UNKNOWN_TOPIC_OR_PARTITION", f.Cause)
		assert.Nil(t, f.Broker)
		assert.Equal(t, f.Cause, s.canary.Snapshot().NotRunning)
		assert.Equal(t, []int32{0, 1, 2}, s.canary.Snapshot().Uncovered)

		_, err := s.admin().CreateTopic(t.Context(), 3, 3, nil, topic)
		require.NoError(t, err)
		s.WaitCleared(health.CanaryFailing)
		s.requireHealthy()
	})
}

func TestTheTopicIsCreatedOnRequestAndOnlyOnce(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		s := newFixture(t)
		refused := s.FailRequests(kmsg.CreateTopics, kerr.PolicyViolation)
		s.start(canary.WithTopicCreation())
		require.ErrorContains(t, s.canary.Wait(t.Context(), 1), "POLICY_VIOLATION")
		refused.Undo()
		time.Sleep(interval + time.Second)
		require.NoError(t, s.canary.Wait(t.Context(), 2))
		topics, err := s.admin().ListTopics(t.Context(), topic)
		require.NoError(t, err)
		assert.Len(t, topics[topic].Partitions, 3)
		assert.Equal(t, 3, topics[topic].Partitions.NumReplicas())

		_, err = s.admin().DeleteTopic(t.Context(), topic)
		require.NoError(t, err)
		assert.Equal(t, "UNKNOWN_TOPIC_OR_PARTITION", s.WaitFinding(health.CanaryFailing).Cause)
	})
}

func TestOnlyConnectionSettingsAreTaken(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		s := newFixture(t, kmontest.WithTopic(topic, 3))
		opts, err := s.Monitor.Wrap(append(s.ClientOptions(),
			kgo.ConsumerGroup("billing"), kgo.ConsumeTopics(topic), kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite())...)
		require.NoError(t, err)
		s.canary, err = canary.New(opts, topic, canary.WithMeterProvider(s.Provider))
		require.NoError(t, err)
		defer s.canary.Close()
		s.requireHealthy()
		assert.Empty(t, s.Monitor.Report().Findings)
		groups, err := s.admin().ListGroups(t.Context())
		require.NoError(t, err)
		assert.Empty(t, groups)
	})
}

func TestOnlyTheFirstBrokersGetHistogramsOfTheirOwn(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		s := newFixture(t, kmontest.WithBrokers(34), kmontest.WithTopic(topic, 1))
		s.start()
		require.NoError(t, s.canary.Wait(t.Context(), 1))
		assert.Equal(t, 1.0, s.timed(31, "no_op"))
		assert.False(t, s.HasMetric(metrics.CanaryDuration.Name, onBroker(32)))
		s.RequireMetric(metrics.SeriesFolded.Name, 2*5, metrics.KeyMetric.String(metrics.CanaryDuration.Name)) // brokers × stages
		s.RequireMetric(metrics.CanaryDuration.Name, 2, metrics.KeyBroker.String(text.Other), metrics.KeyStage.String("no_op"))
	})
}

func TestWaitEndsDespiteAFrozenBroker(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		s := newFixture(t, kmontest.WithTopic(topic, 3))
		s.SilenceBroker(0)
		s.start()
		hasty, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, s.canary.Wait(hasty, 2), context.DeadlineExceeded)
		require.ErrorContains(t, s.canary.Wait(t.Context(), 0), "at least once")

		require.NoError(t, s.canary.Wait(t.Context(), 2))
		assert.Equal(t, canary.Broker{ID: 0, Partitions: []int32{0}, Failure: "no_response"}, s.broker(0))
		assert.NotNil(t, s.broker(1).Median.EndToEnd)
	})
}

func TestCloseLeavesOnlyCounts(t *testing.T) {
	withCanary(t, func(t *testing.T, s *fixture) {
		s.SilenceBroker(1)
		s.WaitFinding(health.CanaryFailing)
		began := time.Now()
		s.canary.Close()
		s.canary.Close()
		assert.Less(t, time.Since(began), time.Second)

		assert.Empty(t, s.canary.Findings())
		assert.Equal(t, canary.Snapshot{Topic: topic, NotRunning: "closed", Brokers: []canary.Broker{}, Uncovered: []int32{}}, s.canary.Snapshot())
		require.ErrorContains(t, s.canary.Wait(t.Context(), 1), "closed")
		assert.False(t, s.HasMetric(metrics.CanaryAvailability.Name))
		assert.Equal(t, s.Metric(metrics.CanaryProbes.Name, onBroker(0), metrics.KeyStage.String("no_op")), s.timed(0, "no_op"))
	})
}

//go:build synctests

package canary_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/kmon/health"
)

const leaderAcks, allAcks int16 = 1, -1

// intercept keeps the next probe of partition 1 with these acks from the log, and
// returns its value. The broker answers that it is at offset, or hangs up if that is nil.
func (s *fixture) intercept(acks int16, offset *int64) []byte {
	s.t.Helper()
	caught := make(chan []byte, 1)
	s.Kfake().ControlKey(int16(kmsg.Produce), func(r kmsg.Request) (kmsg.Response, error, bool) {
		req := r.(*kmsg.ProduceRequest)
		probe := req.Topics[0].Partitions[0]
		if req.Acks != acks || probe.Partition != 1 {
			return nil, nil, false
		}
		caught <- probe.Records
		if offset == nil {
			return nil, errors.New("hanging up"), true
		}
		resp := req.ResponseKind().(*kmsg.ProduceResponse)
		resp.Topics = []kmsg.ProduceResponseTopic{{Topic: topic, TopicID: req.Topics[0].TopicID,
			Partitions: []kmsg.ProduceResponseTopicPartition{{Partition: 1, BaseOffset: *offset}}}}
		return resp, nil, true
	})

	var batch kmsg.RecordBatch
	var record kmsg.Record
	require.NoError(s.t, batch.ReadFrom(<-caught))
	require.NoError(s.t, record.ReadFrom(batch.Records))
	return record.Value
}

// nextFullAck returns the offset that partition 1 will give its next acks=all
// probe, which follows one with acks=1.
func (s *fixture) nextFullAck() *int64 { return new(s.end(1) + 1) }

func (s *fixture) end(partition int32) int64 {
	return s.Kfake().PartitionInfo(topic, partition).HighWatermark
}

func (s *fixture) append(values ...[]byte) {
	cl := s.client()
	for _, value := range values {
		require.NoError(s.t, cl.ProduceSync(s.t.Context(), &kgo.Record{Topic: topic, Partition: 1, Value: value}).FirstErr())
	}
}

// log returns the values in partition 1.
func (s *fixture) log() (values [][]byte) {
	cl := s.client(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {1: kgo.NewOffset().AtStart()}}))
	defer cl.Close()
	for end := s.end(1); int64(len(values)) < end; {
		cl.PollFetches(s.t.Context()).EachRecord(func(r *kgo.Record) { values = append(values, r.Value) })
	}
	return values
}

func (s *fixture) copiesOf(value []byte) int {
	return len(slices.DeleteFunc(s.log(), func(v []byte) bool { return !slices.Equal(v, value) }))
}

// requireAnomalies also requires that the finding clears and the count stays.
func (s *fixture) requireAnomalies(want anomalies, metric, cause string, severity health.Severity) {
	s.t.Helper()
	f := s.WaitFinding(health.CanaryFailing)
	assert.Equal(s.t, cause, f.Cause)
	assert.Equal(s.t, severity, f.Severity)
	assert.Equal(s.t, new(int32(1)), f.Broker)
	assert.Equal(s.t, []int32{1}, f.Partitions)
	s.WaitCleared(health.CanaryFailing)
	assert.Equal(s.t, want, anomaliesOf(s.canary))
	s.RequireMetric(metric, 1, onBroker(1))
	s.RequireMetric(metric, 0, onBroker(0))
}

func TestALostRecordIsDetected(t *testing.T) {
	for name, cut := range map[string]int64{"another takes its offset": 0, "the log ends far before it": 1000} {
		t.Run(name, func(t *testing.T) {
			withCanary(t, func(t *testing.T, s *fixture) {
				value := s.intercept(allAcks, new(*s.nextFullAck()+cut))
				require.Zero(t, s.copiesOf(value))
				s.requireAnomalies(anomalies{lost: 1}, metrics.CanaryLost.Name, "records_lost", health.Critical)
			})
		})
	}
}

func TestARepeatedRecordIsDetected(t *testing.T) {
	withCanary(t, func(t *testing.T, s *fixture) {
		value := s.log()[0]
		s.append(value)
		require.Equal(t, 2, s.copiesOf(value))
		s.requireAnomalies(anomalies{repeated: 1}, metrics.CanaryRepeated.Name, "records_repeated", health.Warning)
	})
}

func TestARecordOutOfOrderIsDetected(t *testing.T) {
	withCanary(t, func(t *testing.T, s *fixture) {
		offset := s.nextFullAck()
		value := s.intercept(allAcks, offset)
		time.Sleep(interval + time.Second)
		require.Greater(t, s.end(1), *offset, "later records have overtaken it")
		s.append(value)
		s.requireAnomalies(anomalies{outOfOrder: 1}, metrics.CanaryOutOfOrder.Name, "records_out_of_order", health.Warning)
	})
}

func TestNoAnomalyIsSeenWhereThereIsNone(t *testing.T) {
	for name, stage := range map[string]func(t *testing.T, s *fixture){
		"a retry whose first try was also written": func(t *testing.T, s *fixture) {
			value := s.intercept(allAcks, nil)
			s.append(value)
			require.Equal(t, 2, s.copiesOf(value))
		},
		"a loss that acks=1 allows": func(t *testing.T, s *fixture) {
			require.Zero(t, s.copiesOf(s.intercept(leaderAcks, new(s.end(1)))))
		},
		"a deposed leader's offset": func(t *testing.T, s *fixture) {
			require.Zero(t, s.copiesOf(s.intercept(leaderAcks, new(int64(0)))))
		},
		"writes that time out and land later": func(t *testing.T, s *fixture) {
			silence := s.SilenceBroker(1, kmsg.Produce)
			s.RequireQuiet(grace - interval)
			require.Greater(t, silence.Hits(), 2)
			silence.Undo()
		},
		"leaders that keep moving": func(t *testing.T, s *fixture) {
			for range 9 {
				require.Equal(t, 3, s.MoveLeaders().Hits())
				s.RequireQuiet(13 * time.Second)
			}
			s.RequireMetric(metrics.CanaryAvailability.Name, 1, onBroker(1))
		},
		"a short outage": func(t *testing.T, s *fixture) {
			outage := s.RefuseDials()
			s.RequireQuiet(grace - 2*interval)
			require.Equal(t, "dial_failed", s.canary.Snapshot().NotRunning)
			outage.Undo()
		},
		"other canaries": func(t *testing.T, s *fixture) {
			before, other := s.end(1), s.newCanary()
			require.NoError(t, other.Wait(t.Context(), 6))
			require.Greater(t, s.end(1)-before, int64(20))
			assert.Zero(t, anomaliesOf(other))
		},
		"foreign and newer records": func(_ *testing.T, s *fixture) {
			newer := slices.Clone(s.log()[0])
			newer[4]++
			s.append(nil, []byte("order 17"), []byte("KMNC\x01"), make([]byte, 900_000), newer)
		},
		"added partitions": func(t *testing.T, s *fixture) {
			_, err := s.admin().CreatePartitions(t.Context(), 3, topic)
			require.NoError(t, err)
			s.RequireQuiet(3 * interval)
			require.Positive(t, s.end(5))
		},
		"retention passing the reader": func(t *testing.T, s *fixture) {
			unread := s.FailPartition(topic, 1, kerr.KafkaStorageError, kmsg.Fetch)
			s.RequireQuiet(3 * interval)
			require.Positive(t, s.AdvanceRetention(topic, 1, s.end(1)-1).Hits())
			unread.Undo()
			s.WaitMetric(metrics.CanaryProbes.Name, 1, metrics.KeyError.String("OFFSET_OUT_OF_RANGE"))
		},
		"a topic made anew": func(t *testing.T, s *fixture) {
			_, err := s.admin().DeleteTopic(t.Context(), topic)
			require.NoError(t, err)
			_, err = s.admin().CreateTopic(t.Context(), 3, 3, nil, topic)
			require.NoError(t, err)
			require.Zero(t, s.end(1))
		},
	} {
		t.Run(name, func(t *testing.T) {
			withCanary(t, func(t *testing.T, s *fixture) {
				stage(t, s)
				s.requireHealthy()
			})
		})
	}
}

func TestARestartedCanaryIgnoresItsEarlierRecords(t *testing.T) {
	withCanary(t, func(t *testing.T, s *fixture) {
		earlier := s.log()
		require.NotEmpty(t, earlier)
		s.canary.Close()
		restarted := s.newCanary()
		require.NoError(t, restarted.Wait(t.Context(), 2))
		s.append(earlier...) // whose sequences the new canary has used too
		require.NoError(t, restarted.Wait(t.Context(), 6))
		assert.Zero(t, anomaliesOf(restarted))
		assert.Empty(t, restarted.Findings())
	})
}

//go:build synctests

package kmon_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/task"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/health"
)

// A shareWorker is the client "a" of a share group.
type shareWorker struct {
	*kgo.Client
	work    atomic.Int64 // the duration of each poll's work
	refused atomic.Int64 // the acknowledgements of a partition that franz-go has reported as failed
}

func (s *fixture) newShareWorker(opts ...kgo.Opt) *shareWorker {
	w := new(shareWorker)
	count := func(_ *kgo.Client, results kgo.ShareAckResults) {
		for _, result := range results {
			if result.Err != nil {
				w.refused.Add(1)
			}
		}
	}
	w.Client = s.NewClient(append(opts, kgo.ClientID("a"), kgo.ShareGroup(billing), kgo.ConsumeTopics(orders), kgo.ShareAckCallback(count))...)
	return w
}

// start polls, and leaves it to the next poll to accept the records.
func (w *shareWorker) start(t *testing.T) {
	workload.Repeat(t, time.Millisecond, func(ctx context.Context, _ *workload.Loop) {
		w.PollFetches(ctx)
		task.Sleep(ctx, time.Duration(w.work.Load()))
	})
}

func TestAShareWorkerThatIsTooSlow(t *testing.T) {
	for cause, c := range map[string]struct {
		opts   []kgo.Opt
		within time.Duration
	}{
		// By default franz-go closes the idle connections first, which ends their sessions.
		"SHARE_SESSION_NOT_FOUND": {within: 7 * time.Minute},
		"INVALID_RECORD_STATE":    {opts: []kgo.Opt{kgo.ConnIdleTimeout(10 * time.Minute)}, within: 4 * time.Minute},
	} {
		t.Run(cause, func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				s.traffic()
				w := s.newShareWorker(c.opts...)
				w.start(t)
				s.RequireQuiet(time.Minute)
				require.False(t, s.HasMetric(metrics.RequestErrors.Name))

				w.work.Store(int64(45 * time.Second))
				f := s.requireFindingWithin("a", health.CommitFailing, grace, c.within)
				require.Positive(t, w.refused.Load())
				assert.Equal(t, cause, f.Cause)
				assert.Equal(t, orders, f.Topic)
				assert.Contains(t, f.Message, "acknowledgements")
				s.requireFindingLasts("a", health.CommitFailing, 10*time.Minute)

				w.work.Store(0)
				s.requireClearsWithin(time.Minute + clearIn)
			})
		})
	}
}

// extendLocks lets share members keep their records for longer than any test takes.
func (s *fixture) extendLocks(t *testing.T) {
	cl, err := kgo.NewClient(s.ClientOptions()...)
	require.NoError(t, err)
	defer cl.Close()
	anHour := kadm.AlterConfig{Name: "group.share.record.lock.duration.ms", Value: new("3600000")}
	altered, err := kadm.NewClient(cl).AlterBrokerConfigs(t.Context(), []kadm.AlterConfig{anHour})
	require.NoError(t, err)
	require.NoError(t, altered[0].Err)
}

func TestAcknowledgementsThatAreRefusedInShareFetchAnswersAreErrors(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		var refused atomic.Int64
		s.Kfake().ControlKey(kmsg.ShareFetch.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
			s.Kfake().KeepControl()
			answer := refuseAcknowledgements(r.(*kmsg.ShareFetchRequest))
			if len(answer.Topics) == 0 || refused.Load() == 37 {
				return nil, nil, false
			}
			refused.Add(1)
			return answer, nil, true
		})
		load := s.traffic()
		w := s.newShareWorker()
		w.start(t)
		time.Sleep(10 * time.Minute)
		load.Stop()
		synctest.Wait()

		require.EqualValues(t, 37, refused.Load())
		require.GreaterOrEqual(t, w.refused.Load(), refused.Load())
		s.RequireMetric(metrics.RequestErrors.Name, 37, metrics.KeyAPI.String("ShareFetch"), metrics.KeyError.String("TOPIC_AUTHORIZATION_FAILED"))
	})
}

func refuseAcknowledgements(request *kmsg.ShareFetchRequest) *kmsg.ShareFetchResponse {
	answer := request.ResponseKind().(*kmsg.ShareFetchResponse)
	for _, t := range request.Topics {
		topic := kmsg.ShareFetchResponseTopic{TopicID: t.TopicID}
		for _, p := range t.Partitions {
			if len(p.AcknowledgementBatches) > 0 {
				refusal := kmsg.ShareFetchResponseTopicPartition{Partition: p.Partition, AcknowledgeErrorCode: kerr.TopicAuthorizationFailed.Code}
				topic.Partitions = append(topic.Partitions, refusal)
			}
		}
		if len(topic.Partitions) > 0 {
			answer.Topics = append(answer.Topics, topic)
		}
	}
	return answer
}

func TestShareAcknowledgeRequestsThatKeepFailing(t *testing.T) {
	for name, topLevel := range map[string]bool{"for each partition": false, "as a whole": true} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				producer := s.producer()
				w := s.newShareWorker()
				time.Sleep(30 * time.Second)
				// With a fetch waiting in the buffer, no ShareFetch can carry the acknowledgements.
				loop := workload.Repeat(t, 0, func(ctx context.Context, _ *workload.Loop) {
					producer.ProduceSync(ctx, workload.Record(orders, 2), workload.Record(orders, 2), workload.Record(orders, 2))
					records := w.PollRecords(ctx, 1).Records()
					w.MarkAcks(kgo.AckAccept, records...)
					task.Sleep(ctx, 2*time.Second)
				})
				fault := s.Kfake().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ShareAcknowledge}, TopLevel: topLevel, Err: kerr.UnknownServerError, Count: -1})

				f := s.requireFindingWithin("a", health.CommitFailing, grace, 2*time.Minute)
				assert.Equal(t, "UNKNOWN_SERVER_ERROR", f.Cause)
				assert.Equal(t, []int32{2}, f.Partitions)
				require.Positive(t, w.refused.Load())
				s.RequireMetric(metrics.RequestErrors.Name, float64(fault.Hits()), metrics.KeyError.String(f.Cause))
				fault.Remove()
				loop.Stop() // it falls behind, so its locks would expire
				w.start(t)
				s.requireClearsWithin(time.Minute + clearIn)
			})
		})
	}
}

func TestOrdinaryRefusalsOfAcknowledgementsAreQuiet(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.traffic()
		w := s.newShareWorker()
		w.work.Store(int64(2 * time.Second))
		w.start(t)
		for range 5 {
			time.Sleep(20 * time.Second)
			s.MoveLeaders()
			other := s.NewClient(kgo.ClientID("b"), kgo.ShareGroup(billing), kgo.ConsumeTopics(orders))
			polls := workload.Poll(t, other)
			time.Sleep(20 * time.Second)
			polls.Stop()
			other.Close()
		}
		moved := w.refused.Load()
		require.Positive(t, moved)

		w.work.Store(int64(40 * time.Second))
		time.Sleep(5 * time.Second)
		w.work.Store(0)
		time.Sleep(10 * time.Minute)
		require.Greater(t, w.refused.Load(), moved)
		_, found := s.find("a", health.CommitFailing)
		assert.False(t, found)
		s.requireOnly(health.PollStalled)
	})
}

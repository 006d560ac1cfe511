//go:build synctests

package kmon_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/health"
)

// pollForLoss keeps polling, and keeps the last data loss that franz-go reports.
func (s *fixture) pollForLoss(cl *kgo.Client) *atomic.Pointer[kgo.ErrDataLoss] {
	var last atomic.Pointer[kgo.ErrDataLoss]
	workload.Repeat(s.t, time.Millisecond, func(ctx context.Context, _ *workload.Loop) {
		cl.PollFetches(ctx).EachError(func(_ string, _ int32, err error) {
			if loss, ok := errors.AsType[*kgo.ErrDataLoss](err); ok {
				last.Store(loss)
			}
		})
	})
	return &last
}

func (s *fixture) requireJump(code health.Code, severity health.Severity, cause string, from, to int64) {
	s.t.Helper()
	f := s.requireFindingWithin("a", code, 0, maxDelay)
	assert.Equal(s.t, severity, f.Severity)
	assert.Equal(s.t, cause, f.Cause)
	assert.Equal(s.t, orders, f.Topic)
	assert.Equal(s.t, []int32{0}, f.Partitions)
	assert.Equal(s.t, new(min(from, to)), f.Offset)
	assert.Contains(s.t, f.Message, fmt.Sprintf("from offset %d to %d", from, to))
	s.requireFindingLasts("a", code, 4*time.Minute)
	s.requireClearsWithin(time.Minute + maxDelay)
}

func (s *fixture) setCommit(offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(orders, 0, offset, -1)
	require.NoError(s.t, kadm.NewClient(s.producer()).CommitAllOffsets(s.t.Context(), billing, offsets))
}

func TestANewLeaderThatLacksRecords(t *testing.T) {
	for name, c := range map[string]struct {
		epochEnd int64
		code     health.Code
		severity health.Severity
		cause    string
	}{
		"it knows where the logs part": {60, health.LogTruncated, health.Critical, "log_diverged"},
		"it does not know the epoch":   {-1, health.PositionReset, health.Warning, "unknown_epoch"},
	} {
		t.Run(name, func(t *testing.T) {
			withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
				workload.Send(t, s.producer(), orders, 0, 100)
				loss := s.pollForLoss(consumer())
				time.Sleep(time.Minute)
				s.MoveLeaders()
				s.RequireQuiet(time.Minute)

				s.Kfake().ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
					response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
					ended := []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: c.epochEnd}}
					response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: orders, Partitions: ended}}
					return response, nil, true
				})
				require.NoError(t, s.Kfake().MoveTopicPartition(orders, 0, 2))
				for start := time.Now(); loss.Load() == nil; time.Sleep(time.Second) {
					require.Less(t, time.Since(start), time.Minute, "franz-go reports no loss")
				}
				s.requireJump(c.code, c.severity, c.cause, 100, loss.Load().ResetTo)
				s.requireOnly(c.code)
			})
		})
	}
}

func TestALogThatIsShorterThanThePosition(t *testing.T) {
	for name, versions := range map[string]*kversion.Versions{"without topic IDs": kversion.V2_7_0(), "with IDs in Metadata alone": kversion.V3_0_0()} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				workload.Send(t, s.producer(), orders, 0, 100)
				loss := s.pollForLoss(s.direct(kgo.MaxVersions(versions)))
				time.Sleep(time.Minute)
				require.NoError(t, s.Kfake().DeleteTopic(orders))
				require.NoError(t, s.Kfake().CreateTopic(orders, 6, nil))
				for start := time.Now(); loss.Load() == nil; time.Sleep(time.Second) {
					require.Less(t, time.Since(start), time.Minute, "franz-go reports no loss")
				}
				s.requireJump(health.LogTruncated, health.Critical, "OFFSET_OUT_OF_RANGE", 100, 0)
			})
		})
	}
}

func TestARecreatedTopicIsNeverSilent(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		workload.Send(t, s.producer(), orders, 0, 100)
		polls := workload.Poll(t, consumer())
		time.Sleep(time.Minute)
		require.NoError(t, s.Kfake().DeleteTopic(orders))
		require.NoError(t, s.Kfake().CreateTopic(orders, 6, nil))
		workload.Send(t, s.producer(), orders, 0, 20)
		time.Sleep(2 * time.Minute)
		require.EqualValues(t, 100, polls.Done.Load(), "franz-go keeps to the old topic")
		s.requireFindingLasts("a", health.FetchFailing, 20*time.Minute)
	})
}

func TestACommitPastTheEnd(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		workload.Send(t, s.producer(), orders, 0, 100)
		s.setCommit(5000)
		polls := workload.Poll(t, s.idleMember("a"))
		s.requireJump(health.PositionReset, health.Warning, "commit_past_end", 5000, 0)
		require.EqualValues(t, 100, polls.Done.Load())
		s.requireOnly(health.PositionReset)
	})
}

func TestAResetPolicyThatSkipsMoreThanRetentionTook(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		workload.Send(t, s.producer(), orders, 0, 100)
		s.setCommit(10)
		s.AdvanceRetention(orders, 0, 40)
		polls := workload.Poll(t, s.idleMember("a", kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd())))
		s.requireJump(health.PositionReset, health.Critical, "reset_policy", 10, 100)
		require.Zero(t, polls.Done.Load())
		s.RequireMetric(metrics.SkippedOffsets.Name, 30)
		s.requireOnly(health.RecordsSkipped)
	})
}

func TestACommitThatIsGoneAfterARebalance(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		workload.Send(t, s.producer(), orders, 0, 100)
		cl := s.idleMember("a", kgo.Balancers(kgo.RangeBalancer()))
		polls := workload.Poll(t, cl)
		time.Sleep(time.Minute)
		s.Kfake().ControlKey(kmsg.OffsetFetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			asked := request.(*kmsg.OffsetFetchRequest).Groups[0]
			topic := kmsg.OffsetFetchResponseGroupTopic{Topic: asked.Topics[0].Topic, TopicID: asked.Topics[0].TopicID}
			for _, index := range asked.Topics[0].Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{Partition: index, Offset: -1, LeaderEpoch: -1})
			}
			response := request.ResponseKind().(*kmsg.OffsetFetchResponse)
			response.Groups = []kmsg.OffsetFetchResponseGroup{{Group: billing, Topics: []kmsg.OffsetFetchResponseGroupTopic{topic}}}
			return response, nil, true
		})
		cl.ForceRebalance()
		s.requireJump(health.PositionReset, health.Warning, "commit_lost", 100, 0)
		require.EqualValues(t, 200, polls.Done.Load())
	})
}

func TestTheApplicationsOwnSeeksAreNoReset(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		workload.Send(t, s.producer(), orders, 0, 100)
		cl := consumer()
		polls := workload.Poll(t, cl)
		time.Sleep(time.Minute)
		s.AdvanceRetention(orders, 0, 20)
		for _, offset := range []int64{50, 5, 5000, 90} {
			before := polls.Done.Load()
			cl.SetOffsets(map[string]map[int32]kgo.EpochOffset{orders: {0: {Epoch: -1, Offset: offset}}})
			s.RequireQuiet(time.Minute)
			require.Greater(t, polls.Done.Load(), before, "offset %d", offset)
		}
	})
}

func TestRetentionThatEmptiesATransactionalTopic(t *testing.T) {
	for name, unread := range map[string]int{"all was read": 0, "some was not": 5} {
		t.Run(name, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				producer := s.producer(kgo.TransactionalID("txn"))
				commit := func(records int) {
					require.NoError(t, producer.BeginTransaction())
					workload.Send(t, producer, orders, 0, records)
					require.NoError(t, producer.EndTransaction(t.Context(), kgo.TryCommit))
				}
				commit(10)
				first := s.member("first", kgo.FetchIsolationLevel(kgo.ReadCommitted()))
				time.Sleep(time.Minute)
				first.Close()
				commit(unread)
				end := s.Kfake().PartitionInfo(orders, 0).HighWatermark
				s.AdvanceRetention(orders, 0, end)

				s.member("a", kgo.FetchIsolationLevel(kgo.ReadCommitted()))
				time.Sleep(time.Minute)
				p := s.lagOf(0)
				require.Equal(t, []*int64{new(int64(10)), &end}, []*int64{p.Committed, p.Start})
				_, reported := s.find("a", health.RecordsSkipped)
				assert.Equal(t, unread > 0, reported)
				time.Sleep(2 * stuck)
				assert.Empty(t, s.Monitor.Report().Findings)
			})
		})
	}
}

//go:build synctests

package kmon_test

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

func TestABlockedPromise(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		cl, gate := s.producer(kgo.MaxBufferedRecords(1000)), workload.NewGate(t)
		workload.Produce(t, cl, orders, 6, 500*time.Millisecond)
		time.Sleep(10 * time.Second)
		gate.Shut()
		cl.Produce(context.Background(), workload.Record(orders, 0), func(*kgo.Record, error) { gate.Pass() })

		f := s.requireFindingAfterGrace("producer", health.PromiseBlocked)
		require.EqualValues(t, 1, gate.Held.Load())
		require.Greater(t, s.Kfake().PartitionInfo(orders, 1).HighWatermark, int64(70), "the broker still gets records")
		assert.Equal(t, health.Critical, f.Severity)
		s.RequireMetric(metrics.SenderAlive.Name, 0)
		s.requireProbeFailsAfter(f, stuck)
		assert.Zero(t, s.active("producer", health.ProduceStalled))
		full, _ := s.find("producer", health.ProduceBufferFull)
		assert.Equal(t, health.PromiseBlocked, full.SymptomOf)
		assert.Equal(t, health.PromiseBlocked, s.Monitor.Report().Findings[0].Code)

		gate.Open()
		s.requireClearsWithin(clearIn)
		s.requireOnly(health.PromiseBlocked)
	})
}

func TestAStalledPartitionOrBroker(t *testing.T) {
	stalled := func(cause string, broker int32, partitions ...int32) health.Finding {
		return health.Finding{Severity: health.Critical, Cause: cause, Topic: orders, Partitions: partitions, Broker: &broker}
	}
	refuse := func(err *kerr.Error) func(*fixture) *kmontest.Fault {
		return func(s *fixture) *kmontest.Fault { return s.FailPartition(orders, 3, err) }
	}
	for name, c := range map[string]struct {
		stage func(*fixture) *kmontest.Fault
		want  health.Finding
		opts  []kgo.Opt
	}{
		"produces unanswered": {stage: func(s *fixture) *kmontest.Fault { return s.SilenceBroker(1, kmsg.Produce) }, want: stalled("no_response", 1, 1, 4)},
		"too few replicas":    {stage: refuse(kerr.NotEnoughReplicas), want: stalled("NOT_ENOUGH_REPLICAS", 0, 3)},
		"a failed disk":       {stage: refuse(kerr.KafkaStorageError), want: stalled("KAFKA_STORAGE_ERROR", 0, 3)},
		"without idempotence": {refuse(kerr.RequestTimedOut), stalled("REQUEST_TIMED_OUT", 0, 3), []kgo.Opt{kgo.DisableIdempotentWrite()}},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				s.traffic(c.opts...)
				time.Sleep(10 * time.Second)
				fault := c.stage(s)
				assertFinding(t, c.want, s.requireFindingAfterGrace("producer", health.ProduceStalled))
				require.Positive(t, fault.Hits())
				assertFinding(t, c.want, s.requireFindingLasts("producer", health.ProduceStalled, 6*time.Minute))
				s.requireProbes(http.StatusOK)
				fault.Undo()
				s.requireClearsWithin(clearIn)
				s.requireOnly(health.ProduceStalled)
			})
		})
	}
}

func TestOneBrokerIsDownWhileTheOthersFlow(t *testing.T) {
	for cause, stage := range map[string]func(*fixture) *kmontest.Fault{
		"dial_failed": func(s *fixture) *kmontest.Fault { return s.RefuseDials(2) },
		"no_response": func(s *fixture) *kmontest.Fault { return s.SilenceBroker(2) },
	} {
		t.Run(cause, func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				s.traffic()
				time.Sleep(10 * time.Second)
				fault := stage(s)
				s.requireFindingAfterGrace("producer", health.ProduceStalled)
				require.Positive(t, fault.Hits())
				want := health.Finding{Severity: health.Warning, Cause: cause, Broker: new(int32(2))}
				assertFinding(t, want, s.requireFindingWithin("producer", health.BrokerUnreachable, 0, maxDelay))
				f := s.requireFindingLasts("producer", health.ProduceStalled, 2*time.Minute)
				assertFinding(t, health.Finding{Severity: health.Critical, Cause: cause, Topic: orders, Partitions: []int32{2, 5}, Broker: new(int32(2))}, f)
				assert.Equal(t, health.BrokerUnreachable, f.SymptomOf)
				fault.Undo()
				s.requireClearsWithin(clearIn)
			})
		})
	}
}

func TestADeadBrokerWithNoWorkIsNoFinding(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		cl := s.producer(kgo.MetadataMaxAge(5 * time.Second))
		workload.Produce(t, cl, orders, 2, 3*time.Millisecond)
		time.Sleep(5 * time.Second)
		fault := s.RefuseDials(2)
		s.RequireQuiet(2 * time.Minute)
		require.Greater(t, fault.Hits(), 2)
	})
}

func TestAllConnectionsRefused(t *testing.T) {
	for name, before := range map[string]int{"after traffic": 1, "from the start": 0} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				cl := s.producer()
				workload.Send(t, cl, orders, 0, before)
				fault := s.RefuseDials()
				for range 10 {
					cl.Produce(context.Background(), workload.Record(orders, 0), nil)
				}
				assert.Equal(t, "dial_failed", s.requireFindingAfterGrace("producer", health.ProduceStalled).Cause)
				f := s.requireFindingWithin("producer", health.BrokerUnreachable, 0, maxDelay)
				require.Positive(t, fault.Hits())
				assert.Equal(t, "dial_failed", f.Cause)
				assert.Equal(t, health.Critical, f.Severity)
				s.requireLiveFor(10 * time.Minute)
				s.requireFindingLasts("producer", health.BrokerUnreachable, time.Minute)
				s.RequireMetric(metrics.BufferRecords.Name, 10)

				fault.Undo()
				s.requireClearsWithin(clearIn)
				s.requireOnly(health.BrokerUnreachable, health.ProduceStalled)
			})
		})
	}
}

func TestEachStageOfConnectingHasItsCause(t *testing.T) {
	failingToken := plain.Plain(func(context.Context) (plain.Auth, error) { return plain.Auth{}, errors.New("vault said hunter2") })
	for cause, opts := range map[string]func(*kmontest.Kit) []kgo.Opt{
		"sasl_failed": func(k *kmontest.Kit) []kgo.Opt { return append(k.ClientOptions(), kgo.SASL(failingToken)) },
		"SASL_AUTHENTICATION_FAILED": func(k *kmontest.Kit) []kgo.Opt {
			k.Kfake().ControlKey(int16(kmsg.SASLAuthenticate), func(r kmsg.Request) (kmsg.Response, error, bool) {
				k.Kfake().KeepControl()
				answer := r.ResponseKind().(*kmsg.SASLAuthenticateResponse)
				answer.ErrorCode = kerr.SaslAuthenticationFailed.Code
				answer.ErrorMessage = new("hunter2 is wrong")
				return answer, nil, true
			})
			return append(k.ClientOptions(), kgo.SASL(plain.Auth{User: "u", Pass: "hunter2"}.AsMechanism()))
		},
		"tls_failed": func(*kmontest.Kit) []kgo.Opt {
			return []kgo.Opt{kgo.Dialer(func(context.Context, string, string) (net.Conn, error) {
				return nil, &tls.CertificateVerificationError{Err: errors.New("hunter2")}
			})}
		},
	} {
		t.Run(cause, func(t *testing.T) {
			kmontest.Virtual(t, func(t *testing.T) {
				k := kmontest.New(t, kmontest.WithKfakeOptions(kfake.EnableSASL()), kmontest.WithWaitTimeout(grace+maxDelay))
				k.NewClient(append(opts(k), kgo.ConsumeTopics(orders))...)
				assertFinding(t, health.Finding{Severity: health.Critical, Cause: cause}, k.WaitFinding(health.BrokerUnreachable))
				assert.NotContains(t, get(k.Monitor.Handler(), "/report.json").Body.String(), "hunter2")
			})
		})
	}
}

func TestRejectedRecords(t *testing.T) {
	for name, c := range map[string]struct {
		partitions int32
		want       health.Severity
	}{"all of them": {6, health.Critical}, "a sixth": {1, health.Warning}} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				load := s.traffic()
				time.Sleep(time.Minute)
				var faults []*kmontest.Fault
				for p := range c.partitions {
					faults = append(faults, s.FailPartition(orders, p, kerr.InvalidRecord))
				}
				assertFinding(t, health.Finding{Severity: c.want, Cause: "INVALID_RECORD", Topic: orders}, s.requireFindingAfterGrace("producer", health.ProduceRejected))
				require.Positive(t, load.Failed.Load())
				s.requireFindingLasts("producer", health.ProduceRejected, time.Minute)
				for _, fault := range faults {
					fault.Undo()
				}
				s.requireClearsWithin(clearIn)
				s.requireOnly(health.ProduceRejected)
			})
		})
	}
}

func TestRecordsThatTheClientRefuses(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		cl := s.producer(kgo.ProducerBatchMaxBytes(1000))
		workload.Repeat(t, 10*time.Second, func(ctx context.Context, _ *workload.Loop) {
			cl.Produce(ctx, &kgo.Record{Topic: orders, Value: make([]byte, 2000)}, nil)
		})
		assert.Equal(t, "MESSAGE_TOO_LARGE", s.requireFindingAfterGrace("producer", health.ProduceRejected).Cause)
	})
}

func TestOneRecordInFortyFiveIsTooLarge(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		cl := s.producer(kgo.ProducerBatchMaxBytes(1000))
		load := workload.Repeat(t, time.Second, func(ctx context.Context, l *workload.Loop) {
			record := workload.Record(orders, 0)
			if l.Done.Add(1)%45 == 0 {
				record.Value = make([]byte, 2000)
			}
			if errors.Is(cl.ProduceSync(ctx, record).FirstErr(), kerr.MessageTooLarge) {
				l.Failed.Add(1)
			}
		})
		s.requireFindingWithin("producer", health.ProduceRejected, 85*time.Second, 95*time.Second)
		require.EqualValues(t, 2, load.Failed.Load())
		f := s.requireFindingLasts("producer", health.ProduceRejected, time.Hour)
		assertFinding(t, health.Finding{Severity: health.Warning, Cause: "MESSAGE_TOO_LARGE", Topic: orders}, f)
		assert.Contains(t, f.Message, "2.22% of records")

		load.Stop()
		s.requireClearsWithin(3*time.Minute + 5*time.Second)
		s.requireOnly(health.ProduceRejected)
	})
}

func TestIsolatedOrIntendedFailuresAreNoFinding(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		cl := s.producer()
		s.FailPartition(orders, 0, kerr.InvalidRecord)
		refused := workload.Produce(t, cl, orders, 1, 16*time.Minute)
		// Until franz-go knows the topic, a cancelled record fails those that wait behind it too.
		time.Sleep(time.Second)
		require.EqualValues(t, 1, refused.Failed.Load())
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		workload.Repeat(t, time.Second, func(context.Context, *workload.Loop) { cl.Produce(cancelled, workload.Record(orders, 1), nil) })
		s.RequireQuiet(35 * time.Minute)
		assert.EqualValues(t, 3, s.Metric(metrics.RecordErrors.Name, metrics.KeyError.String("INVALID_RECORD")))
		assert.Greater(t, s.Metric(metrics.RecordErrors.Name, metrics.KeyError.String("canceled")), 500.0)
	})
}

func TestAProducerLearnsOfALoss(t *testing.T) {
	for name, opts := range map[string][]kgo.Opt{"it goes on": nil, "it stops": {kgo.StopProducerOnDataLossDetected()}} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				truncated := func() []hooks.Failure { return s.Monitor.Report().Clients[0].Sender.Truncated }
				var noticed atomic.Bool
				load := s.traffic(append(opts, kgo.ProducerOnDataLossDetected(func(string, int32) { noticed.Store(true) }))...)
				time.Sleep(10 * time.Second)
				require.Empty(t, truncated())

				synctest.Wait()
				lastAcknowledged := s.Kfake().PartitionInfo(orders, 3).HighWatermark - 1
				s.Kfake().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: orders, Partitions: []int32{3}, Err: kerr.OutOfOrderSequenceNumber})
				time.Sleep(2 * time.Second)
				require.True(t, noticed.Load() || load.Failed.Load() > 0, "franz-go takes it for a loss")
				require.Len(t, truncated(), 1)
				loss := truncated()[0]
				assert.Equal(t, "OUT_OF_ORDER_SEQUENCE_NUMBER", loss.Cause)
				assert.Equal(t, orders, loss.Topic)
				assert.Equal(t, []int32{3}, loss.Partitions)
				assert.Equal(t, &lastAcknowledged, loss.Offset)

				time.Sleep(5*time.Minute - 5*time.Second)
				assert.Len(t, truncated(), 1)
				time.Sleep(10 * time.Second)
				assert.Empty(t, truncated())
			})
		})
	}
}

func TestBatchesBehindARefusedOneAreNoLoss(t *testing.T) {
	for _, err := range []*kerr.Error{kerr.NotEnoughReplicas, kerr.InvalidRecord} {
		t.Run(err.Message, func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				s.SlowBroker(kmontest.AllBrokers, 50*time.Millisecond)
				cl := s.producer(kgo.ProducerLinger(0))
				workload.Produce(t, cl, orders, 1, 10*time.Millisecond)
				for range 10 {
					time.Sleep(6 * time.Second)
					s.Kfake().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: err})
				}
				require.Positive(t, s.Metric(metrics.RequestErrors.Name, metrics.KeyError.String("OUT_OF_ORDER_SEQUENCE_NUMBER")))
				assert.Empty(t, s.Monitor.Report().Clients[0].Sender.Truncated)
			})
		})
	}
}

func TestAThrottledProducer(t *testing.T) {
	for pause, by := range map[time.Duration]time.Duration{1500 * time.Millisecond: grace + maxDelay, 40 * time.Second: 45 * time.Second} {
		t.Run(pause.String(), func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				s.traffic()
				time.Sleep(10 * time.Second)
				fault := s.Throttle(0, pause)
				want := health.Finding{Severity: health.Warning, Cause: "quota", Broker: new(int32(0))}
				assertFinding(t, want, s.requireFindingWithin("producer", health.Throttled, grace, by))
				s.requireFindingLasts("producer", health.Throttled, 3*time.Minute)
				require.Positive(t, fault.Hits())
				fault.Undo()
				s.requireClearsWithin(pause + clearIn)
				s.requireOnly(health.Throttled)
			})
		})
	}
}

func TestAFullBuffer(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		fault := s.SlowBroker(kmontest.AllBrokers, time.Second)
		cl := s.producer(kgo.MaxBufferedRecords(20))
		workload.Repeat(t, 0, func(ctx context.Context, _ *workload.Loop) {
			cl.Produce(ctx, workload.Record(orders, 0), nil)
		})
		assert.Equal(t, health.Warning, s.requireFindingWithin("producer", health.ProduceBufferFull, grace, 2*time.Minute).Severity)
		require.Positive(t, fault.Hits())
		s.requireOnly(health.ProduceBufferFull)
	})
}

func TestAStalledTransaction(t *testing.T) {
	for _, key := range []kmsg.Key{kmsg.EndTxn, kmsg.InitProducerID} {
		t.Run(key.Name(), func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				cl := s.producer(kgo.TransactionalID("txn"), kgo.TransactionTimeout(10*time.Minute))
				fault := s.FailRequests(key, kerr.CoordinatorLoadInProgress)
				ended := workload.Repeat(t, time.Second, func(ctx context.Context, l *workload.Loop) {
					if cl.BeginTransaction() == nil {
						cl.ProduceSync(ctx, workload.Record(orders, 0))
					}
					if cl.EndTransaction(ctx, kgo.TryCommit) == nil {
						l.Done.Add(1)
					}
				})
				want := health.Finding{Severity: health.Critical, Cause: "COORDINATOR_LOAD_IN_PROGRESS"}
				assertFinding(t, want, s.requireFindingAfterGrace("producer", health.TransactionStalled))
				s.requireFindingLasts("producer", health.TransactionStalled, time.Minute)
				require.Greater(t, fault.Hits(), 1)
				fault.Undo()
				s.requireClearsWithin(clearIn)
				require.Positive(t, ended.Done.Load())
				s.requireOnly(health.TransactionStalled)
			})
		})
	}
}

func TestALeaderlessPartitionWhileTheOthersFlow(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		var down atomic.Bool
		cl := s.producer()
		workload.Produce(t, cl, orders, 6, 500*time.Millisecond)
		s.member("a")
		time.Sleep(time.Minute)
		var started atomic.Int64
		s.Monitor.Subscribe(func(c health.Change) {
			if c.Kind == health.Started && (c.Finding.Code == health.ProduceStalled || c.Finding.Code == health.FetchFailing) {
				started.Add(1)
			}
		})

		// The broker dies, and a while later the cluster notices.
		victim := (s.Kfake().CoordinatorFor(billing) + 1) % 3
		metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), cl)
		require.NoError(t, err)
		for i := range metadata.Topics[0].Partitions {
			if p := &metadata.Topics[0].Partitions[i]; p.Leader == victim {
				p.Leader = -1
				p.ErrorCode = kerr.LeaderNotAvailable.Code
			}
		}
		s.Kfake().ControlKey(int16(kmsg.Metadata), func(kmsg.Request) (kmsg.Response, error, bool) {
			s.Kfake().KeepControl()
			return metadata, nil, down.Load()
		})
		fault := s.RefuseDials(victim)
		s.requireFindingAfterGrace("producer", health.ProduceStalled)
		s.requireFindingWithin("a", health.FetchFailing, 0, maxDelay)
		down.Store(true)

		want := health.Finding{Severity: health.Critical, Cause: "LEADER_NOT_AVAILABLE", Topic: orders, Partitions: []int32{victim, victim + 3}, Broker: &victim}
		assertFinding(t, want, s.requireFindingLasts("producer", health.ProduceStalled, 3*time.Minute))
		want.Group = billing
		assertFinding(t, want, s.requireFindingLasts("a", health.FetchFailing, time.Second))
		assert.EqualValues(t, 2, started.Load(), "each is one finding throughout")
		down.Store(false)
		fault.Undo()
		s.requireClearsWithin(clearIn)
	})
}

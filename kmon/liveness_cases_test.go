//go:build synctests

package kmon_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

// These cases tell a step that is slow from one that is hung.

// backlog writes so many records to each partition.
func (s *scene) backlog(each int) {
	cl := s.NewClient(kgo.ClientID("backlog"), workload.Manual())
	defer cl.Close()
	for partition := range int32(6) {
		workload.Send(s.t, cl, orders, partition, each)
	}
}

// diesWithin requires the probes to fail for this code, no sooner than from and
// no later than to, and to go on failing.
func (s *scene) diesWithin(code health.Code, from, to time.Duration) {
	s.t.Helper()
	s.staysLive(from)
	time.Sleep(to - from)
	for range 60 {
		s.requireProbes(http.StatusServiceUnavailable)
		time.Sleep(2 * time.Second)
	}
	assert.Contains(s.t, get(s.Monitor.LiveHandler(), "/").Body.String(), code)
}

// A reporting is how a poll loop tells franz-go what it has done.
type reporting struct {
	opts   []kgo.Opt
	limit  int // of a poll; 0 is none
	every  int // records; 0 is once for each poll
	report func(context.Context, *kgo.Client, []*kgo.Record)
}

func mark(_ context.Context, cl *kgo.Client, records []*kgo.Record) {
	cl.MarkCommitRecords(slices.Clone(records)...)
}

func commit(ctx context.Context, cl *kgo.Client, records []*kgo.Record) {
	_ = cl.CommitRecords(ctx, records...) // it fails once the member is evicted
}

func nothing(context.Context, *kgo.Client, []*kgo.Record) {}

// slowMember is called a. It blocks rebalances and takes 100 ms for each record, once that has passed the gate.
func (s *scene) slowMember(r reporting, gate *workload.Gate) {
	cl := s.idleMember("a", append(r.opts, kgo.BlockRebalanceOnPoll())...)
	time.Sleep(10 * time.Second) // so that every broker's answer is in the first poll
	workload.Repeat(s.t, 0, func(ctx context.Context, _ *workload.Loop) {
		defer cl.AllowRebalance()
		records := cl.PollRecords(ctx, r.limit).Records()
		if len(records) == 0 {
			return
		}
		for chunk := range slices.Chunk(records, cmp.Or(r.every, len(records))) {
			gate.Pass()
			workload.Sleep(ctx, time.Duration(len(chunk))*100*time.Millisecond)
			r.report(ctx, cl, chunk)
		}
	})
}

func TestALongPollThatBlocksARebalanceStaysLive(t *testing.T) {
	marks, commits := []kgo.Opt{kgo.AutoCommitMarks()}, []kgo.Opt{kgo.DisableAutoCommit()}
	for name, r := range map[string]reporting{
		"marks each record":        {opts: marks, every: 1, report: mark},
		"marks, eager":             {opts: []kgo.Opt{kgo.AutoCommitMarks(), kgo.Balancers(kgo.RangeBalancer())}, every: 1, report: mark},
		"marks each 4,000":         {opts: marks, every: 4000, report: mark},
		"marks each poll":          {opts: marks, report: mark},
		"marks each poll of 8,000": {opts: marks, limit: 8000, report: mark},
		"commits each 100":         {opts: commits, every: 100, report: commit},
		"commits each poll":        {opts: commits, report: commit},
		"autocommits":              {report: nothing},
		"autocommits greedily":     {opts: []kgo.Opt{kgo.GreedyAutoCommit()}, report: nothing},
		"keeps its own offsets":    {opts: commits, report: nothing},
	} {
		t.Run(name, func(t *testing.T) {
			playBoth(t, func(t *testing.T, s *scene) {
				s.backlog(1500)
				s.slowMember(r, workload.NewGate(t))
				time.Sleep(20 * time.Second)
				s.member("b", r.opts...)

				f := s.showsAfterGrace("a", health.RebalanceBlocked)
				assert.Equal(t, "long_poll", f.Cause)
				assert.Contains(t, f.Advice, "PollRecords")
				s.staysLive(2 * stuck)
				assert.Equal(t, f.Since, s.lasts("a", health.RebalanceBlocked, time.Second).Since)
				s.staysLive(2 * stuck)
			})
		})
	}
}

func TestALongPollThatHangsFailsTheProbe(t *testing.T) {
	for name, r := range map[string]reporting{
		"marks":   {opts: []kgo.Opt{kgo.AutoCommitMarks()}, every: 1, report: mark},
		"commits": {opts: []kgo.Opt{kgo.DisableAutoCommit()}, every: 10, report: commit},
	} {
		for _, after := range []time.Duration{0, 7 * time.Minute} {
			t.Run(fmt.Sprint(name, " ", after, " into the rebalance"), func(t *testing.T) {
				playBoth(t, func(t *testing.T, s *scene) {
					s.backlog(1500)
					gate := workload.NewGate(t)
					s.slowMember(r, gate)
					time.Sleep(20 * time.Second)
					s.member("b", r.opts...)
					s.staysLive(after)
					gate.Shut()
					s.diesWithin(health.RebalanceBlocked, stuck-2*time.Second, stuck+late)
					require.Positive(t, gate.Held.Load())
				})
			})
		}
	}
}

func TestAPollThatShowsNoProgressGetsASecondForEachRecord(t *testing.T) {
	playBoth(t, func(t *testing.T, s *scene) {
		s.backlog(100)
		gate := workload.NewGate(t)
		gate.Shut()
		s.slowMember(reporting{report: nothing}, gate)
		s.member("b")
		s.diesWithin(health.RebalanceBlocked, 595*time.Second, 605*time.Second)
		require.Positive(t, gate.Held.Load())
	})
}

func TestAMissingAllowRebalanceFailsTheProbe(t *testing.T) {
	for _, work := range []time.Duration{time.Millisecond, 10 * time.Second} {
		t.Run(work.String(), func(t *testing.T) {
			playBoth(t, func(t *testing.T, s *scene) {
				s.traffic()
				cl := s.idleMember("a", kgo.BlockRebalanceOnPoll(), kgo.AutoCommitMarks())
				polls := workload.Repeat(t, 0, func(ctx context.Context, l *workload.Loop) {
					records := cl.PollFetches(ctx).Records()
					for _, r := range records {
						workload.Sleep(ctx, work/time.Duration(len(records)))
						cl.MarkCommitRecords(r)
						l.Done.Add(1)
					}
				})
				time.Sleep(time.Minute)
				s.member("b")
				s.diesWithin(health.RebalanceBlocked, stuck, stuck+2*late)
				require.Greater(t, polls.Done.Load(), int64(5000), "polls and marks went on")
			})
		})
	}
}

func TestARevokeThatWaitsForItsWorkersStaysLive(t *testing.T) {
	for name, end := range map[string]func(*scene, *kgo.Client){
		"a rebalance": func(s *scene, _ *kgo.Client) { s.member("b") },
		"leaving":     func(_ *scene, cl *kgo.Client) { go cl.LeaveGroup() },
	} {
		t.Run(name, func(t *testing.T) {
			playBoth(t, func(t *testing.T, s *scene) {
				s.backlog(1500)
				var workers sync.WaitGroup
				var waiting atomic.Bool
				gate := workload.NewGate(t)
				cl := s.idleMember("a", kgo.AutoCommitMarks(), kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
					if len(revoked) > 0 {
						waiting.Store(true)
						workers.Wait()
					}
				}))
				time.Sleep(10 * time.Second)
				cl.PollFetches(t.Context()).EachPartition(func(p kgo.FetchTopicPartition) {
					workers.Go(func() {
						for _, r := range p.Records {
							gate.Pass()
							workload.Sleep(t.Context(), time.Second)
							cl.MarkCommitRecords(r)
						}
					})
				})
				workload.Poll(t, cl)
				end(s, cl)
				s.staysLive(2 * stuck)
				require.True(t, waiting.Load())

				gate.Shut()
				s.staysLive(stuck - 2*time.Second)
				time.Sleep(late)
				s.requireProbes(http.StatusServiceUnavailable)
			})
		})
	}
}

// quota lets a producer with these options have 1,500 records a minute acknowledged by one broker.
func (s *scene) quota() (*kmontest.Fault, []kgo.Opt) {
	const batch = 50
	return s.Throttle(kmontest.AllBrokers, 2*time.Second, kmsg.Produce),
		[]kgo.Opt{workload.Manual(), kgo.ProducerBatchMaxBytes(batch*1010 + 200), kgo.ProducerBatchCompression(kgo.NoCompression()),
			kgo.DisableIdempotentWrite()}
}

// fill buffers n records of 1 kB for a topic that no member reads.
func (s *scene) fill(cl *kgo.Client, n int) {
	value := make([]byte, 1000)
	for range n {
		cl.Produce(s.t.Context(), &kgo.Record{Topic: "audit", Value: value}, nil)
	}
}

func TestARevokeThatFlushesUnderAQuotaStaysLive(t *testing.T) {
	for name, c := range map[string]struct {
		sameClient, leaves bool
		before, within     int           // records buffered before and in the callback
		meanwhile          int           // each second
		pause              time.Duration // of the quota, if not the usual one
	}{
		"its own buffer":             {sameClient: true, before: 15_000},
		"another client's":           {before: 15_000},
		"what the callback produced": {sameClient: true, within: 15_000},
		"while more records come":    {before: 8000, meanwhile: 12},
		"in long pauses":             {before: 120, pause: 6 * time.Minute},
		"on leaving":                 {sameClient: true, leaves: true, before: 15_000},
	} {
		t.Run(name, func(t *testing.T) {
			playBoth(t, func(t *testing.T, s *scene) {
				require.NoError(t, s.Kfake().CreateTopic("audit", 1, nil))
				fault, producing := s.quota()
				if c.pause > 0 {
					fault.Undo()
					fault = s.Throttle(kmontest.AllBrokers, c.pause, kmsg.Produce)
					producing = append(producing, kgo.ConnIdleTimeout(15*time.Minute)) // a new connection would not wait
				}
				var producer atomic.Pointer[kgo.Client]
				var flushed atomic.Int64
				var once sync.Once
				cl := s.member("a", append(producing, kgo.OnPartitionsRevoked(func(context.Context, *kgo.Client, map[string][]int32) {
					once.Do(func() {
						start := time.Now()
						s.fill(producer.Load(), c.within)
						if producer.Load().Flush(t.Context()) == nil {
							flushed.Store(int64(time.Since(start)))
						}
						workload.Sleep(t.Context(), 20*time.Second) // to commit
					})
				}))...)
				producer.Store(cl)
				if !c.sameClient {
					producer.Store(s.producer(producing...))
				}
				time.Sleep(time.Minute)
				s.fill(producer.Load(), c.before)
				workload.Repeat(t, 5*time.Second, func(context.Context, *workload.Loop) { s.fill(producer.Load(), 5*c.meanwhile) })
				if c.leaves {
					go cl.LeaveGroup()
				} else {
					s.member("b")
				}

				s.staysLive(3 * stuck)
				require.Positive(t, fault.Hits())
				require.Greater(t, time.Duration(flushed.Load()), stuck+time.Minute)
			})
		})
	}
}

func TestAPollLoopThatFlushesUnderAQuotaStaysLive(t *testing.T) {
	play(t, func(t *testing.T, s *scene) {
		require.NoError(t, s.Kfake().CreateTopic("audit", 1, nil))
		s.backlog(1)
		_, producing := s.quota()
		cl := s.idleMember("a", producing...)
		cl.PollFetches(t.Context())
		s.fill(cl, 6000)
		s.backlog(1)
		s.staysLive(3 * time.Minute)
		s.lasts("a", health.PollStalled, time.Second)
		require.NoError(t, cl.Flush(t.Context()))
		s.diesWithin(health.PollStalled, 55*time.Second, time.Minute+late)
	}, kmon.WithMaxPollInterval(time.Minute))
}

func TestAHungCallbackFailsTheProbeWhateverGoesOnBesideIt(t *testing.T) {
	steady := func(perSecond int, opts ...kgo.Opt) func(*scene) {
		return func(s *scene) {
			_, producing := s.quota()
			cl := s.producer(append(producing, opts...)...)
			workload.Repeat(s.t, time.Second, func(context.Context, *workload.Loop) { s.fill(cl, perSecond) })
		}
	}
	for name, c := range map[string]struct {
		beside func(*scene)
		late   time.Duration
	}{
		"polls and marks":       {func(*scene) {}, late},
		"a throttled producer":  {steady(10), late},
		"a buffer that grows":   {steady(30), late},
		"a buffer that is full": {steady(50, kgo.MaxBufferedRecords(1000)), late + 40*time.Second},
		"a lingering producer":  {steady(1, kgo.ProducerLinger(20*time.Second)), late},
		"a backlog now and then": {func(s *scene) {
			_, producing := s.quota()
			cl := s.producer(producing...)
			workload.Repeat(s.t, 2*time.Minute, func(context.Context, *workload.Loop) { s.fill(cl, 1500) })
		}, 7 * time.Minute},
	} {
		for hangs, when := range map[string]int{"at once": 0, "for partitions": 1} {
			t.Run(name+"/"+hangs, func(t *testing.T) {
				playBoth(t, func(t *testing.T, s *scene) {
					require.NoError(t, s.Kfake().CreateTopic("audit", 1, nil))
					s.trickle()
					gate := workload.NewGate(t)
					gate.Shut()
					cl := s.idleMember("a", kgo.AutoCommitMarks(), kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
						if len(revoked) >= when {
							gate.Pass()
						}
					}))
					polls := workload.Repeat(t, 0, func(ctx context.Context, l *workload.Loop) {
						for _, r := range cl.PollFetches(ctx).Records() {
							workload.Sleep(ctx, 200*time.Millisecond)
							cl.MarkCommitRecords(r)
							l.Done.Add(1)
						}
					})
					c.beside(s)
					time.Sleep(time.Minute)
					before := polls.Done.Load()
					s.member("b")
					s.diesWithin(health.RebalanceBlocked, stuck, stuck+c.late)
					require.Positive(t, gate.Held.Load())
					require.Greater(t, polls.Done.Load(), before+300)
				})
			})
		}
	}
}

func TestSlowPromisesAreNotBlocked(t *testing.T) {
	for _, ahead := range []time.Duration{time.Hour, 0, -time.Hour} {
		for _, fast := range []int{0, 20} {
			t.Run(fmt.Sprint("timestamps ", ahead, " ahead, after ", fast, " fast batches"), func(t *testing.T) {
				play(t, func(t *testing.T, s *scene) {
					cl := s.producer()
					var done atomic.Int64
					batch := func(each time.Duration) {
						for range 1000 {
							r := workload.Record(orders, 0)
							r.Timestamp = time.Now().Add(ahead)
							cl.Produce(t.Context(), r, func(*kgo.Record, error) {
								workload.Sleep(t.Context(), each)
								done.Add(1)
							})
						}
					}
					for range fast {
						batch(0)
						time.Sleep(200 * time.Millisecond)
					}
					batch(10 * time.Second)
					s.RequireQuiet(stuck)
					batch(10 * time.Second)
					s.RequireQuiet(stuck + time.Second)
					require.EqualValues(t, 1000*fast+60, done.Load())
				})
			})
		}
	}
}

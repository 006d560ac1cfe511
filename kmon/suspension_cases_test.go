//go:build synctests

package kmon_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/task"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

const suspendedFor = stuck + 30*time.Second

// watchedProcess returns a process, and the journal of its warnings and failed probes.
func (s *fixture) watchedProcess(opts ...kmon.Option) (*process, *eventLog) {
	alarms := &eventLog{start: time.Now()}
	return startProcess(s.t, s.Cluster, 100*time.Millisecond, alarms.add, alarms.add, opts...), alarms
}

func TestASuspendedConsumerIsQuiet(t *testing.T) {
	for name, opts := range map[string][]kgo.Opt{
		"member":              {kgo.ConsumerGroup(billing)},
		"static member":       {kgo.ConsumerGroup(billing), kgo.InstanceID("a")},
		"blocking rebalances": {kgo.ConsumerGroup(billing), kgo.BlockRebalanceOnPoll()},
		"fetching on poll":    {kgo.ConsumerGroup(billing), kgo.MaxConcurrentFetches(0)},
		"direct":              {},
	} {
		t.Run(name, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				s.produceSlowly()
				p, alarms := s.watchedProcess(kmon.WithMaxPollInterval(time.Minute))
				cl := p.newClient(append(opts, kgo.ConsumeTopics(orders), s.protocol)...)
				polls := workload.Repeat(t, 0, func(ctx context.Context, l *workload.Loop) {
					l.Done.Add(int64(cl.PollFetches(ctx).NumRecords()))
					for range 10 { // what is left of the work goes on after a suspension
						task.Sleep(ctx, time.Second)
						p.running.Pass()
					}
					cl.AllowRebalance()
				})
				time.Sleep(65 * time.Second)
				before := polls.Done.Load()
				p.suspend(suspendedFor)
				require.Equal(t, before, polls.Done.Load())

				time.Sleep(2 * stuck)
				require.Greater(t, polls.Done.Load(), before+1000)
				assert.Empty(t, alarms.read())
			})
		})
	}
}

func TestAMemberSuspendedInARebalanceIsQuiet(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		p, alarms := s.watchedProcess()
		revoking := workload.NewGate(t)
		cl := p.newClient(kgo.ConsumerGroup(billing), kgo.ConsumeTopics(orders), s.protocol, kgo.OnPartitionsRevoked(revoking.Callback))
		workload.Poll(t, cl)
		time.Sleep(time.Minute)
		revoking.Shut()
		s.member("b")
		time.Sleep(10 * time.Second)
		require.Positive(t, revoking.Held.Load())

		p.suspend(suspendedFor)
		time.Sleep(10 * time.Second)
		revoking.Open()
		time.Sleep(2 * stuck)
		assert.Empty(t, alarms.read())
	})
}

func TestASuspendedProducerIsQuiet(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		p, alarms := s.watchedProcess()
		s.SlowBroker(kmontest.AllBrokers, 2*time.Second)
		cl := p.newClient(workload.Manual())
		load := workload.Repeat(t, time.Second, func(ctx context.Context, l *workload.Loop) {
			p.running.Pass()
			cl.Produce(ctx, workload.Record(orders, 0), func(*kgo.Record, error) {
				p.running.Pass()
				l.Done.Add(1)
			})
		})
		time.Sleep(time.Minute)
		require.Positive(t, cl.BufferedProduceRecords())
		p.suspend(suspendedFor)
		time.Sleep(2 * stuck)
		require.Greater(t, load.Done.Load(), int64(600))
		assert.Empty(t, alarms.read())
	})
}

func TestAHangOutlastsASuspension(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.produceSlowly()
		p, alarms := s.watchedProcess(kmon.WithMaxPollInterval(time.Minute))
		p.newClient(kgo.ConsumeTopics(orders)) // it never polls
		time.Sleep(40 * time.Second)
		p.suspend(suspendedFor)
		time.Sleep(15 * time.Second)
		require.Empty(t, alarms.read())
		time.Sleep(20 * time.Second)
		assert.Contains(t, alarms.read(), `/livez: "`+health.PollStalled)
	})
}

func TestShortSuspensionsDoNotHideAHang(t *testing.T) {
	for code, hang := range map[health.Code]func(*fixture, *process, *workload.Gate){
		health.RebalanceBlocked: func(s *fixture, p *process, gate *workload.Gate) {
			workload.Poll(s.t, p.newClient(kgo.ConsumerGroup(billing), kgo.ConsumeTopics(orders), kgo.OnPartitionsRevoked(gate.Callback)))
			time.Sleep(10 * time.Second)
			s.member("b")
		},
		health.PromiseBlocked: func(s *fixture, p *process, gate *workload.Gate) {
			p.newClient().Produce(s.t.Context(), workload.Record(orders, 0), func(*kgo.Record, error) { gate.Pass() })
		},
	} {
		t.Run(string(code), func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				p, alarms := s.watchedProcess()
				gate := workload.NewGate(t)
				gate.Shut()
				hang(s, p, gate)
				for range 4 {
					time.Sleep(70 * time.Second)
					p.suspend(10 * time.Second)
				}
				require.NotContains(t, alarms.read(), "/livez", "it has run for less than the stuck threshold")
				time.Sleep(40 * time.Second)
				assert.Contains(t, alarms.read(), `/livez: "`+code)
				assert.Equal(t, 1, strings.Count(alarms.read(), "started warning "+string(code))+strings.Count(alarms.read(), "started critical "+string(code)))
			})
		})
	}
}

//go:build synctests

package kmon_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

// These cases are about finding the offset to start from.

func TestAMemberThatCannotLearnWhereToStart(t *testing.T) {
	for name, c := range map[string]struct {
		stage func(*fixture) *kmontest.Fault
		cause string
	}{
		"commits refused": {func(s *fixture) *kmontest.Fault {
			return s.FailRequests(kmsg.OffsetFetch, kerr.CoordinatorLoadInProgress)
		}, "COORDINATOR_LOAD_IN_PROGRESS"},
		"commits unanswered": {func(s *fixture) *kmontest.Fault { return s.SilenceBroker(kmontest.AllBrokers, kmsg.OffsetFetch) }, "no_response"},
	} {
		t.Run(name, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				fault := c.stage(s)
				s.member("a")
				assert.Equal(t, c.cause, s.requireFindingAfterGrace("a", health.FetchFailing).Cause)
				require.Positive(t, fault.Hits())
				s.requireFindingLasts("a", health.FetchFailing, time.Minute)
				fault.Undo()
				s.requireClearsWithin(clearIn)
			})
		})
	}
}

func TestAnAssignedCallbackThatNeverLetsFetchingStart(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		s.produceSlowly()
		gate := workload.NewGate(t)
		gate.Shut()
		s.member("a", kgo.OnPartitionsAssigned(gate.Callback))
		f := s.requireFindingWithin("a", health.PartitionStalled, stuck, stuck+maxDelay)
		require.Positive(t, gate.Held.Load())
		assert.Equal(t, "not_fetched", f.Cause)
		assert.NotContains(t, f.Message, "lag 0")
		gate.Open()
		s.requireClearsWithin(clearIn)
	})
}

func TestSeekingBackPastTheLogStartSkipsNothing(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		workload.Send(t, s.producer(), orders, 0, 100)
		cl := s.NewClient(kgo.ConsumeTopics(orders))
		polled := workload.Poll(t, cl)
		time.Sleep(10 * time.Second)
		s.AdvanceRetention(orders, 0, 60)
		time.Sleep(10 * time.Second)
		cl.SetOffsets(map[string]map[int32]kgo.EpochOffset{orders: {0: {Epoch: -1, Offset: 0}}})
		s.RequireQuiet(time.Minute)
		require.EqualValues(t, 140, polled.Done.Load())
	})
}

func TestASideClientThatGetsNoAnswerSaysSo(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		cl := s.member("a")
		time.Sleep(10 * time.Second)
		fault := s.SilenceBroker(kmontest.AllBrokers, kmsg.ListOffsets)
		cl.PauseFetchTopics(orders)
		assert.Equal(t, "no_response", s.requireFindingWithin("a", health.MonitorDegraded, grace, 2*time.Minute).Cause)
		require.Positive(t, fault.Hits())
	})
}

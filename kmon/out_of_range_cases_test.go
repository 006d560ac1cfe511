//go:build synctests

package kmon_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/health"
)

func TestTheAdviceOnAnOffsetOutOfRangeMendsIt(t *testing.T) {
	for name, reset := range map[string]kgo.Offset{"NoResetOffset": kgo.NoResetOffset(), "AtCommitted": kgo.NewOffset().AtCommitted()} {
		t.Run(name, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				workload.Send(t, s.producer(), orders, 0, 50)
				s.setCommit(5)
				s.AdvanceRetention(orders, 0, 30)
				member := s.idleMember("a", kgo.ConsumeResetOffset(reset))
				polls := workload.PollSlowly(t, member, -1, time.Second)
				f := s.requireFindingAfterGrace("a", health.FetchFailing)
				require.Equal(t, "OFFSET_OUT_OF_RANGE", f.Cause)
				require.Zero(t, polls.Done.Load())
				assert.Contains(t, f.Advice, "SetOffsets")
				assert.Contains(t, f.Advice, "set the group's offsets")
				assert.NotContains(t, f.Advice, "leader")

				member.SetOffsets(map[string]map[int32]kgo.EpochOffset{orders: {0: {Epoch: -1, Offset: 30}}})
				time.Sleep(clearIn)
				assert.EqualValues(t, 20, polls.Done.Load())
				assert.Zero(t, s.active("a", health.FetchFailing))
			})
		})
	}
}

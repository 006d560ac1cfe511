//go:build synctests

package kmon_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

// In these cases kmon has no acknowledgements to go by.

func TestHooksAloneNameUnansweredProduces(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.produceSlowly()
		time.Sleep(10 * time.Second)
		fault := s.SilenceBroker(kmontest.AllBrokers, kmsg.Produce)
		assert.Equal(t, "no_response", s.requireFindingAfterGrace("producer", health.ProduceStalled).Cause)
		require.Positive(t, fault.Hits())
	}, kmon.WithHooksOnly())
}

func TestAFrozenClusterStaysUnreachableWithoutAcks(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.produceSlowly(kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite(), kgo.MetadataMaxAge(20*time.Second))
		time.Sleep(10 * time.Second)
		fault := s.SilenceBroker(kmontest.AllBrokers)
		s.requireFindingWithin("producer", health.BrokerUnreachable, grace, 2*time.Minute)
		require.Positive(t, fault.Hits())
		s.requireFindingLasts("producer", health.BrokerUnreachable, time.Minute)
		fault.Undo()
		s.requireClearsWithin(clearIn)
	})
}

//go:build synctests

package kmontest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon/kmontest"
)

func TestANewLeaderOfAnIdlePartitionLosesNothing(t *testing.T) {
	for name, logStart := range map[string]int64{"with records": 0, "emptied by retention": 9} {
		t.Run(name, func(t *testing.T) {
			kmontest.Virtual(t, func(t *testing.T) {
				c := newCluster(t)
				writeBatches(t, c, 3)
				cl := newClient(t, c.ClientOptions(), kgo.ConsumeTopics(topic))
				offsets, _ := pollFor(t, cl, time.Minute)
				require.Len(t, offsets, 9)
				c.AdvanceRetention(topic, 0, logStart)

				require.Positive(t, c.MoveLeaders().Hits())
				offsets, errs := pollFor(t, cl, time.Minute)
				assert.Empty(t, offsets)
				assert.Empty(t, errs)
				writeBatches(t, c, 1)
				offsets, _ = pollFor(t, cl, time.Minute)
				assert.Equal(t, []int64{9, 10, 11}, offsets)
			})
		})
	}
}

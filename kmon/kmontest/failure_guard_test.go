//go:build synctests

package kmontest_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/task"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/kmontest"
)

func TestTheClockMovesWhileRecordsFailWithoutARequest(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		c := newCluster(t)
		cl := newClient(t, c.ClientOptions())
		loop := workload.Repeat(t, 0, func(ctx context.Context, l *workload.Loop) {
			if cl.ProduceSync(ctx, &kgo.Record{Topic: topic}).FirstErr() == nil {
				task.Sleep(ctx, time.Second)
			} else {
				l.Failed.Add(1)
			}
		})
		time.Sleep(time.Minute)
		require.NoError(t, c.Kfake().DeleteTopic(topic))
		require.NoError(t, c.Kfake().CreateTopic(topic, 6, nil))
		time.Sleep(10 * time.Minute)
		loop.Stop()

		require.ErrorIs(t, cl.ProduceSync(t.Context(), &kgo.Record{Topic: topic}).FirstErr(), kerr.UnknownTopicID)
		assert.InDelta(t, 1000+600*21, loop.Failed.Load(), 2000)

		// A loop that is being held when the test ends must end too.
		go func() {
			for t.Context().Err() == nil {
				cl.ProduceSync(t.Context(), &kgo.Record{Topic: topic})
			}
		}()
		time.Sleep(time.Minute)
	})
}

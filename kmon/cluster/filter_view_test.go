//go:build synctests

package cluster_test

import (
	"encoding/json"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/kmontest"
)

func TestAnExcludedTopicIsNeitherShownNorAskedAbout(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		kit := kmontest.New(t, kmontest.WithTopic("orders", 3), kmontest.WithTopic("orders-retry", 2), kmontest.WithTopic("audit", 1))
		var askedAboutOthers atomic.Bool
		kit.Kfake().ControlKey(kmsg.ListOffsets.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
			for _, topic := range req.(*kmsg.ListOffsetsRequest).Topics {
				askedAboutOthers.CompareAndSwap(false, topic.Topic != "orders")
			}
			return nil, nil, false
		})
		view, err := cluster.New(kit.ClientOptions(), cluster.WithMeterProvider(kit.Provider),
			cluster.WithTopicPattern(regexp.MustCompile(`rders`)), cluster.WithoutTopicPattern(regexp.MustCompile(`retry`)))
		require.NoError(t, err)
		defer view.Close()
		require.NoError(t, view.Sample(t.Context()))

		require.Equal(t, cluster.Available, view.Snapshot().Checks.Offsets.Availability)
		assert.False(t, askedAboutOthers.Load())
		kit.RequireMetric(metrics.ClusterPartitions.Name, 3)
		kit.RequireMetric(metrics.ClusterTopicPartitions.Name, 3)
		shown, err := json.Marshal(view.Snapshot())
		require.NoError(t, err)
		assert.NotRegexp(t, "retry|audit", string(shown))
	})
}

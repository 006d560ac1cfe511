//go:build synctests

package canary_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/kmon/kmon/kmontest"
)

func TestTopicIDsAreUsedOnlyIfTheMetadataHasThem(t *testing.T) {
	for name, metadataVersion := range map[string]int16{"without": 9, "with": 12} {
		t.Run(name, func(t *testing.T) {
			kmontest.Virtual(t, func(t *testing.T) {
				versions := kversion.Stable()
				versions.SetMaxKeyVersion(kmsg.Metadata.Int16(), metadataVersion)
				s := newFixture(t, kmontest.WithTopic(topic, 3), kmontest.WithKfakeOptions(kfake.MaxVersions(versions)))
				var byID, byName atomic.Int64
				for _, key := range []kmsg.Key{kmsg.Produce, kmsg.Fetch} {
					s.Kfake().ControlKey(key.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
						if req.GetVersion() >= 13 {
							byID.Add(1)
						} else {
							byName.Add(1)
						}
						return nil, nil, false
					})
				}
				s.start()
				s.requireHealthy()
				require.Equal(t, name == "with", byID.Load() > 0)
				assert.Equal(t, name == "without", byName.Load() > 0)
			})
		})
	}
}

func TestATopicMadeAnewIsNoLossWhereProduceRequestsNameIt(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		s := newFixture(t, kmontest.WithTopic(topic, 3), kmontest.WithKfakeOptions(kfake.MaxVersions(kversion.V3_9_0())))
		s.start()
		time.Sleep(3*interval + time.Millisecond) // just after a lookup, and before that interval's probes
		require.Positive(t, s.end(1))

		admin := s.admin()
		_, err := admin.DeleteTopic(t.Context(), topic)
		require.NoError(t, err)
		_, err = admin.CreateTopic(t.Context(), 3, 3, nil, topic)
		require.NoError(t, err)
		require.NoError(t, s.Kfake().MoveTopicPartition(topic, 1, 1)) // kfake picks leaders at random
		require.Zero(t, s.end(1))
		time.Sleep(interval - time.Second)
		require.Positive(t, s.end(1), "probes reach the new topic before the next lookup")
		s.requireHealthy()
	})
}

//go:build synctests

package canary_test

import (
	"sync/atomic"
	"testing"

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

//go:build synctests

package cluster_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/kmontest"
)

func TestTheReleaseIsTheBrokersAndNotTheClients(t *testing.T) {
	capped := func(key kmsg.Key, version int16) *kversion.Versions {
		versions := kversion.Stable()
		versions.SetMaxKeyVersion(key.Int16(), version)
		return versions
	}
	for name, c := range map[string]struct {
		broker, client *kversion.Versions
		want           *int
		cause          string
	}{
		"Kafka 2.4":                  {broker: kversion.V2_4_0(), client: kversion.Stable(), want: new(1)},
		"Kafka 3.6":                  {broker: kversion.V3_6_0(), client: kversion.Stable(), want: new(1)},
		"Kafka 3.7":                  {broker: kversion.V3_7_0(), client: kversion.Stable(), want: new(0)},
		"the client is capped":       {broker: kversion.Stable(), client: kversion.V2_4_0(), want: new(0)},
		"a proxy holds Produce back": {broker: capped(kmsg.Produce, 9), client: kversion.Stable(), want: new(0)},
		"the client may not ask":     {broker: kversion.V3_6_0(), client: withoutAPIVersions(), cause: "UNSUPPORTED_VERSION"},
	} {
		t.Run(name, func(t *testing.T) {
			kmontest.Virtual(t, func(t *testing.T) {
				kit := kmontest.New(t, kmontest.WithBrokers(1), kmontest.WithKfakeOptions(kfake.MaxVersions(c.broker)))
				require.NoError(t, kit.Kfake().CreateTopic("orders", 1, map[string]string{"min.insync.replicas": "2"}))
				view, err := cluster.New(append(kit.ClientOptions(), kgo.MaxVersions(c.client)))
				require.NoError(t, err)
				defer view.Close()
				require.NoError(t, view.Sample(t.Context()))

				s := view.Snapshot()
				require.Equal(t, 1, s.Topics[0].ReplicationFactor)
				require.Equal(t, new(2), s.Topics[0].MinISR)
				assert.Equal(t, c.want, s.Topics[0].UnderMinISR)
				assert.Equal(t, c.want, s.Totals.UnderMinISR)
				assert.Equal(t, c.cause, s.Checks.TopicConfigs.Cause)
			})
		})
	}
}

func TestALeaderThatWasNeverReachedIsTheCause(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		kit := kmontest.New(t)
		admin := kadm.NewClient(kit.NewClient())
		_, err := admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"min.insync.replicas": new("2")}, "orders")
		require.NoError(t, err)
		admin.Close()
		require.NoError(t, kit.Kfake().MoveTopicPartition("orders", 0, 1))
		kit.RefuseDials(1)
		view, err := cluster.New(kit.ClientOptions())
		require.NoError(t, err)
		defer view.Close()
		time.Sleep(time.Minute)

		s := view.Snapshot()
		require.NotEmpty(t, s.Brokers[1].Cause)
		require.Nil(t, s.Totals.UnderMinISR)
		assert.Equal(t, s.Brokers[1].Cause, s.Checks.TopicConfigs.Cause)
	})
}

func withoutAPIVersions() *kversion.Versions {
	versions := kversion.V2_4_0()
	versions.SetMaxKeyVersion(kmsg.ApiVersions.Int16(), -1)
	return versions
}

//go:build synctests

package cluster_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/kmontest"
)

func TestTheMetadataNamesTheControllerOnlyUnderZooKeeper(t *testing.T) {
	for name, c := range map[string]struct{ zooKeeper, migrating, known bool }{
		"ZooKeeper":                    {zooKeeper: true, known: true},
		"a migration to KRaft":         {zooKeeper: true, migrating: true},
		"KRaft without DescribeQuorum": {},
	} {
		t.Run(name, func(t *testing.T) {
			kmontest.Virtual(t, func(t *testing.T) {
				kit := kmontest.New(t)
				client := kit.NewClient()
				versions, err := kmsg.NewPtrApiVersionsRequest().RequestWith(t.Context(), client)
				require.NoError(t, err)
				if c.zooKeeper {
					versions.ApiKeys = append(versions.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: kmsg.LeaderAndISR.Int16()})
				}
				versions.ZkMigrationReady = c.migrating
				offerVersions(kit.Kfake(), *versions)
				metadata, err := kadm.NewClient(client).BrokerMetadata(t.Context())
				require.NoError(t, err)
				require.GreaterOrEqual(t, metadata.Controller, int32(0))

				view, err := cluster.New(kit.ClientOptions())
				require.NoError(t, err)
				defer view.Close()
				require.NoError(t, view.Sample(t.Context()))

				s := view.Snapshot()
				require.Equal(t, cluster.Unsupported, s.Checks.Quorum.Availability)
				assert.Nil(t, s.Quorum)
				if c.known {
					assert.Equal(t, &metadata.Controller, s.Controller)
				} else {
					assert.Nil(t, s.Controller)
				}
			})
		})
	}
}

func offerVersions(fake *kfake.Cluster, versions kmsg.ApiVersionsResponse) {
	fake.ControlKey(kmsg.ApiVersions.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		response := versions
		response.Version = req.GetVersion()
		return &response, nil, true
	})
}

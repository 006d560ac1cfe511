package options

import (
	"context"
	"errors"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

func versionsOf(versions *kversion.Versions) map[int16]int16 {
	byKey := map[int16]int16{}
	versions.EachMaxKeyVersion(func(key, version int16) { byKey[key] = version })
	return byKey
}

func TestSettingsShareNothingWithTheUser(t *testing.T) {
	partitions := map[string]map[int32]kgo.Offset{"orders": {3: kgo.NewOffset()}}
	balancers := []kgo.GroupBalancer{kgo.RangeBalancer()}
	oldest, newest := kversion.V2_1_0(), kversion.V3_9_0()
	direct, err := Probe(kgo.ConsumePartitions(partitions), kgo.MinVersions(oldest), kgo.MaxVersions(newest))
	require.NoError(t, err)
	member, err := Probe(kgo.ConsumerGroup("billing"), kgo.Balancers(balancers...))
	require.NoError(t, err)

	clear(partitions["orders"])
	partitions["refunds"] = nil
	balancers[0] = nil
	oldest.SetMaxKeyVersion(int16(kmsg.Fetch), 99)
	newest.SetMaxKeyVersion(int16(kmsg.Fetch), -1)

	assert.Equal(t, map[string]map[int32]kgo.Offset{"orders": {3: kgo.NewOffset()}}, direct.Partitions)
	assert.Equal(t, []kgo.GroupBalancer{kgo.RangeBalancer()}, member.Balancers)
	assert.Equal(t, versionsOf(kversion.V2_1_0()), versionsOf(direct.MinVersions))
	assert.Equal(t, versionsOf(kversion.V3_9_0()), versionsOf(direct.MaxVersions))
}

func TestReadLeavesTheUsersMapAlone(t *testing.T) {
	offline := kgo.Dialer(func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("no network") })
	cl, err := kgo.NewClient(offline, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{"orders": {3: kgo.NewOffset()}}))
	require.NoError(t, err)
	defer cl.Close()
	assert.Nil(t, Read(cl).Partitions)
}

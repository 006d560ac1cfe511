//go:build synctests

package kmon_test

import (
	"context"
	"encoding/binary"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/options"
	"example.com/kmon/internal/side"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/lag"
)

// sentIDs gathers the client IDs in the requests of kmon's own clients.
type sentIDs struct {
	mu  sync.Mutex
	ids map[string]bool
}

type idConn struct {
	net.Conn
	sent *sentIDs
}

func (c idConn) Write(frame []byte) (int, error) {
	const idAt = 14 // after the size, key, version, correlation ID and the ID's length
	id := frame[idAt : idAt+binary.BigEndian.Uint16(frame[idAt-2:])]
	c.sent.mu.Lock()
	c.sent.ids[string(id)] = true
	c.sent.mu.Unlock()
	return c.Conn.Write(frame)
}

func (sent *sentIDs) dialer(s *fixture) kgo.Opt {
	settings, err := options.Probe(s.ClientOptions()...)
	require.NoError(s.t, err)
	return kgo.Dialer(func(ctx context.Context, network, host string) (net.Conn, error) {
		conn, err := settings.Dial(ctx, network, host)
		if err != nil || !side.IsDial(ctx) {
			return conn, err
		}
		return idConn{conn, sent}, nil
	})
}

func (s *fixture) standaloneParts(connect []kgo.Opt) (*lag.Watcher, *cluster.View, *canary.Canary) {
	watcher, err := lag.NewWatcher(connect, lag.WithMeterProvider(s.Provider))
	require.NoError(s.t, err)
	s.t.Cleanup(watcher.Close)
	view, err := cluster.New(connect, cluster.WithMeterProvider(s.Provider))
	require.NoError(s.t, err)
	s.t.Cleanup(view.Close)
	probe, err := canary.New(connect, "canary", canary.WithMeterProvider(s.Provider), canary.WithTopicCreation())
	require.NoError(s.t, err)
	s.t.Cleanup(probe.Close)
	return watcher, view, probe
}

func TestOwnClientsKeepTheSettingsInAClientID(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		sent := &sentIDs{ids: map[string]bool{}}
		s.standaloneParts(append(s.ClientOptions(), sent.dialer(s), kgo.ClientID("tools,ws_host_override=agents.example")))
		workload.Send(t, s.producer(), orders, 0, 1)
		s.idleMember("ws_az=a", sent.dialer(s))
		time.Sleep(2 * time.Minute)

		sent.mu.Lock()
		defer sent.mu.Unlock()
		assert.Equal(t, []string{"kmon,ws_az=a", "tools-kmon,ws_host_override=agents.example"}, slices.Sorted(maps.Keys(sent.ids)))
	})
}

func TestOwnClientsDoNotReadTheUsersValuesLater(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		versions := kversion.Stable()
		partitions := map[string]map[int32]kgo.Offset{}
		connect := append(s.ClientOptions(), kgo.MaxVersions(versions), kgo.ConsumePartitions(partitions))
		watcher, view, probe := s.standaloneParts(connect)

		versions.SetMaxKeyVersion(int16(kmsg.Metadata), -1)
		versions.SetMaxKeyVersion(int16(kmsg.Produce), -1)
		partitions[orders] = map[int32]kgo.Offset{-1: kgo.NewOffset()} // which franz-go would refuse
		connect[0] = kgo.SASL(plain.Auth{User: "nobody"}.AsMechanism())

		require.NoError(t, watcher.Sample(t.Context()))
		require.NoError(t, view.Sample(t.Context()))
		require.NoError(t, probe.Wait(t.Context(), 1))
		time.Sleep(time.Minute)
		assert.Empty(t, probe.Findings())
	})
}

// Under the race detector, any later read of the map fails this test too.
func TestTheUserMayChangeTheConsumePartitionsMap(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		partitions := map[string]map[int32]kgo.Offset{orders: {0: kgo.NewOffset()}}
		s.NewClient(kgo.ClientID("direct"), kgo.ConsumePartitions(partitions))
		workload.Repeat(t, time.Second, func(context.Context, *workload.Loop) {
			partitions[strconv.Itoa(time.Now().Second())] = nil
			clear(partitions)
		})
		producer := s.producer()
		workload.Send(t, producer, orders, 0, 1)
		time.Sleep(10 * time.Second)
		workload.Send(t, producer, orders, 0, 4)
		time.Sleep(time.Minute)
		s.RequireMetric(metrics.ConsumerLag.Name, 5) // which only the side client can know
	})
}

func TestOwnClientsRefuseANilMechanism(t *testing.T) {
	require.ErrorContains(t, closedAtOnce(lag.NewWatcher(append(fakeClusterOptions(t), kgo.SASL(nil)))), "kgo.SASL: a mechanism is nil")
}

func TestWithGroupsCopiesTheNames(t *testing.T) {
	names := []string{billing}
	option := lag.WithGroups(names...)
	names[0] = "other"
	watcher, err := lag.NewWatcher(fakeClusterOptions(t), option)
	require.NoError(t, err)
	defer watcher.Close()
	assert.Equal(t, billing, watcher.Groups()[0].Name)
}

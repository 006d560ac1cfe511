//go:build synctests

package side_test

import (
	"context"
	"net"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/options"
	"example.com/kmon/internal/side"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/kmontest"
)

// A fixture is a fake cluster in virtual time. It has three brokers unless an option says
// otherwise, and the topic orders, whose three partitions are led by the brokers in turn.
type fixture struct {
	*kmontest.Cluster
	t *testing.T
}

func withCluster(t *testing.T, test func(*testing.T, *fixture), opts ...kmontest.Option) {
	kmontest.Virtual(t, func(t *testing.T) {
		cluster, err := kmontest.NewCluster(append(opts, kmontest.WithTopic("orders", 3))...)
		require.NoError(t, err)
		t.Cleanup(cluster.Close)
		test(t, &fixture{Cluster: cluster, t: t})
	})
}

// client returns an application's client.
func (f *fixture) client(opts ...kgo.Opt) *kgo.Client {
	base := []kgo.Opt{workload.Manual(), kgo.ProducerBatchCompression(kgo.NoCompression())}
	cl, err := kgo.NewClient(slices.Concat(f.ClientOptions(), base, opts)...)
	require.NoError(f.t, err)
	f.t.Cleanup(cl.Close)
	return cl
}

// undiscovered returns a side.Cluster that knows only its seeds.
func (f *fixture) undiscovered(opts ...kgo.Opt) *side.Cluster {
	c, err := side.NewCluster(append(f.ClientOptions(), opts...))
	require.NoError(f.t, err)
	f.t.Cleanup(c.Close)
	return c
}

// discovered returns a side.Cluster that knows every broker.
func (f *fixture) discovered(opts ...kgo.Opt) *side.Cluster {
	c := f.undiscovered(opts...)
	_, err := c.Discover(f.t.Context())
	require.NoError(f.t, err)
	return c
}

// commit sets the offset of partition 0, for a group with no members.
func (f *fixture) commit(group string, offset int64) {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group = group
	req.Topics = []kmsg.OffsetCommitRequestTopic{{
		Topic:      "orders",
		TopicID:    f.Kfake().TopicInfo("orders").TopicID,
		Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}},
	}}
	resp, err := req.RequestWith(f.t.Context(), f.client())
	require.NoError(f.t, err)
	require.Zero(f.t, resp.Topics[0].Partitions[0].ErrorCode)
}

// countRequests counts the requests of one kind that the cluster gets from now on.
func (f *fixture) countRequests(key kmsg.Key) *atomic.Int64 {
	var count atomic.Int64
	f.Kfake().ControlKey(key.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		count.Add(1)
		return nil, nil, false
	})
	return &count
}

// onDial returns an option that dials the cluster, and calls dialing first.
func (f *fixture) onDial(dialing func(ctx context.Context, address string)) kgo.Opt {
	settings, err := options.Probe(f.ClientOptions()...)
	require.NoError(f.t, err)
	return kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		dialing(ctx, address)
		return settings.Dial(ctx, network, address)
	})
}

// ping sends a request that any broker answers.
func ping(t *testing.T, via kmsg.Requestor) error {
	_, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), via)
	return err
}

//go:build synctests

package hooks_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/attribute"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/kmontest"
)

const (
	topic = "orders"
	group = "billing"
)

// A fixture is three brokers and a topic of six partitions, in virtual time.
type fixture struct {
	*kmontest.Kit
	t *testing.T
}

func virtual(t *testing.T, test func(*testing.T, fixture), opts ...kmontest.Option) {
	kmontest.Virtual(t, func(t *testing.T) {
		test(t, fixture{kmontest.New(t, append(opts, kmontest.WithTopic(topic, 6))...), t})
	})
}

// eachProtocol runs a test for a classic and for a KIP-848 group.
func eachProtocol(t *testing.T, test func(t *testing.T, r fixture, protocol kgo.Opt)) {
	for name, protocol := range map[string]kgo.Opt{"classic": kgo.WithHooks(), "KIP-848": kgo.ServerSideBalancer()} {
		t.Run(name, func(t *testing.T) {
			virtual(t, func(t *testing.T, r fixture) { test(t, r, protocol) })
		})
	}
}

func (r fixture) producer(opts ...kgo.Opt) *kgo.Client {
	return r.NewClient(append(opts, kgo.ClientID("producer"), workload.Manual())...)
}

func (r fixture) member(name string, opts ...kgo.Opt) (*kgo.Client, *workload.Loop) {
	cl := r.NewClient(append([]kgo.Opt{kgo.ClientID(name), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic)}, opts...)...)
	return cl, workload.Poll(r.t, cl)
}

func (r fixture) facts(name string) hooks.Facts {
	r.t.Helper()
	for _, c := range r.Monitor.Report().Clients {
		if c.Name == name {
			return c.Facts
		}
	}
	require.FailNow(r.t, "no such client", name)
	return hooks.Facts{}
}

func of(client string) attribute.KeyValue      { return metrics.KeyClient.String(client) }
func api(name string) attribute.KeyValue       { return metrics.KeyAPI.String(name) }
func errorType(name string) attribute.KeyValue { return metrics.KeyError.String(name) }
func onBroker(id string) attribute.KeyValue    { return metrics.KeyBroker.String(id) }

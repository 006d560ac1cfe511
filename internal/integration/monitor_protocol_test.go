package integration

import (
	"context"
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/metrics"
)

func TestMonitorFollowsConnectionsThroughReauthentication(t *testing.T) {
	for _, mechanism := range saslMechanisms() {
		t.Run(mechanism.Name(), func(t *testing.T) {
			c := newCluster(t)
			topic := c.newTopic(3)
			seeds := c.saslSeeds()
			g := c.newConsumerGroup(topic)
			w := c.newTestMonitor()
			producerLogins, readerLogins := &logins{Mechanism: mechanism}, &logins{Mechanism: mechanism}
			producer := w.newProducer(seeds, kgo.SASL(producerLogins), kgo.Dialer(producerLogins.dial))
			w.join(g, "reader", seeds, kgo.SASL(readerLogins), kgo.Dialer(readerLogins.dial))

			stopLoad := c.startLoadOn(producer, g.records, topic)
			eventually(t, "both clients authenticate again on open connections", func(t *assert.CollectT) {
				require.GreaterOrEqual(t, producerLogins.repeated(), int64(len(c.seeds)))
				require.GreaterOrEqual(t, readerLogins.repeated(), int64(len(c.seeds)))
			})
			stopLoad()
			c.send(producer, g.records, 20, topic)
			w.assertFollowed(g)
		})
	}
}

func TestMonitorFollowsKafka21Versions(t *testing.T) {
	c := newCluster(t)
	topic := c.newTopic(3)
	old := kgo.MaxVersions(kversion.V2_1_0())
	g := c.newConsumerGroup(topic)
	w := c.newTestMonitor()
	w.join(g, "reader", old, fairThenSticky())
	c.send(w.newProducer(old), g.records, 100, topic)

	w.assertFollowed(g)
	assert.Equal(t, g.toolOwners(t), w.leadersView(t, "reader"))
}

// assertFollowed checks the signals that need the brokers' answers, for a
// "producer" that has finished and a "reader" that is alone in its group.
func (w *testMonitor) assertFollowed(g *consumerGroup) {
	t := w.c.t
	t.Helper()
	g.records.awaitAllReceived(t)
	acknowledged, delivered := g.records.totals()
	assert.Equal(t, float64(acknowledged), w.value(t, metrics.SentMessages.Name, "producer"))
	w.awaitConsumed(delivered, "reader")
	assert.Equal(t, hooks.Active, w.facts(t, "reader").Member.Heartbeat)
	assert.Equal(t, float64(len(g.partitionsOf(g.subscribed...))), w.value(t, metrics.PartitionsOwned.Name, "reader"))
	assert.Empty(t, w.requestErrors(t, "producer"))
	assert.Empty(t, w.requestErrors(t, "reader"))
	w.assertNoGaps()
}

// logins counts a client's authentications and its connections.
type logins struct {
	sasl.Mechanism
	sessions, connections atomic.Int64
}

func (l *logins) Authenticate(ctx context.Context, host string) (sasl.Session, []byte, error) {
	l.sessions.Add(1)
	return l.Mechanism.Authenticate(ctx, host)
}

func (l *logins) dial(ctx context.Context, network, address string) (net.Conn, error) {
	l.connections.Add(1)
	return new(net.Dialer).DialContext(ctx, network, address)
}

// repeated is how many authentications were not the first on their connection.
func (l *logins) repeated() int64 { return l.sessions.Load() - l.connections.Load() }

//go:build synctests

package hooks_test

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
)

// wrapDials puts a connection of the test's own beneath the observer.
func (r fixture) wrapDials(wrap func(net.Conn) net.Conn) kgo.Opt {
	plain, err := kgo.NewClient(r.ClientOptions()...)
	require.NoError(r.t, err)
	defer plain.Close()
	dial := plain.OptValue(kgo.Dialer).(func(context.Context, string, string) (net.Conn, error))
	return kgo.Dialer(func(ctx context.Context, network, host string) (net.Conn, error) {
		conn, err := dial(ctx, network, host)
		if err != nil {
			return nil, err
		}
		return wrap(conn), nil
	})
}

// A heldConn keeps a successful read or write from returning, as a busy scheduler can.
type heldConn struct {
	net.Conn
	holdsReads, holdsWrites *atomic.Bool
	released                chan struct{}
}

func (c heldConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && c.holdsReads.Load() {
		<-c.released
	}
	return n, err
}

func (c heldConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if n > 0 && c.holdsWrites.Load() {
		<-c.released
	}
	return n, err
}

func TestARecordThatSucceedsWhileItsConnectionClosesIsCounted(t *testing.T) {
	for name, c := range map[string]struct{ noAcks, cancels, closesMonitor bool }{
		"only the connection closes": {},
		"its context is cancelled":   {cancels: true},
		"the Monitor has closed too": {closesMonitor: true},
		"without acks":               {noAcks: true},
	} {
		t.Run(name, func(t *testing.T) {
			virtual(t, func(t *testing.T, r fixture) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				var holdsReads, holdsWrites atomic.Bool
				released := make(chan struct{})
				holding := r.wrapDials(func(conn net.Conn) net.Conn { return heldConn{conn, &holdsReads, &holdsWrites, released} })
				observed := new(connections)
				opts := []kgo.Opt{holding, kgo.WithContext(ctx), kgo.WithHooks(observed), kgo.ProducerLinger(0)}
				if c.noAcks {
					opts = append(opts, kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite())
				}
				cl := r.producer(opts...)
				workload.Send(t, cl, topic, 0, 1)

				holdsReads.Store(!c.noAcks)
				holdsWrites.Store(c.noAcks)
				promised := make(chan error, 1)
				cl.Produce(t.Context(), &kgo.Record{Topic: topic}, func(_ *kgo.Record, err error) { promised <- err })
				synctest.Wait()
				require.Empty(t, promised)
				if c.closesMonitor {
					r.Monitor.Close()
				}
				if c.cancels {
					cancel()
					synctest.Wait()
				}
				// Close goes on to fail what is buffered, so the promise succeeds only if it comes first.
				observed.closeAll()
				close(released)
				require.NoError(t, <-promised)
				cl.Close()

				r.RequireMetric(metrics.SentMessages.Name, 2)
				r.RequireMetric(metrics.ProduceBatches.Name, 2)
				r.RequireMetric(metrics.ProduceBytes.Name, float64(r.Kfake().PartitionInfo(topic, 0).NumBytes))
			})
		})
	}
}

// connections are those that franz-go was given, with the observer on them.
type connections struct {
	mu   sync.Mutex
	open []net.Conn
}

func (c *connections) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, conn net.Conn, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.open = append(c.open, conn)
	}
}

func (c *connections) closeAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.open {
		conn.Close()
	}
}

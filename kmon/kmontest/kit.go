package kmontest

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/kmon/internal/options"
	"example.com/kmon/kmon"
)

// A Kit is a [Cluster], a Monitor and assertions on both, for one test.
//
// Its methods call t.Fatal when they fail, so call them from the test's own
// goroutine. In virtual time an assertion first lets every other goroutine
// finish what it can do at that instant.
type Kit struct {
	*Cluster

	// Monitor watches the clients made by [Kit.NewClient], and logs to the test's output.
	Monitor *kmon.Monitor
	// Provider receives the Monitor's metrics. Give it to the code under test
	// to assert on that code's metrics too.
	Provider *sdkmetric.MeterProvider
	// Reader collects from Provider.
	Reader *sdkmetric.ManualReader

	t           testing.TB
	waitTimeout time.Duration

	clientsCtx context.Context // of every client; canceled just before they are closed
	clientsMu  sync.Mutex      // guards clients
	clients    []*kgo.Client
}

// New starts a Kit, in virtual time if it is called in a synctest bubble such
// as [Virtual]'s, and in real time otherwise.
//
// When the test ends, all faults are undone, and then the Kit's clients, the Monitor
// and the cluster are closed. franz-go's Close waits for a client's callbacks, so a
// callback that blocks on purpose should return on t.Context().Done().
func New(t testing.TB, opts ...Option) *Kit {
	if options.IsNil(t) {
		panic("kmontest: New: the test is nil; outside a test, use NewCluster")
	}
	t.Helper()
	cluster, err := newCluster(opts, t)
	if err != nil {
		t.Fatal("kmontest: New:", err)
	}
	t.Cleanup(cluster.Close)

	k := &Kit{Cluster: cluster, Reader: sdkmetric.NewManualReader(), t: t}
	k.waitTimeout = cmp.Or(k.cfg.waitTimeout, defaultWaitTimeout(k.virtual))
	k.Provider = sdkmetric.NewMeterProvider(sdkmetric.WithReader(k.Reader))
	k.Monitor, err = kmon.New(slices.Concat(
		[]kmon.Option{kmon.WithLogger(slog.New(slog.NewTextHandler(t.Output(), nil)))},
		k.cfg.monitor,
		[]kmon.Option{kmon.WithMeterProvider(k.Provider)},
	)...)
	k.must("New", err)
	t.Cleanup(k.Monitor.Close)

	var abandonClients context.CancelFunc
	k.clientsCtx, abandonClients = context.WithCancel(context.Background())
	t.Cleanup(func() {
		// Without this, leaving a group could wait for a rebalance or for a dead member.
		abandonClients()
		k.closeClients()
	})

	// Faults are undone when the test's context ends, which is before any cleanup runs.
	// So a client that the test closes in its own cleanup does not wait on a silent broker.
	undone := make(chan struct{})
	context.AfterFunc(t.Context(), func() {
		defer close(undone)
		k.undoFaults()
	})
	t.Cleanup(func() { <-undone })
	return k
}

// NewClient returns a client of the cluster that the Kit's Monitor watches. It is
// closed when the test ends, and the test may close it sooner.
func (k *Kit) NewClient(opts ...kgo.Opt) *kgo.Client {
	k.t.Helper()
	cl, err := k.Monitor.NewClient(slices.Concat(k.ClientOptions(), []kgo.Opt{kgo.WithContext(k.clientsCtx)}, opts)...)
	k.must("NewClient", err)
	k.clientsMu.Lock()
	defer k.clientsMu.Unlock()
	k.clients = append(k.clients, cl)
	return cl
}

// closeClients closes the clients concurrently, since one member may be waiting for another.
func (k *Kit) closeClients() {
	k.clientsMu.Lock()
	clients := k.clients
	k.clientsMu.Unlock()

	var closing sync.WaitGroup
	for _, cl := range clients {
		closing.Go(cl.CloseAllowingRebalance)
	}
	closing.Wait()
}

//go:build synctests

package kmon_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/metric/noop"

	"example.com/kmon/internal/options"
	"example.com/kmon/internal/test/loops"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

// A process has a Monitor of its own, and can be suspended. That holds kmon's
// loops and the clients' connections. The application holds itself, by passing
// the running gate.
type process struct {
	t       *testing.T
	cluster *kmontest.Cluster
	monitor *kmon.Monitor
	kubelet *workload.Loop
	running *workload.Gate
}

// startProcess tells warn of each warning or critical finding, and fail of each
// failed probe.
func startProcess(t *testing.T, cluster *kmontest.Cluster, probeEvery time.Duration, warn, fail func(string), opts ...kmon.Option) *process {
	p := &process{t: t, cluster: cluster, running: workload.NewGate(t)}
	own := []kmon.Option{kmon.WithLogger(slog.New(slog.DiscardHandler)), kmon.WithMeterProvider(&suspendableProvider{running: p.running})}
	var err error
	p.monitor, err = kmon.New(append(own, opts...)...)
	require.NoError(t, err)
	p.monitor.Subscribe(func(c health.Change) {
		if c.Kind != health.Cleared && c.Finding.Severity >= health.Warning {
			warn(fmt.Sprint(c.Kind, " ", c.Finding))
		}
	})
	handler := p.monitor.Handler()
	p.kubelet = workload.Repeat(t, probeEvery, func(context.Context, *workload.Loop) {
		for _, path := range []string{"/livez", "/readyz"} {
			if w := get(handler, path); w.Code != http.StatusOK {
				fail(fmt.Sprintf("%s: %q", path, w.Body))
			}
		}
	})
	t.Cleanup(p.unwatch)
	return p
}

func (p *process) unwatch() {
	p.kubelet.Stop()
	p.monitor.Close()
}

func (p *process) newClient(opts ...kgo.Opt) *kgo.Client {
	cl, err := p.monitor.NewClient(p.connectionOptions(opts)...)
	require.NoError(p.t, err)
	p.t.Cleanup(cl.CloseAllowingRebalance)
	return cl
}

// startLoop runs a consume loop on a new client that has these options too.
func (p *process) startLoop(cfg loops.Config, opts ...kgo.Opt) *loops.Consumer {
	return loops.Start(p.t, cfg, func(needed ...kgo.Opt) []kgo.Opt {
		wrapped, err := p.monitor.Wrap(p.connectionOptions(slices.Concat(needed, opts))...)
		require.NoError(p.t, err)
		return wrapped
	})
}

// connectionOptions returns opts with those that reach the cluster through connections that can be suspended.
func (p *process) connectionOptions(opts []kgo.Opt) []kgo.Opt {
	settings, err := options.Probe(p.cluster.ClientOptions()...)
	require.NoError(p.t, err)
	dial := kgo.Dialer(func(ctx context.Context, network, host string) (net.Conn, error) {
		p.running.Pass()
		conn, err := settings.Dial(ctx, network, host)
		if err != nil {
			return nil, err
		}
		return suspendableConn{conn, p.running}, nil
	})
	return slices.Concat(p.cluster.ClientOptions(), opts, []kgo.Opt{dial, kgo.DisableClientMetrics()})
}

// suspend returns once the process runs again, and requires that kmon noticed.
func (p *process) suspend(d time.Duration) {
	p.running.Shut()
	time.Sleep(d)
	p.running.Open()
	for _, c := range p.monitor.Report().Clients {
		require.Equal(p.t, time.Now(), c.ResumedAt)
	}
}

type suspendableProvider struct {
	noop.MeterProvider
	running *workload.Gate
}

func (p *suspendableProvider) WaitWhileSuspended() { p.running.Pass() }

type suspendableConn struct {
	net.Conn
	running *workload.Gate
}

func (c suspendableConn) Read(b []byte) (int, error) {
	defer c.running.Pass()
	return c.Conn.Read(b)
}

func (c suspendableConn) Write(b []byte) (int, error) {
	c.running.Pass()
	return c.Conn.Write(b)
}

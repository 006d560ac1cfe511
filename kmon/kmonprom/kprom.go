package kmonprom

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/plugin/kprom"
	"go.opentelemetry.io/otel"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/task"
	"example.com/kmon/internal/text"
)

// clientLabel is not kprom's client_id, which two clients can share.
const clientLabel = "kprom_client"

// kpromClients gives each open client kprom metrics of its own.
type kpromClients struct {
	registerer prometheus.Registerer
	names      metrics.Names

	mu       sync.Mutex // kprom writes each client's ID to the template's labels
	template *kprom.Metrics
}

// newKpromClients applies kprom's options once, since they read the user's label map
// each time that they are applied.
func newKpromClients(cfg kpromConfig, registerer prometheus.Registerer) *kpromClients {
	// Left to register itself, kprom would panic at the first conflict.
	opts := append(slices.Clip(cfg.opts), kprom.Registry(nil))
	return &kpromClients{registerer: registerer, template: kprom.NewMetrics(cfg.namespace, opts...)}
}

// newCollector copies the template, which has only settings until its OnNewClient.
func (k *kpromClients) newCollector(cl *kgo.Client) *kprom.Metrics {
	k.mu.Lock()
	defer k.mu.Unlock()
	collector := *k.template
	collector.OnNewClient(cl)
	return &collector
}

type kpromClient struct {
	kgo     *kgo.Client
	metrics *kprom.Metrics
	remove  func() // may be called twice
}

func (k *kpromClients) add(cl *kgo.Client) (*kpromClient, error) {
	collector := k.newCollector(cl)
	id, _ := cl.OptValue(kgo.ClientID).(string)
	name, freeName := k.names.Claim(text.Clean(cmp.Or(id, "kgo")))
	labelled := prometheus.WrapRegistererWith(prometheus.Labels{clientLabel: name}, k.registerer)
	if err := labelled.Register(collector); err != nil {
		freeName()
		return nil, fmt.Errorf("kmonprom: client %q has no kprom metrics: %w", name, err)
	}
	remove := sync.OnceFunc(func() {
		labelled.Unregister(collector)
		freeName()
	})
	context.AfterFunc(cl.Context(), remove)
	return &kpromClient{cl, collector, remove}, nil
}

// kpromHooks passes franz-go's calls to the metrics of the client that was last
// built with it. A kprom.Metrics cannot itself serve a second client.
type kpromHooks struct {
	clients *kpromClients

	opening sync.Mutex
	client  atomic.Pointer[kpromClient] // nil if the registry refused it
}

var (
	_ kgo.HookNewClient           = (*kpromHooks)(nil)
	_ kgo.HookClientClosed        = (*kpromHooks)(nil)
	_ kgo.HookBrokerConnect       = (*kpromHooks)(nil)
	_ kgo.HookBrokerDisconnect    = (*kpromHooks)(nil)
	_ kgo.HookBrokerE2E           = (*kpromHooks)(nil)
	_ kgo.HookBrokerThrottle      = (*kpromHooks)(nil)
	_ kgo.HookProduceBatchWritten = (*kpromHooks)(nil)
	_ kgo.HookFetchBatchRead      = (*kpromHooks)(nil)
)

func (h *kpromHooks) OnNewClient(cl *kgo.Client) {
	defer task.Recover("making a client's kprom metrics") // kprom asserts the type of an option
	h.opening.Lock()
	defer h.opening.Unlock()
	if earlier := h.client.Load(); earlier != nil {
		if earlier.kgo.Context().Err() == nil {
			otel.Handle(errors.New("kmonprom: two open clients share hooks and are counted as one; call KpromHooks for each"))
			return
		}
		earlier.remove() // now, so that its successor gets its name
	}
	client, err := h.clients.add(cl)
	if err != nil {
		otel.Handle(err)
	}
	h.client.Store(client)
}

func (h *kpromHooks) OnClientClosed(cl *kgo.Client) {
	if c := h.client.Load(); c != nil && c.kgo == cl {
		c.remove()
	}
}

func (h *kpromHooks) OnBrokerConnect(meta kgo.BrokerMetadata, took time.Duration, conn net.Conn, err error) {
	if c := h.client.Load(); c != nil {
		c.metrics.OnBrokerConnect(meta, took, conn, err)
	}
}

func (h *kpromHooks) OnBrokerDisconnect(meta kgo.BrokerMetadata, conn net.Conn) {
	if c := h.client.Load(); c != nil {
		c.metrics.OnBrokerDisconnect(meta, conn)
	}
}

func (h *kpromHooks) OnBrokerE2E(meta kgo.BrokerMetadata, key int16, e2e kgo.BrokerE2E) {
	if c := h.client.Load(); c != nil {
		c.metrics.OnBrokerE2E(meta, key, e2e)
	}
}

func (h *kpromHooks) OnBrokerThrottle(meta kgo.BrokerMetadata, pause time.Duration, afterResponse bool) {
	if c := h.client.Load(); c != nil {
		c.metrics.OnBrokerThrottle(meta, pause, afterResponse)
	}
}

func (h *kpromHooks) OnProduceBatchWritten(meta kgo.BrokerMetadata, topic string, partition int32, batch kgo.ProduceBatchMetrics) {
	if c := h.client.Load(); c != nil {
		c.metrics.OnProduceBatchWritten(meta, topic, partition, batch)
	}
}

func (h *kpromHooks) OnFetchBatchRead(meta kgo.BrokerMetadata, topic string, partition int32, batch kgo.FetchBatchMetrics) {
	if c := h.client.Load(); c != nil {
		c.metrics.OnFetchBatchRead(meta, topic, partition, batch)
	}
}

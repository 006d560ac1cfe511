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

// clientLabel tells clients apart. kprom's own client_id cannot, since two clients may share an ID.
const clientLabel = "kprom_client"

// kpromClients gives each open client kprom metrics of its own.
type kpromClients struct {
	registerer prometheus.Registerer
	names      metrics.Names

	mu       sync.Mutex     // guards template's label map, to which kprom writes each client's ID
	template *kprom.Metrics // holds only settings, and is copied for each client
}

// newKpromClients applies kprom's options only once, because they read the caller's
// label map each time that they are applied, and the caller may change it later.
func newKpromClients(cfg kpromConfig, registerer prometheus.Registerer) *kpromClients {
	// Left to register itself, kprom would panic at the first conflict.
	opts := append(slices.Clip(cfg.opts), kprom.Registry(nil))
	return &kpromClients{registerer: registerer, template: kprom.NewMetrics(cfg.namespace, opts...)}
}

// newCollector copies the template. That is safe because a kprom.Metrics holds only
// settings until its OnNewClient is called.
func (k *kpromClients) newCollector(cl *kgo.Client) *kprom.Metrics {
	k.mu.Lock()
	defer k.mu.Unlock()
	collector := *k.template
	collector.OnNewClient(cl)
	return &collector
}

// A kpromClient is one client and its registered metrics.
type kpromClient struct {
	kgo     *kgo.Client
	metrics *kprom.Metrics
	remove  func() // unregisters the metrics and frees the name; may be called more than once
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
	return &kpromClient{kgo: cl, metrics: collector, remove: remove}, nil
}

// kpromHooks passes franz-go's calls on to the metrics of the client that was most
// recently built with it. This lets a service reuse its options after closing a client,
// which a plain kprom.Metrics does not allow.
type kpromHooks struct {
	clients *kpromClients

	opening sync.Mutex                  // held while client is being replaced
	client  atomic.Pointer[kpromClient] // nil before the first client, and if the registry refused its metrics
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
	// kprom asserts the type of a client option, so it panics if franz-go changes that type.
	defer task.Recover("making a client's kprom metrics")
	h.opening.Lock()
	defer h.opening.Unlock()
	if earlier := h.client.Load(); earlier != nil {
		if earlier.kgo.Context().Err() == nil {
			otel.Handle(errors.New("kmonprom: two open clients share hooks and are counted as one; call KpromHooks for each"))
			return
		}
		earlier.remove() // without waiting for its context's callback, so that the new client gets its name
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

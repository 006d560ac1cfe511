package kmontest

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"example.com/kmon/internal/options"
	"example.com/kmon/kmon"
)

// An Option configures a [Cluster] or a [Kit].
type Option interface {
	apply(*config)
}

type option func(*config)

func (o option) apply(c *config) { o(c) }

type config struct {
	brokers   int
	topics    []seedTopic
	kfake     []kfake.Opt
	serverTLS *tls.Config // nil for plain text, and then so is clientTLS
	clientTLS *tls.Config

	// Only a Kit uses these.
	monitor     []kmon.Option
	waitTimeout time.Duration // 0 means the default
}

type seedTopic struct {
	name       string
	partitions int32
}

func newConfig(opts []Option) (config, error) {
	cfg := config{brokers: 3}
	for _, opt := range opts {
		if opt == nil {
			return cfg, options.ErrNilOption
		}
		opt.apply(&cfg)
	}
	if slices.Contains(cfg.kfake, nil) {
		return cfg, errors.New("WithKfakeOptions: an option is nil")
	}
	if slices.Contains(cfg.monitor, nil) {
		return cfg, errors.New("WithMonitorOptions: an option is nil")
	}
	if cfg.brokers < 1 {
		return cfg, fmt.Errorf("a cluster needs at least one broker, not %d", cfg.brokers)
	}
	for _, topic := range cfg.topics {
		if topic.partitions < 1 {
			return cfg, fmt.Errorf("topic %q needs at least one partition, not %d", topic.name, topic.partitions)
		}
	}
	if (cfg.serverTLS == nil) != (cfg.clientTLS == nil) {
		return cfg, errors.New("WithTLS needs both a server and a client configuration")
	}
	if cfg.waitTimeout < 0 {
		return cfg, fmt.Errorf("the wait timeout %v is negative", cfg.waitTimeout)
	}
	return cfg, nil
}

// WithBrokers sets the number of brokers, which is 3 by default. Their IDs start at 0.
func WithBrokers(n int) Option {
	return option(func(c *config) { c.brokers = n })
}

// WithTopic creates a topic, and may be given more than once. With n brokers, the
// leader of partition p is broker p mod n.
func WithTopic(name string, partitions int32) Option {
	return option(func(c *config) { c.topics = append(c.topics, seedTopic{name, partitions}) })
}

// WithTLS makes the brokers serve TLS, and [Cluster.ClientOptions] dial with it.
// The server's certificate must be for 127.0.0.1 or for client.ServerName.
func WithTLS(server, client *tls.Config) Option {
	server = server.Clone()
	client = client.Clone()
	return option(func(c *config) {
		c.serverTLS = server
		c.clientTLS = client
	})
}

// WithKfakeOptions passes options to kfake, for SASL, ACLs, older protocol versions
// or broker settings. Faults must be able to read the connections, so kfake.ListenFn
// has no effect, and kfake.TLS is an error. Use [WithTLS] for TLS.
func WithKfakeOptions(opts ...kfake.Opt) Option {
	opts = slices.Clone(opts)
	return option(func(c *config) { c.kfake = append(c.kfake, opts...) })
}

// WithMonitorOptions passes options to a Kit's Monitor. kmon.WithMeterProvider has no
// effect, because the provider is always [Kit.Provider]. [NewCluster] ignores this option.
func WithMonitorOptions(opts ...kmon.Option) Option {
	opts = slices.Clone(opts)
	return option(func(c *config) { c.monitor = append(c.monitor, opts...) })
}

// WithWaitTimeout sets how long a Kit waits for a condition before it fails the test.
// The default is 1 min in real time and 30 min in virtual time. [NewCluster] ignores
// this option.
func WithWaitTimeout(d time.Duration) Option {
	return option(func(c *config) { c.waitTimeout = d })
}

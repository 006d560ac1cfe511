package kmontest

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// dialTimeout is franz-go's default, which it does not apply to a custom dialer.
const dialTimeout = 10 * time.Second

// A Cluster is a fake Kafka cluster in which faults can be staged. Faults act
// on the brokers' side, so they affect any client, including one that uses TLS or
// SASL. A Cluster is safe for concurrent use.
//
// A bad argument to a fault, such as an unknown broker, is a mistake in the program,
// so it is not returned as an error. It fails the test if the Cluster belongs to a
// [Kit], and panics otherwise.
type Cluster struct {
	kfake      *kfake.Cluster
	cfg        config
	virtual    bool // it runs in a synctest bubble, on the in-memory network
	network    network
	connFaults connFaults
	sessions   sessions
	reporter   reporter
	closed     atomic.Bool
	done       chan struct{} // closed with the cluster

	upstreamMu sync.Mutex // held while a transaction is opened, which changes a setting of the brokers
	upstreams  int        // how many transactions have been opened; guarded by upstreamMu

	mu      sync.Mutex // guards the fields below
	brokers []*broker  // indexed by ID; a removed broker keeps its place
	faults  []*Fault   // those not yet undone, oldest first
}

// NewCluster starts a cluster, which the caller must close. It listens on
// loopback TCP or, when called in a synctest bubble, on an in-memory network.
//
// KIP-848 and share groups heartbeat every 5 s in virtual time, as on Kafka,
// and every 100 ms in real time, so that they settle quickly.
func NewCluster(opts ...Option) (*Cluster, error) {
	c, err := newCluster(opts, panicReporter{})
	if err != nil {
		return nil, fmt.Errorf("kmontest: %w", err)
	}
	return c, nil
}

func newCluster(opts []Option, reporter reporter) (*Cluster, error) {
	cfg, err := newConfig(opts)
	if err != nil {
		return nil, err
	}
	c := &Cluster{cfg: cfg, virtual: inBubble(), network: loopback{}, reporter: reporter, done: make(chan struct{})}
	c.sessions.byMember = make(map[string]session)
	heartbeatMillis := "100"
	if c.virtual {
		if !builtForVirtualTime {
			return nil, errNeedsTag
		}
		c.network = newMemoryNetwork()
		heartbeatMillis = "5000"
	}

	defaults := []kfake.Opt{
		kfake.NumBrokers(cfg.brokers),
		kfake.BrokerConfigs(map[string]string{
			"group.consumer.heartbeat.interval.ms": heartbeatMillis,
			"group.share.heartbeat.interval.ms":    heartbeatMillis,
		}),
	}
	c.kfake, err = kfake.NewCluster(slices.Concat(defaults, ownUsers(), cfg.kfake, []kfake.Opt{kfake.ListenFn(c.listen)})...)
	if err != nil {
		return nil, err
	}
	c.kfake.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), askForCurrentEpochs)
	err = c.checkPlaintext()
	if err == nil {
		err = c.createTopics()
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// listen is called by kfake for each broker in turn.
func (c *Cluster) listen(_, address string) (net.Listener, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	b, err := newBroker(int32(len(c.brokers)), address, c.network, c.cfg.serverTLS, &c.connFaults, &c.sessions)
	if err != nil {
		return nil, err
	}
	c.brokers = append(c.brokers, b)
	return b, nil
}

// checkPlaintext refuses a cluster that was given kfake.TLS, whose encryption would hide
// requests from the faults. kfake's options cannot be inspected, so the only way to find
// out is to send a broker a request.
func (c *Cluster) checkPlaintext() error {
	conn, err := c.allBrokers()[0].connectOwn()
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.roundTrip(kmsg.NewPtrApiVersionsRequest()); err != nil {
		return fmt.Errorf("kfake does not answer in plain text; use WithTLS in place of kfake.TLS: %w", err)
	}
	return nil
}

func (c *Cluster) createTopics() error {
	brokers := int32(len(c.allBrokers()))
	for _, topic := range c.cfg.topics {
		if err := c.kfake.CreateTopic(topic.name, topic.partitions, nil); err != nil {
			return fmt.Errorf("creating topic %q: %w", topic.name, err)
		}
		for p := range topic.partitions {
			if err := c.kfake.MoveTopicPartition(topic.name, p, p%brokers); err != nil {
				return fmt.Errorf("placing topic %q: %w", topic.name, err)
			}
		}
	}
	return nil
}

// Close stops the brokers and drops their connections. It may be called more than once.
func (c *Cluster) Close() {
	if !c.closed.Swap(true) {
		close(c.done)
	}
	c.kfake.Close()
}

// Kfake returns the underlying kfake cluster, for anything that this package does
// not offer. If you add a broker through it, let kfake choose the ID: faults assume
// that each new broker has the next ID in order.
func (c *Cluster) Kfake() *kfake.Cluster { return c.kfake }

// SeedBrokers returns each broker's host:port. In real time they are all that a
// client needs. In virtual time it also needs the dialer in [Cluster.ClientOptions].
func (c *Cluster) SeedBrokers() []string {
	var seeds []string
	for _, b := range c.allBrokers() {
		seeds = append(seeds, b.addr.String())
	}
	return seeds
}

// ClientOptions returns kgo.SeedBrokers and kgo.Dialer options, which any number of
// clients may share. They only connect a client to the cluster, and do not monitor it.
// In virtual time they also have a hook that slows down a loop of failing records.
func (c *Cluster) ClientOptions() []kgo.Opt {
	opts := []kgo.Opt{kgo.SeedBrokers(c.SeedBrokers()...), kgo.Dialer(c.dial)}
	if c.virtual {
		opts = append(opts, kgo.WithHooks(&failureGuard{done: c.done}))
	}
	return slices.Clip(opts)
}

func (c *Cluster) dial(ctx context.Context, _, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := c.network.dial(ctx, address)
	if err != nil {
		c.countRefusal(address)
		return nil, err
	}
	if c.cfg.clientTLS == nil {
		return conn, nil
	}

	cfg := c.cfg.clientTLS.Clone()
	if cfg.ServerName == "" {
		cfg.ServerName, _, _ = net.SplitHostPort(address) // the dial has parsed it
	}
	secure := tls.Client(conn, cfg)
	if err := secure.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return secure, nil
}

// countRefusal counts a failed dial as a hit of the fault that refuses it. The dialer
// has to do that, because a broker whose socket is closed sees no dials.
func (c *Cluster) countRefusal(address string) {
	for _, b := range c.allBrokers() {
		if b.addr.String() != address {
			continue
		}
		if refusal := c.connFaults.find(refusing, b.id, requestHeader{}); refusal != nil {
			refusal.hits.Add(1)
		}
	}
}

// allBrokers returns the brokers in order of ID, without those removed through kfake.
func (c *Cluster) allBrokers() []*broker {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.brokers), func(b *broker) bool {
		return b.isClosed() && !c.closed.Load()
	})
}

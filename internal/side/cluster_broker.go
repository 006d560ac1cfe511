package side

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/causes"
)

const requestTimeout = 10 * time.Second

// Broker returns a Requestor for a broker that the last [Cluster.Discover] found. For any
// other ID, its requests fail with BROKER_NOT_AVAILABLE. Each request has 10 s, and must
// be safe to send twice.
func (c *Cluster) Broker(id int32) kmsg.Requestor {
	c.mu.Lock()
	defer c.mu.Unlock()
	return brokerRequestor{cluster: c, address: c.addresses[id]}
}

// A brokerRequestor sends requests to one address, through the Cluster's client for it.
type brokerRequestor struct {
	cluster *Cluster
	address string // empty for a broker that is not known
}

func (r brokerRequestor) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	broker, err := r.cluster.brokerAt(r.address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	resp, err := broker.Request(ctx, req)
	if err != nil && ctx.Err() == nil && causes.Of(err) == causes.ConnectionClosed {
		// The broker may have closed the connection while it was idle.
		resp, err = broker.Request(ctx, req)
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return resp, nil
}

// brokerAt returns the broker at an address, and makes its client on first use.
func (c *Cluster) brokerAt(address string) (*kgo.Broker, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return nil, kgo.ErrClientClosed
	}
	if address == "" {
		return nil, kerr.BrokerNotAvailable
	}
	if c.clients[address] == nil {
		// The client needs no metadata, and an hour is the longest that franz-go goes without.
		cl, err := connect(c.ctx, c.settings, []string{address}, kgo.MetadataMaxAge(time.Hour))
		if err != nil {
			return nil, err
		}
		c.clients[address] = cl
	}
	return c.clients[address].SeedBrokers()[0], nil
}

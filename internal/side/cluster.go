package side

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.opentelemetry.io/otel"

	"example.com/kmon/internal/options"
)

// A Cluster reaches each broker through a franz-go client of its own. A shared client
// would look brokers up through any one of them, so a frozen broker could hold up
// requests to the others. A Cluster is safe for concurrent use.
type Cluster struct {
	ctx      context.Context // ends with Close, which cancels it while holding mu
	cancel   context.CancelFunc
	settings options.Settings // never changes
	running  sync.WaitGroup   // the calls of AskAny's ask, and clients that are closing

	mu        sync.Mutex             // guards the fields below
	addresses map[int32]string       // by broker ID; nil until Discover succeeds
	clients   map[string]*kgo.Client // by address; each is made on first use
	preferred string                 // the address whose answer AskAny last returned
}

// NewCluster takes the connection settings from opts, and nothing else. It does not
// connect yet. If it cannot read the client ID or the protocol versions, it uses
// franz-go's defaults and tells OpenTelemetry's error handler.
func NewCluster(opts []kgo.Opt) (*Cluster, error) {
	settings, err := options.Probe(opts...)
	if err != nil {
		return nil, err
	}
	if err := CanConnect(settings); err != nil {
		return nil, err
	}
	if err := settings.Require("ClientID", "MinVersions", "MaxVersions"); err != nil {
		otel.Handle(fmt.Errorf("kmon: connecting with franz-go's defaults instead: %w", err))
	}
	return newCluster(settings), nil
}

func newCluster(settings options.Settings) *Cluster {
	c := &Cluster{settings: settings, clients: map[string]*kgo.Client{}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Another returns a Cluster with the same settings and connections of its own, which
// must be closed separately. The user's options are not read again, since the maps and
// slices that they refer to may have changed.
func (c *Cluster) Another() *Cluster { return newCluster(c.settings) }

// AnotherAt is like [Cluster.Another], but with one address in place of the seeds.
func (c *Cluster) AnotherAt(address string) *Cluster {
	settings := c.settings
	settings.Seeds = []string{address}
	return newCluster(settings)
}

// Close closes all connections. Requests that are under way fail, as do all later ones.
func (c *Cluster) Close() {
	c.mu.Lock()
	c.cancel()
	for _, cl := range c.clients {
		c.running.Go(cl.Close)
	}
	clear(c.clients)
	c.mu.Unlock()
	c.running.Wait()
}

// Discover asks which brokers the cluster has, and returns their IDs in order. It closes
// the clients of brokers that have left, unless they are seeds.
func (c *Cluster) Discover(ctx context.Context) ([]int32, error) {
	addresses, err := AskAny(ctx, c, func(via kmsg.Requestor) (map[int32]string, error) {
		return brokerAddresses(ctx, via)
	})
	if err != nil {
		return nil, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.addresses = addresses
	known := c.candidates()
	for address, cl := range c.clients {
		if !slices.Contains(known, address) {
			delete(c.clients, address)
			c.running.Go(cl.Close)
		}
	}
	return slices.Sorted(maps.Keys(addresses)), nil
}

func brokerAddresses(ctx context.Context, via kmsg.Requestor) (map[int32]string, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{} // nil would ask for all
	resp, err := req.RequestWith(ctx, via)
	if err != nil {
		return nil, err
	}
	if len(resp.Brokers) == 0 {
		return nil, cmp.Or(kerr.ErrorForCode(resp.ErrorCode), error(kerr.BrokerNotAvailable))
	}
	addresses := map[int32]string{}
	for _, b := range resp.Brokers {
		addresses[b.NodeID] = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
	}
	return addresses, nil
}

// candidates returns every known address, in the order in which AskAny tries them: the
// brokers' and then the seeds, with the preferred one swapped to the front. The caller
// holds c.mu.
func (c *Cluster) candidates() []string {
	all := slices.Sorted(maps.Values(c.addresses))
	for _, seed := range c.settings.Seeds {
		if !slices.Contains(all, seed) {
			all = append(all, seed)
		}
	}
	if i := slices.Index(all, c.preferred); i > 0 {
		all[0], all[i] = all[i], all[0]
	}
	return all
}

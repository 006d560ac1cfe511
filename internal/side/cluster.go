package side

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.opentelemetry.io/otel"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/options"
	"example.com/kmon/internal/task"
)

const (
	requestTimeout = 10 * time.Second
	// firstHedge is how long one broker has to answer before the next is asked too.
	firstHedge, longestHedge = 250 * time.Millisecond, 2 * time.Second
)

var errPanicked = errors.New("a request panicked")

// A Cluster reaches each broker through a client of its own. A shared client
// would look brokers up through any one of them, and so let a frozen broker
// hold up requests to the others. A Cluster is safe for concurrent use.
type Cluster struct {
	ctx      context.Context
	cancel   context.CancelFunc
	settings options.Settings
	running  sync.WaitGroup

	mu        sync.Mutex
	addresses map[int32]string
	clients   map[string]*kgo.Client // by address
	quickest  string
}

// NewCluster takes the connection settings from opts, and nothing else. If it has
// to do without one that is not vital, it says so to otel.Handle.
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
// is closed separately. The user's options are not read again, since what they refer
// to may have changed.
func (c *Cluster) Another() *Cluster { return newCluster(c.settings) }

// AnotherAt is Another with one address in place of the seeds.
func (c *Cluster) AnotherAt(address string) *Cluster {
	settings := c.settings
	settings.Seeds = []string{address}
	return newCluster(settings)
}

// Close fails the requests under way, and all later ones.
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

// Discover asks which brokers there are, and lets go of those that have left.
func (c *Cluster) Discover(ctx context.Context) ([]int32, error) {
	addresses, err := First(ctx, c, func(via kmsg.Requestor) (map[int32]string, error) {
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

// candidates returns every address: the one that last answered first, then the
// brokers', then the seeds.
func (c *Cluster) candidates() []string {
	all := slices.Sorted(maps.Values(c.addresses))
	for _, seed := range c.settings.Seeds {
		if !slices.Contains(all, seed) {
			all = append(all, seed)
		}
	}
	if i := slices.Index(all, c.quickest); i > 0 {
		all[0], all[i] = all[i], all[0]
	}
	return all
}

// First puts a question that any broker can answer to one after another, without
// waiting long for each, and returns the first answer or else the first error.
// Slower brokers are left to finish, since cancelling a request drops its connection.
func First[T any](ctx context.Context, c *Cluster, ask func(kmsg.Requestor) (T, error)) (none T, err error) {
	type answer struct {
		from  string
		value T
		err   error
	}
	c.mu.Lock()
	unasked := c.candidates()
	c.mu.Unlock()
	answers := make(chan answer, len(unasked))

	for waiting, hedge := 0, firstHedge; waiting+len(unasked) > 0; {
		var overdue <-chan time.Time
		if len(unasked) > 0 {
			a := answer{from: unasked[0], err: errPanicked}
			if !c.spawn(func() { a.value, a.err = ask(link{c, a.from}) }, func() { answers <- a }) {
				return none, kgo.ErrClientClosed
			}
			unasked = unasked[1:]
			waiting++
			overdue = time.After(hedge)
		}
		select {
		case <-ctx.Done():
			return none, ctx.Err()
		case <-overdue:
			hedge = min(2*hedge, longestHedge)
		case a := <-answers:
			if a.err == nil {
				c.mu.Lock()
				c.quickest = a.from
				c.mu.Unlock()
				return a.value, nil
			}
			waiting--
			err = cmp.Or(err, a.err)
		}
	}
	return none, err
}

// spawn runs work and then done, even after a panic, unless the Cluster is closed.
func (c *Cluster) spawn(work, done func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return false
	}
	c.running.Go(func() {
		defer done()
		defer task.Recover("asking a broker")
		work()
	})
	return true
}

// Broker returns the way to a discovered broker. A request gets 10 s.
func (c *Cluster) Broker(id int32) kmsg.Requestor {
	c.mu.Lock()
	defer c.mu.Unlock()
	return link{c, c.addresses[id]}
}

type link struct {
	cluster *Cluster
	address string
}

func (l link) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	broker, err := l.broker()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	resp, err := broker.Request(ctx, req)
	if err != nil && ctx.Err() == nil && causes.Of(err) == causes.ConnectionClosed {
		// It may have been closed while it was idle, and every request here only reads.
		resp, err = broker.Request(ctx, req)
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return resp, nil
}

func (l link) broker() (*kgo.Broker, error) {
	c := l.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.ctx.Err() != nil:
		return nil, kgo.ErrClientClosed
	case l.address == "":
		return nil, kerr.BrokerNotAvailable
	case c.clients[l.address] == nil:
		// The client has no use for metadata, and an hour is the longest that it will go without.
		cl, err := connect(c.ctx, c.settings, []string{l.address}, kgo.MetadataMaxAge(time.Hour))
		if err != nil {
			return nil, err
		}
		c.clients[l.address] = cl
	}
	return c.clients[l.address].SeedBrokers()[0], nil
}

package options

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"
)

// busyOptions are those of a client that starts work as soon as it is built.
func busyOptions(dials *atomic.Int32, more ...kgo.Opt) []kgo.Opt {
	return append([]kgo.Opt{
		kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"),
		kgo.Dialer(func(context.Context, string, string) (net.Conn, error) {
			dials.Add(1)
			return nil, errors.New("no network")
		}),
	}, more...)
}

type lifecycleHook struct{ built, closed int }

func (h *lifecycleHook) OnNewClient(*kgo.Client)    { h.built++ }
func (h *lifecycleHook) OnClientClosed(*kgo.Client) { h.closed++ }

type newClientHook func(*kgo.Client)

func (h newClientHook) OnNewClient(cl *kgo.Client) { h(cl) }

func TestTheUsersHooksNeverSeeTheProbe(t *testing.T) {
	hook := new(lifecycleHook)
	opts := []kgo.Opt{kgo.WithHooks(hook)}
	_, err := Probe(opts...)
	require.NoError(t, err)
	assert.Zero(t, *hook)

	cl, err := kgo.NewClient(opts...)
	require.NoError(t, err)
	cl.Close()
	assert.Equal(t, lifecycleHook{built: 1, closed: 1}, *hook)
}

func TestProbeStartsNothing(t *testing.T) {
	before := goleak.IgnoreCurrent()
	var dials atomic.Int32
	_, err := Probe(busyOptions(&dials)...)
	require.NoError(t, err)
	goleak.VerifyNone(t, before)
	assert.Zero(t, dials.Load())
}

// A parentContext counts the contexts that are derived from it and not cancelled.
type parentContext struct {
	context.Context
	done     chan struct{}
	children atomic.Int32
}

func (c *parentContext) Done() <-chan struct{} { return c.done }

func (c *parentContext) AfterFunc(func()) func() bool {
	c.children.Add(1)
	return func() bool {
		c.children.Add(-1)
		return true
	}
}

func TestProbeLeavesNothingOnTheUsersContext(t *testing.T) {
	parent := &parentContext{Context: context.Background(), done: make(chan struct{})}
	_, err := Probe(kgo.WithContext(parent))
	require.NoError(t, err)
	assert.Zero(t, parent.children.Load())

	cl, err := kgo.NewClient(kgo.WithContext(parent))
	require.NoError(t, err)
	defer cl.Close()
	assert.Positive(t, parent.children.Load(), "a real client does show")
}

func TestProbeLeavesTheCallersSliceAlone(t *testing.T) {
	opts := []kgo.Opt{kgo.ClientID("billing"), nil}
	_, err := Probe(opts[:1]...)
	require.NoError(t, err)
	assert.Nil(t, opts[1])
}

func TestInvalidOptionsGiveFranzGosError(t *testing.T) {
	for name, opts := range map[string][]kgo.Opt{
		"no seeds":             {kgo.SeedBrokers()},
		"a bad port":           {kgo.SeedBrokers("127.0.0.1:port")},
		"a bad pattern":        {kgo.ConsumeTopics("("), kgo.ConsumeRegex()},
		"acks=0, idempotent":   {kgo.RequiredAcks(kgo.NoAck())},
		"a dialer beside TLS":  {kgo.Dialer(new(net.Dialer).DialContext), kgo.DialTLS()},
		"a hook that is none":  {kgo.WithHooks(42)},
		"marks without commit": {kgo.ConsumerGroup("g"), kgo.AutoCommitMarks(), kgo.DisableAutoCommit()},
	} {
		t.Run(name, func(t *testing.T) {
			_, want := kgo.NewClient(opts...)
			require.Error(t, want)
			s, err := Probe(opts...)
			require.EqualError(t, err, want.Error())
			require.NotErrorIs(t, err, ErrUnreadable)
			assert.Zero(t, s)
		})
	}
}

func TestOtherPanicsAreNotSwallowed(t *testing.T) {
	assert.Panics(t, func() { _, _ = Probe(nil) })
}

// If this fails after an upgrade, Probe is no longer safe.
func TestFranzGoBuildsAClientInTheOrderThatProbeReliesOn(t *testing.T) {
	before := goleak.IgnoreCurrent()
	var dials atomic.Int32
	var order []string
	first := newClientHook(func(cl *kgo.Client) {
		order = append(order, "first")
		require.NoError(t, goleak.Find(before), "OnNewClient must run before any goroutine starts")
		assert.Equal(t, "last", cl.OptValue(kgo.ClientID), "options must be applied by now, and the last must win")
	})
	second := newClientHook(func(*kgo.Client) {
		order = append(order, "second")
		panic("abandon")
	})

	assert.PanicsWithValue(t, "abandon", func() {
		_, _ = kgo.NewClient(busyOptions(&dials, kgo.WithHooks(first), kgo.ClientID("early"), kgo.WithHooks(second), kgo.ClientID("last"))...)
	}, "a hook must run on the caller's goroutine, and its panic must come through")
	assert.Equal(t, []string{"first", "second"}, order, "hooks must run in the order given")
	goleak.VerifyNone(t, before)
}

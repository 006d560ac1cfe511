package hooks

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/options"
)

// ErrClosed is returned for a new client after Close.
var ErrClosed = errors.New("kmon: closed")

// ClientName names a client in metrics and reports, in place of its Kafka
// client ID. It goes among the client's options, where franz-go ignores it. A
// name that an open client on the same MeterProvider has gets a suffix: billing,
// billing-2.
func ClientName(name string) kgo.Opt { return nameOpt{kgo.WithHooks(), name} }

type nameOpt struct {
	kgo.Opt
	name string
}

// An addedOpt is one of Wrap's own, so that wrapping again can drop it.
type addedOpt struct{ kgo.Opt }

// NewClient is kgo.NewClient for a client that the Tracker watches until it is
// closed or its context ends.
func (t *Tracker) NewClient(opts ...kgo.Opt) (*kgo.Client, error) {
	wrapped, err := t.Wrap(opts...)
	if err != nil {
		return nil, err
	}
	return kgo.NewClient(wrapped...)
}

// Wrap returns the options for a watched client that is built elsewhere, such
// as by kgo.NewGroupTransactSession. Give it all of the client's options, and
// use the result for one client at a time. To copy a client, wrap its Opts anew.
//
// Connect hooks get a wrapped connection, whose NetConn method returns the
// dialer's own. It has a ConnectionState method if that one does.
func (t *Tracker) Wrap(opts ...kgo.Opt) ([]kgo.Opt, error) {
	t.mu.Lock()
	closed := t.closed
	t.mu.Unlock()
	if closed {
		return nil, ErrClosed
	}

	b := &binding{tracker: t}
	var own []kgo.Opt
	for _, opt := range opts {
		switch opt := opt.(type) {
		case nil:
			return nil, fmt.Errorf("kmon: %w", options.ErrNilOption)
		case addedOpt:
			continue
		case nameOpt:
			b.name = opt.name
			if b.name == "" {
				return nil, errors.New("kmon: ClientName: the name is empty")
			}
		}
		own = append(own, opt)
	}

	added := []kgo.Opt{kgo.WithHooks(b)}
	settings, err := options.Probe(own...)
	b.callbacks = settings.Callbacks
	switch {
	case errors.Is(err, options.ErrUnreadable):
		b.unobserved = causes.UnreadableOptions
	case err != nil:
		return nil, err
	case t.hooksOnly:
		b.unobserved = causes.HooksOnly
	case !canObserveDials(settings):
		b.unobserved = causes.UnreadableOptions
	default:
		added = append(added, b.observeDials(settings)...)
	}
	if b.unobserved == "" && settings.ShareGroup != "" {
		b.hasShareHook = true
		added = append(added, kgo.WithHooks(shareHook{b}))
	}
	for _, opt := range added {
		own = append(own, addedOpt{opt})
	}
	// Clipped, so that two callers' appends cannot share memory.
	return slices.Clip(own), nil
}

// Package side asks a cluster about offsets through a client of kmon's own.
//
// A request on the user's client would share a connection with its heartbeats,
// and one slow answer could get the member evicted.
package side

import (
	"context"
	"errors"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"

	"example.com/kmon/internal/options"
)

// NewClient returns a client that connects as the given one does, and takes
// nothing else from it: no hooks, no logger, no group, no topic auto-creation.
func NewClient(ctx context.Context, like *kgo.Client) (*kgo.Client, error) {
	s := options.Read(like)
	if err := CanConnect(s); err != nil {
		return nil, err
	}
	return connect(ctx, s, s.Seeds)
}

// CanConnect returns why no client can be made from the settings, if none can. A
// guess would reach the wrong cluster, or the right one without TLS or credentials.
// The dialer does the TLS handshake, so no other TLS setting is needed.
func CanConnect(s options.Settings) error {
	if slices.ContainsFunc(s.SASL, options.IsNil) {
		return errors.New("kgo.SASL: a mechanism is nil")
	}
	return s.Require("SeedBrokers", "Dialer", "SASL")
}

func connect(ctx context.Context, s options.Settings, seeds []string, more ...kgo.Opt) (*kgo.Client, error) {
	mechanisms := make([]sasl.Mechanism, len(s.SASL))
	for i, m := range s.SASL {
		mechanisms[i] = borrowed{m}
	}
	if !s.Knows("MaxVersions") {
		s.MaxVersions = kversion.Stable() // franz-go's default
	}
	return kgo.NewClient(append([]kgo.Opt{
		kgo.WithContext(ctx),
		kgo.SeedBrokers(seeds...),
		kgo.ClientID(clientID(s.ClientID)),
		kgo.Dialer(func(ctx context.Context, network, host string) (net.Conn, error) {
			return s.Dial(context.WithValue(ctx, dialKey{}, true), network, host)
		}),
		kgo.SASL(mechanisms...),
		kgo.MinVersions(s.MinVersions),
		kgo.MaxVersions(s.MaxVersions),
		kgo.DisableClientMetrics(),
	}, more...)...)
}

// A borrowed mechanism hides its Close method, which is its owner's to call.
type borrowed struct{ sasl.Mechanism }

type dialKey struct{}

// IsDial reports whether a dial is a side client's. It uses the dialer of a
// watched client, whose observer must leave the connection alone.
func IsDial(ctx context.Context) bool { return ctx.Value(dialKey{}) != nil }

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

// NewClient returns a client that connects as the given one does, and takes nothing
// else from it: no hooks, logger, group or automatic topic creation. Its requests fail
// once ctx ends, and the caller must close it. It starts from the given brokers or, if
// there are none, from the other client's seeds.
func NewClient(ctx context.Context, like *kgo.Client, brokers ...string) (*kgo.Client, error) {
	s := options.Read(like)
	if err := CanConnect(s); err != nil {
		return nil, err
	}
	if len(brokers) == 0 {
		brokers = s.Seeds
	}
	return connect(ctx, s, brokers)
}

// CanConnect returns an error if the settings are not enough to make a client. Guessing
// the missing ones could reach the wrong cluster, or the right one without TLS or
// credentials. The dialer does the TLS handshake, so no other TLS setting is needed.
func CanConnect(s options.Settings) error {
	if slices.ContainsFunc(s.SASL, options.IsNil) {
		return errors.New("kgo.SASL: a mechanism is nil")
	}
	return s.Require("SeedBrokers", "Dialer", "SASL")
}

func connect(ctx context.Context, s options.Settings, seeds []string, more ...kgo.Opt) (*kgo.Client, error) {
	mechanisms := make([]sasl.Mechanism, len(s.SASL))
	for i, m := range s.SASL {
		mechanisms[i] = sharedMechanism{m}
	}
	if !s.Knows("MaxVersions") {
		s.MaxVersions = kversion.Stable() // franz-go's default
	}
	opts := []kgo.Opt{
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
	}
	return kgo.NewClient(append(opts, more...)...)
}

// A sharedMechanism hides the Close method of the user's SASL mechanism. franz-go would
// call it when the side client closes, while the user's client still needs the mechanism.
type sharedMechanism struct{ sasl.Mechanism }

type dialKey struct{}

// IsDial reports whether a dial is a side client's, given the dial's context. A side
// client uses the dialer of a monitored client, whose observer must not take the
// connection for one of that client's.
func IsDial(ctx context.Context) bool { return ctx.Value(dialKey{}) != nil }

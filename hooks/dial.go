package hooks

import (
	"context"
	"crypto/tls"
	"errors"
	"math"
	"net"
	"reflect"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"go.opentelemetry.io/otel"

	"example.com/kmon/internal/options"
	"example.com/kmon/internal/side"
	"example.com/kmon/internal/wire"
)

var (
	errPlain      = errors.New("kmon: tls: configured, but the dialer gave a plain connection")
	errLateDialer = errors.New("kmon: a Dialer after Wrap replaces the TLS configuration, so this client sends no requests; give Wrap all options")
)

// canObserveDials reports whether kmon knows all that observeDials replaces. Without
// that it could turn TLS off, or drop the user's minimum versions.
func canObserveDials(s options.Settings) bool {
	knowsTLS := s.Knows("DialTLSConfig") || s.Knows("DialTLS")
	knowsVersions := !s.TLS || s.Knows("MinVersions")
	return s.Knows("Dialer") && knowsTLS && knowsVersions
}

// observeDials returns the options that put the observer on each connection. It
// has to sit above TLS, so it takes over the dialer that does the handshake.
func (b *binding) observeDials(s options.Settings) []kgo.Opt {
	b.userDial = s.Dial
	opts := []kgo.Opt{kgo.Dialer(b.dial), kgo.DialTLSConfig(nil)}
	if s.TLS {
		b.minVersions = new(kversion.Versions)
		b.minVersions.SetMaxKeyVersion(int16(kmsg.Metadata), 0) // no bound; makes the map before it is shared
		if s.MinVersions != nil {
			s.MinVersions.EachMaxKeyVersion(b.minVersions.SetMaxKeyVersion)
		}
		opts = append(opts, kgo.MinVersions(b.minVersions))
	}
	return opts
}

func (b *binding) dial(ctx context.Context, network, host string) (net.Conn, error) {
	c := b.client.Load()
	if side.IsDial(ctx) {
		c = nil
	}
	if c != nil {
		c.running.Store(true)
		c.network.DialStarted()
		defer c.network.DialEnded()
	}
	conn, err := b.userDial(ctx, network, host)
	if err != nil {
		return conn, err
	}
	_, secure := conn.(*tls.Conn)
	if b.minVersions != nil && !secure {
		conn.Close()
		return nil, errPlain
	}
	if c == nil {
		return conn, nil
	}
	return wire.Observe(conn, observer{c}), nil
}

// dialerReplaced reports whether an option after Wrap removed the observer.
// Functions can be compared only by reflection.
func (b *binding) dialerReplaced(s options.Settings) bool {
	return reflect.ValueOf(s.Dial).Pointer() != reflect.ValueOf(b.dial).Pointer()
}

// refusePlain stops a client whose TLS went away with the observer's dialer.
// franz-go rejects a Dialer beside DialTLSConfig, but Wrap had to clear the
// latter, and a hook cannot fail construction. Minimum versions that no broker
// has fail each request before it is written, the SASL handshake included.
func (b *binding) refusePlain() {
	for key := range int16(kmsg.MaxKey + 1) {
		b.minVersions.SetMaxKeyVersion(key, math.MaxInt16)
	}
	otel.Handle(errLateDialer)
}

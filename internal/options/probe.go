// Package options reads the settings that a user gave to franz-go.
package options

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// ErrSurprise means that franz-go no longer gives its settings as expected.
var ErrSurprise = errors.New("franz-go did not give the client's settings as expected")

// Probe returns the settings of the client that opts would build, without
// building it. Invalid options give franz-go's own error.
//
// Options are opaque, but OptValue works inside OnNewClient, which runs before
// any goroutine starts. So the probe's hook comes first, reads the settings and
// abandons construction with a panic; the user's hooks never see that client.
func Probe(opts ...kgo.Opt) (s Settings, err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case probed:
			s = r.settings
		default:
			panic(r) // the user's own, which kgo.NewClient would raise too
		}
	}()
	// The client derives a context that nobody will cancel, and a parent
	// that can be cancelled would hold on to it for good.
	detached := kgo.WithContext(context.Background())
	cl, err := kgo.NewClient(slices.Concat([]kgo.Opt{kgo.WithHooks(probe{})}, opts, []kgo.Opt{detached})...)
	if err != nil {
		return Settings{}, err
	}
	cl.Close()
	return Settings{}, ErrSurprise
}

type probe struct{}

type probed struct{ settings Settings }

func (probe) OnNewClient(cl *kgo.Client) { panic(probed{ReadNew(cl)}) }

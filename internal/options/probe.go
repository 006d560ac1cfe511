package options

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// ErrUnreadable means that a client's settings cannot be read, because this version of
// franz-go does not return them in the way that kmon expects.
var ErrUnreadable = errors.New("franz-go did not give the client's settings as expected")

// Probe returns the settings of the client that opts would build, without
// building it. Invalid options give franz-go's own error.
//
// A kgo.Opt cannot be inspected, but a client's OptValues works inside the OnNewClient
// hook, which runs before any goroutine starts. So Probe puts a hook of its own first,
// which reads the settings and abandons the construction with a panic. The user's hooks
// never see that client.
func Probe(opts ...kgo.Opt) (s Settings, err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case probeResult:
			s = r.settings
		default:
			panic(r) // it comes from the user's code, and kgo.NewClient would raise it too
		}
	}()
	// The abandoned client derives a context that nobody cancels. If its parent were the
	// user's, that would keep it in memory.
	detached := kgo.WithContext(context.Background())
	cl, err := kgo.NewClient(slices.Concat([]kgo.Opt{kgo.WithHooks(probeHook{})}, opts, []kgo.Opt{detached})...)
	if err != nil {
		return Settings{}, err
	}
	cl.Close()
	return Settings{}, ErrUnreadable
}

type probeHook struct{}

// A probeResult is the value with which a probeHook panics.
type probeResult struct{ settings Settings }

func (probeHook) OnNewClient(cl *kgo.Client) { panic(probeResult{settings: ReadNew(cl)}) }

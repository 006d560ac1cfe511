//go:build synctests

package hooks_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/bridge/conversion"
)

func TestLevelingsBridgeLetsGoOfAClient(t *testing.T) {
	for name, end := range map[string]func(fixture, *kgo.Client, context.CancelFunc){
		"it closes":          func(_ fixture, cl *kgo.Client, _ context.CancelFunc) { cl.Close() },
		"its context ends":   func(_ fixture, _ *kgo.Client, cancel context.CancelFunc) { cancel() },
		"its Monitor closes": func(r fixture, _ *kgo.Client, _ context.CancelFunc) { r.Monitor.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			virtual(t, func(t *testing.T, r fixture) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				cl := r.NewClient(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.WithContext(ctx))
				r.WaitSettled(group, 1)
				converted, known := conversion.Read(cl)
				require.True(t, known)
				require.False(t, converted)

				end(r, cl, cancel)
				synctest.Wait()
				_, known = conversion.Read(cl)
				assert.False(t, known)
			})
		})
	}
}

package integration

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	// waitTimeout bounds every wait. Only a failing test uses it up, so it is
	// sized for a badly overloaded machine.
	waitTimeout = 2 * time.Minute
	// attemptTimeout bounds one request, so that a wait can try again.
	attemptTimeout = 20 * time.Second
)

// eventually repeats check until all of its assertions hold at once.
func eventually(t *testing.T, what string, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, waitTimeout, 100*time.Millisecond, "waiting until %s", what)
}

// attemptContext is not derived from the test's context, which is already
// cancelled when cleanups run.
func attemptContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), attemptTimeout)
}

// runAtOnce is for cases that harm no broker and mostly wait. With t.Parallel only as many
// would run as there are cores.
func runAtOnce(t *testing.T, cases map[string]func(*testing.T, *cluster)) {
	var running sync.WaitGroup
	for name, test := range cases {
		running.Go(func() {
			t.Run(name, func(t *testing.T) { test(t, newCluster(t)) })
		})
	}
	running.Wait()
}

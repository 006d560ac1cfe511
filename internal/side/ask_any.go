package side

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/task"
)

// A broker has firstWait to answer before the next is asked too. The wait doubles each
// time that it runs out, up to longestWait.
const (
	firstWait   = 250 * time.Millisecond
	longestWait = 2 * time.Second
)

var errPanicked = errors.New("a request panicked")

// An attempt is the result of asking one broker.
type attempt[T any] struct {
	address string
	value   T
	err     error
}

// AskAny is for requests that any broker can answer. It calls ask with one broker after
// another, and goes on to the next when one fails or is slow, so calls may overlap. It
// returns the first success or, if all fail, the first error.
//
// Calls that are still under way are left to finish, because franz-go closes a
// connection when a request on it is cancelled.
func AskAny[T any](ctx context.Context, c *Cluster, ask func(kmsg.Requestor) (T, error)) (T, error) {
	c.mu.Lock()
	unasked := c.candidates()
	c.mu.Unlock()

	var (
		none     T
		firstErr error
		underWay int
		wait     = firstWait
		finished = make(chan attempt[T], len(unasked))
	)
	for underWay > 0 || len(unasked) > 0 {
		var overdue <-chan time.Time // stays nil when there is no one else to ask
		if len(unasked) > 0 {
			if !startAttempt(c, unasked[0], ask, finished) {
				return none, kgo.ErrClientClosed
			}
			unasked = unasked[1:]
			underWay++
			overdue = time.After(wait)
		}
		select {
		case <-ctx.Done():
			return none, ctx.Err()
		case <-overdue:
			wait = min(2*wait, longestWait)
		case a := <-finished:
			if a.err == nil {
				c.prefer(a.address)
				return a.value, nil
			}
			underWay--
			firstErr = cmp.Or(firstErr, a.err)
		}
	}
	return none, firstErr
}

// startAttempt calls ask in a goroutine, and sends the result to finished even after a
// panic. It reports false, and does nothing, if the Cluster is closed.
func startAttempt[T any](c *Cluster, address string, ask func(kmsg.Requestor) (T, error), finished chan<- attempt[T]) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return false
	}
	c.running.Go(func() {
		a := attempt[T]{address: address, err: errPanicked}
		task.Run("asking a broker", func() {
			a.value, a.err = ask(brokerRequestor{cluster: c, address: address})
		})
		finished <- a
	})
	return true
}

func (c *Cluster) prefer(address string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.preferred = address
}

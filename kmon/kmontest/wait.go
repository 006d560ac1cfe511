package kmontest

import (
	"errors"
	"fmt"
	"testing/synctest"
	"time"
)

func defaultWaitTimeout(virtual bool) time.Duration {
	if virtual {
		return 30 * time.Minute // longer than any finding takes to be reported
	}
	return time.Minute // longer than a session timeout
}

// A permanentError is a problem that waiting cannot fix.
type permanentError struct{ error }

// await calls check until it passes, or returns its last error at the timeout. The pauses
// grow with the time waited, so that a short wait ends promptly and a long one is cheap.
func (k *Kit) await(check func() error) error {
	start := time.Now()
	for {
		k.quiesce()
		err := check()
		if err == nil || errors.As(err, new(permanentError)) {
			return err
		}
		waited := time.Since(start)
		if waited >= k.waitTimeout {
			return fmt.Errorf("after %v: %w", k.waitTimeout, err)
		}
		pause := min(max(waited/20, 5*time.Millisecond), time.Second)
		time.Sleep(min(pause, k.waitTimeout-waited))
	}
}

// quiesce lets everything that is due at this virtual instant happen, so that
// an assertion does not race with it.
func (k *Kit) quiesce() {
	if k.virtual {
		synctest.Wait()
	}
}

package kmontest

import (
	"errors"
	"fmt"
	"testing/synctest"
	"time"
)

func defaultWaitTimeout(virtual bool) time.Duration {
	if virtual {
		return 30 * time.Minute // outlasts the slowest finding
	}
	return time.Minute // outlasts a session timeout
}

// A hopelessError is a problem that waiting cannot mend.
type hopelessError struct{ error }

// await tries check until it passes, or returns its last complaint. The pauses
// grow with the wait, so that a short one is prompt and a long one is cheap.
func (k *Kit) await(check func() error) error {
	start := time.Now()
	for {
		k.quiesce()
		err := check()
		if err == nil || errors.As(err, new(hopelessError)) {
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

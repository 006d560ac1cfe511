package main

import (
	"context"
	"time"
)

// A semaphore has as many places as its capacity, and serves its waiters in turn.
type semaphore chan struct{}

// acquire returns false, and takes no place, if it gives up because ctx has ended.
func (s semaphore) acquire(ctx context.Context) bool {
	if ctx.Err() != nil {
		return false
	}
	select {
	case s <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s semaphore) release() { <-s }

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

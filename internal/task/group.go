package task

import "sync"

// A Group runs goroutines and waits for them. A panic ends only the goroutine in
// which it happened, and is reported as [Recover] does. A Group must not be
// copied after its first use.
type Group struct {
	// Doing completes the sentence "panic while ...". It is set before the first
	// call of Go, and does not change.
	Doing string

	running sync.WaitGroup
}

// Go calls work in a new goroutine. Work that is running may itself call Go.
func (g *Group) Go(work func()) {
	g.running.Go(func() { Run(g.Doing, work) })
}

// Wait returns when all work has returned or panicked.
func (g *Group) Wait() { g.running.Wait() }

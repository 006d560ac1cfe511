package kmontest

import (
	"slices"
	"sync"
)

// A Fault is something wrong with a [Cluster]. It lasts until it is undone. Faults may
// overlap. If two delays or two throttles match one response, the newer applies.
//
// In virtual time, a client that keeps retrying a staged error at one instant is made
// to wait a second for its next response. Otherwise the clock would never move. The same
// goes, after more turns, for any other loop of requests.
type Fault struct {
	cluster *Cluster
	hits    func() int
	undo    func() error // acts only the first time that it is called
}

// Hits returns how often the fault has taken effect, so that a test can prove that it did.
// It counts requests, unless the method that staged the fault says otherwise.
func (f *Fault) Hits() int { return f.hits() }

// Undo ends the fault. It may be called more than once, and after the cluster has closed.
func (f *Fault) Undo() {
	f.cluster.reporter.Helper()
	f.cluster.must("Undo", f.undo())
}

func (c *Cluster) newFault(hits func() int, undo func() error) *Fault {
	f := &Fault{cluster: c, hits: hits}
	f.undo = sync.OnceValue(func() error {
		c.mu.Lock()
		c.faults = slices.DeleteFunc(c.faults, func(other *Fault) bool { return other == f })
		c.mu.Unlock()
		if c.closed.Load() {
			return nil
		}
		return undo()
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = append(c.faults, f)
	return f
}

// undoFaults undoes every fault, newest first. It ignores errors, because it runs when the test has ended.
func (c *Cluster) undoFaults() {
	c.mu.Lock()
	faults := slices.Clone(c.faults)
	c.mu.Unlock()
	for _, f := range slices.Backward(faults) {
		_ = f.undo()
	}
}

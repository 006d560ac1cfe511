// Package callers carries what is known of the application's code around each client, its
// callbacks and its poll loops, from hooks to the search for a stuck goroutine.
//
// A goroutine profile covers the whole process, so the list of clients does too. It is read
// across synctest bubbles, and so holds only plain data.
package callers

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A Source has clients. *hooks.Tracker is one.
type Source interface{ owner() *Owner }

// An Owner is embedded to make a Source, with no method in the public API.
type Owner struct{ learnsLoops atomic.Bool }

func (o *Owner) owner() *Owner { return o }

// LearnLoops makes the clients that s adds from now on note who polls them.
func LearnLoops(s Source) { s.owner().learnsLoops.Store(true) }

// A Client is what is known of the code around one client.
type Client struct {
	Name string
	// Callbacks are the full names of the functions among its options that a group calls.
	Callbacks []string
	// BlocksRebalance is true under kgo.BlockRebalanceOnPoll.
	BlocksRebalance bool

	// Own is true if the client belongs to the Source that was given to Read, which sets it.
	Own bool
	// Polls are the stacks that it was lately polled from. Read sets them.
	Polls []Poll
}

// An Entry keeps a client on the list until it is removed.
type Entry struct {
	owner  *Owner
	client Client
	polls  *pollLog // nil unless the owner learns loops
}

var (
	mu      sync.Mutex
	entries []*Entry
)

// Add lists a client of s.
func Add(s Source, client Client) *Entry {
	e := &Entry{owner: s.owner(), client: client}
	if e.owner.learnsLoops.Load() {
		e.polls = new(pollLog)
		e.polls.renew()
	}
	mu.Lock()
	defer mu.Unlock()
	entries = append(entries, e)
	return e
}

// Remove takes the client off the list.
func (e *Entry) Remove() {
	mu.Lock()
	defer mu.Unlock()
	entries = slices.DeleteFunc(entries, func(other *Entry) bool { return other == e })
}

// PollStarted must be called on the goroutine that polls. It never allocates.
func (e *Entry) PollStarted() {
	if e.polls != nil {
		e.polls.started()
	}
}

// Tick is called once a period, and has the next poll looked at.
func (e *Entry) Tick() {
	if e.polls != nil {
		e.polls.renew()
	}
}

// Read returns the open clients of all Sources in the process.
func Read(s Source) []Client {
	mu.Lock()
	defer mu.Unlock()
	clients := make([]Client, len(entries))
	for i, e := range entries {
		clients[i] = e.client
		clients[i].Own = e.owner == s.owner()
		if e.polls != nil {
			clients[i].Polls = e.polls.read()
		}
	}
	return clients
}

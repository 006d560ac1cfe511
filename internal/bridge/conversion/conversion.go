// Package conversion carries whether the broker has converted a client's group to KIP-848,
// from hooks, which sees it on the wire, to leveling. The two share nothing but the client.
package conversion

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Feed reports whether one client is a classic member of a converted group. It does no I/O.
type Feed func() (converted, known bool)

var (
	mu    sync.Mutex // guards feeds, and is never held while one runs
	feeds = map[*kgo.Client]Feed{}
)

// Register makes feed answer for a client. Both stay in memory until [Unregister].
func Register(cl *kgo.Client, feed Feed) {
	mu.Lock()
	defer mu.Unlock()
	feeds[cl] = feed
}

// Unregister forgets a client's Feed, if it has one.
func Unregister(cl *kgo.Client) {
	mu.Lock()
	defer mu.Unlock()
	delete(feeds, cl)
}

// Read asks a client's Feed. Nothing is known of a client that has none.
func Read(cl *kgo.Client) (converted, known bool) {
	mu.Lock()
	feed := feeds[cl]
	mu.Unlock()
	if feed == nil {
		return false, false
	}
	return feed()
}

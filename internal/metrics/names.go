package metrics

import (
	"strconv"
	"sync"
)

// Names gives out names that are unique among their holders, unless those ask to share one.
// The zero value is ready.
type Names struct {
	mu      sync.Mutex
	holders map[string]int
}

// Claim returns want, with the lowest free suffix if it is taken. The name is held
// until release, which may be called more than once.
func (n *Names) Claim(want string) (name string, release func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	name = want
	for suffix := 2; n.holders[name] > 0; suffix++ {
		name = want + "-" + strconv.Itoa(suffix)
	}
	return name, n.hold(name)
}

// Share holds a name until release, whether or not it is taken.
func (n *Names) Share(name string) (release func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.hold(name)
}

// hold is called with mu held.
func (n *Names) hold(name string) (release func()) {
	if n.holders == nil {
		n.holders = map[string]int{}
	}
	n.holders[name]++
	return sync.OnceFunc(func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.holders[name]--
		if n.holders[name] == 0 {
			delete(n.holders, name)
		}
	})
}

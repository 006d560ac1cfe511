package metrics

import (
	"strconv"
	"sync"
)

// Names gives out names that are unique among their holders. The zero value is ready.
type Names struct {
	mu    sync.Mutex
	taken map[string]bool
}

// Claim returns want, with the lowest free suffix if it is taken. The name is held
// until release, which may be called more than once.
func (n *Names) Claim(want string) (name string, release func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	name = want
	for suffix := 2; n.taken[name]; suffix++ {
		name = want + "-" + strconv.Itoa(suffix)
	}
	if n.taken == nil {
		n.taken = map[string]bool{}
	}
	n.taken[name] = true
	return name, sync.OnceFunc(func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.taken, name)
	})
}

package fetcher

// A Listener is told where the client is in each partition. Its methods must not block.
type Listener interface {
	// Gained is called when a member has fetched the committed offset of a partition that it has yet to start on.
	Gained(topic string, index int32)
	// Arrived takes the offsets in [from, to), before a poll can return them.
	Arrived(topic string, index int32, from, to int64)
	// Committed takes an offset that the coordinator has accepted.
	Committed(topic string, index int32, offset int64)
}

// Listen sets the Listener, and tells it how far each partition has been fetched so far.
func (f *Fetcher) Listen(listener Listener) {
	f.listener = listener
	for t, state := range f.topics.All() {
		for index, p := range state.partitions {
			if p != nil && p.arrivedTo > 0 {
				listener.Arrived(t.Key, int32(index), 0, p.arrivedTo)
			}
		}
	}
}

// hasListener is false once the wire cannot be trusted, since what it shows may be incomplete or of another client.
func (f *Fetcher) hasListener() bool { return f.listener != nil && !f.network.Gaps.LostAll() }

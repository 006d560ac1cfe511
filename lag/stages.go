package lag

// Stages counts a partition's waiting offsets by where they are. Each offset between
// the finished work and the end of the log is in exactly one stage.
type Stages struct {
	// Application counts those that polls have returned, and that are neither marked
	// nor committed. It is 0 for a consumer that does not commit.
	Application int64 `json:"application"`
	// Buffer counts those that have been fetched, and wait for a poll.
	Buffer int64 `json:"buffer"`
	// Broker counts those that can be fetched. A Watcher cannot tell the first three
	// stages apart, and counts them all here.
	Broker int64 `json:"broker"`
	// Held counts those that an open transaction keeps from a read_committed consumer.
	Held int64 `json:"held"`
}

// Package lag measures how far behind Kafka consumers are, in offsets and in time.
// It offers two ways to do so.
//
// A [Follower] measures the consumers of its own process, from the Fetch responses
// that they receive anyway. A kmon Monitor has one built in.
//
// A [Watcher] measures any consumer group from outside, by asking the brokers for
// the group's committed offsets. The group's members may be written in any
// language, and need not be running.
//
// Both report each partition as a [Partition] with a [Status]. Offsets that
// retention has deleted do not count as lag. A value that is not known is nil, and
// has no metric series.
package lag

// Package assign keeps a consumer group's partitions evenly spread.
//
// [Fair] is a balancer for franz-go that evens each member's total and each
// topic's split. [Measure] says whether an assignment made by any balancer could
// be more even. [Size] and [SuggestPartitions] help choose partition and member
// counts that divide.
//
// The package does no I/O, starts no goroutine and is safe for concurrent use.
// It works with or without a kmon Monitor.
package assign

// Package level keeps every member of a consumer group busy while the group
// works off a backlog.
//
// With 130 partitions on 100 members, 30 members own two. After a peak in
// traffic, the other 70 catch up and then idle while those 30 still lag. A
// [Balancer] moves partitions from members that are behind to members that will
// finish sooner, which this package calls leveling. Until a member is behind, it
// assigns exactly as [assign.Fair] does.
//
// Only the group's leader samples offsets, through a separate client that it
// opens itself. The members communicate only through Kafka. The package works with
// or without a kmon Monitor.
//
// A move is safe only if every member finishes and commits the records that it
// has polled before it gives up a partition, and does so well within the rebalance
// timeout. The package's example shows such a poll loop. The leader starts a
// rebalance only if it has evidence that every member can rejoin the group in
// time, and it starts none once a member has given up a partition without
// committing. docs/balancing.md says what counts as evidence, and when leveling
// does not help.
package level

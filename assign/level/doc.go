// Package level keeps every member of a consumer group busy while the group
// works off a backlog.
//
// With 130 partitions on 100 members, 30 members hold two. After a peak the other
// 70 catch up and idle while those 30 still lag. A [Balancer] passes partitions
// from members that are behind to members that will finish sooner. Until someone
// is behind, it is [assign.Fair].
//
// Only the group's leader samples offsets, through a client of its own, and the
// members share nothing but Kafka. It works with or without a kmon Monitor.
//
// A move is safe only if every member finishes and commits what it has polled
// before it lets go, and does so quickly. The example has such a loop. The leader
// starts no rebalance without evidence that the members can answer it in time, and
// none once a member has let go without committing. docs/balancing.md says what
// counts as evidence, and when leveling does not help.
package level

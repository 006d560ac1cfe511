// Package kmon is the root of a module that monitors franz-go Kafka clients. It
// exports nothing; start with [example.com/kmon/kmon].
//
//   - [example.com/kmon/kmon] has the Monitor, which watches clients, names
//     the cause when something is wrong, and exports through OpenTelemetry.
//   - [example.com/kmon/kmon/health] is the vocabulary of its findings.
//   - [example.com/kmon/assign] has a balancer that evens each topic as well as
//     each member's total, and helps choose partition counts.
//   - [example.com/kmon/assign/level] has one that also follows lag, to keep
//     every member busy.
//   - [example.com/kmon/lag] measures lag, and watches any group from outside.
//   - [example.com/kmon/kmon/cluster] and [example.com/kmon/kmon/canary] say
//     whether the trouble is the cluster's.
//   - [example.com/kmon/hooks] gathers the facts about clients, and works
//     without the Monitor.
//   - [example.com/kmon/kmon/kmonprom] serves the metrics to Prometheus.
//   - [example.com/kmon/kmon/kmontest] tests services on a fake cluster that can
//     be made to fail.
package kmon

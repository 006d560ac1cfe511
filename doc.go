// Package kmon is the root of a module that monitors franz-go Kafka clients. It
// exports nothing; start with [example.com/kmon/kmon].
//
//   - [example.com/kmon/kmon] has the Monitor, which watches clients, names
//     the cause when something is wrong, and exports metrics through
//     OpenTelemetry.
//   - [example.com/kmon/kmon/health] defines findings, which are the Monitor's
//     reports of what is wrong, with their codes and severities.
//   - [example.com/kmon/assign] has a group balancer that spreads each topic
//     evenly over the members, as well as their total number of partitions. It
//     also helps to choose partition counts.
//   - [example.com/kmon/assign/level] has a balancer that also moves partitions
//     according to their lag, to keep every member busy.
//   - [example.com/kmon/lag] measures the lag of your own consumers, and that of
//     any group from outside.
//   - [example.com/kmon/kmon/cluster] reads the state of brokers and replicas,
//     and [example.com/kmon/kmon/canary] times test records through each broker.
//     Both help to tell whether the cluster is at fault.
//   - [example.com/kmon/hooks] observes clients and exports their metrics. The
//     Monitor builds on it, but it also works alone.
//   - [example.com/kmon/kmon/kmonprom] serves the metrics to Prometheus.
//   - [example.com/kmon/kmon/kmonview] has OpenTelemetry views for fewer series.
//   - [example.com/kmon/kmon/kmontest] tests services on a fake cluster that can
//     be made to fail.
package kmon

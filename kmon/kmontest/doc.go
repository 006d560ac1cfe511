// Package kmontest tests services that use franz-go against a fake Kafka
// cluster that can be made to fail.
//
// [New] gives a test a [Kit]: a cluster, a Monitor and assertions on its
// metrics, all cleaned up with the test. [NewCluster] gives the [Cluster] alone,
// to programs that are not tests. Each of its faults returns a [Fault], which
// counts its hits and can be undone.
//
// Under plain `go test` the brokers listen on loopback TCP and time is real.
// Inside [Virtual], with `go test -tags synctests`, the network is in memory and
// minutes pass in milliseconds.
package kmontest

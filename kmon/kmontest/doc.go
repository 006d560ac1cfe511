// Package kmontest tests services that use franz-go against a fake Kafka
// cluster that can be made to fail.
//
// [New] gives a test a [Kit]: a cluster, a Monitor, and assertions on the Monitor's
// findings and metrics, all cleaned up with the test. A typical test stages a fault,
// waits with [Kit.WaitFinding] until kmon reports it, and then undoes it.
// [Kit.RequireQuiet] shows that a healthy service raises no alarm. Each method that
// stages a fault returns a [Fault], which counts how often it took effect. A program
// that is not a test can get the [Cluster] alone from [NewCluster].
//
// Under plain `go test` the brokers listen on loopback TCP and time is real.
// Inside [Virtual], with `go test -tags synctests`, the network is in memory and time
// is virtual, so minutes pass in milliseconds. docs/testing.md is the manual.
package kmontest

// Package kmontest tests services that use franz-go against a fake Kafka
// cluster that can be made to fail.
//
// [New] gives a test a [Kit]: a cluster, a Monitor and assertions on its findings
// and metrics, all cleaned up with the test. A test stages a fault, waits for kmon
// to name it with [Kit.WaitFinding], and undoes it; [Kit.RequireQuiet] shows that
// a healthy service raises no alarm. Each fault returns a [Fault], which counts
// its hits. [NewCluster] gives the [Cluster] alone, to programs that are not tests.
//
// Under plain `go test` the brokers listen on loopback TCP and time is real.
// Inside [Virtual], with `go test -tags synctests`, the network is in memory and
// minutes pass in milliseconds. docs/testing.md is the manual.
package kmontest

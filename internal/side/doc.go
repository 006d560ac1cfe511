// Package side sends kmon's own requests to a cluster, through "side clients":
// franz-go clients that connect as the user's does, but belong to kmon. A request on
// the user's client would share a connection with its heartbeats, and one slow answer
// could get the member evicted from its group.
//
// [NewClient] makes a side client beside an existing client, and a [Cluster] keeps one
// for each broker. The other functions each build one kind of request and decode its
// answer. They only read. Where part of an answer can fail by itself, that part has a
// Cause: the name of a Kafka error or a word from package causes, and empty on success.
package side

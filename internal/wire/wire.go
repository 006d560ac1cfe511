// Package wire follows the Kafka protocol on a connection without changing a byte.
// It calls a broker's response an answer.
//
// franz-go's hooks report an answer that carries a Kafka error as a success, so
// error codes, assignments and offsets have to be read from the bytes. Small, rare
// messages are collected and then decoded by kmsg. Produce, Fetch, ShareFetch and
// Metadata are frequent or large, so they are walked: their headers are read as they
// stream by, without allocating. Record contents and SASL messages are never read.
package wire

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Limits on what is taken from the wire. A message that exceeds one is reported as
// missed, and is not followed.
const (
	maxHeader    = 96 << 10 // bytes: one header with two strings of the greatest length
	maxCollected = 32 << 20 // bytes: one message that kmsg decodes
	maxEntries   = 1 << 20  // topics and partitions in one message
	maxPending   = 4096     // requests awaiting an answer on one connection
	maxTopicName = 1024     // bytes; Kafka allows 249
	maxTags      = 64       // tagged fields in one header
)

// An Observer is told what passes over a connection. Calls for one connection
// never overlap. They run on the client's goroutines and must not block. A Request
// and its Answer are reused once the request has ended, so copy what must be kept.
//
// Every Sent is followed by exactly one Answered or Abandoned. A request that Close
// has abandoned, and whose answer the client reads all the same, is Sent a second time.
type Observer interface {
	// Sent is called just before a request's last byte is written, because
	// the answer can arrive before the write returns.
	Sent(*Request)
	// Answered is called when an answer's last byte has been read. A Produce with
	// acks=0 gets no answer, so it is called with an empty one when the write succeeds.
	Answered(*Request, *Answer)
	// Abandoned is called for a request whose answer will not be seen.
	Abandoned(*Request)
	// Missed is called for a message that could not be followed.
	Missed(kmsg.Key, Reason)
}

// A Reason says why a message could not be followed.
type Reason string

// The reasons for missing a message.
const (
	NewerVersion Reason = "newer_version"
	Malformed    Reason = "malformed_frame"
	TooLarge     Reason = "too_large"
	Panicked     Reason = "internal_error"
)

// UnknownKey is given to Missed when not even the kind of message is known.
const UnknownKey kmsg.Key = -1

// NoBroker stands for a broker whose ID is not known yet.
const NoBroker int32 = -1

// A Request is what is known of one request.
type Request struct {
	Key     kmsg.Key
	Version int16
	Broker  int32 // negative for a seed, and while the connection is set up
	At      time.Time
	// Message is the decoded request, for the keys that kmsg decodes.
	Message kmsg.Request
	Summary

	correlationID int32
}

// An Answer is what is known of one response.
type Answer struct {
	At time.Time
	// Message is the decoded response, for the keys that kmsg decodes.
	Message kmsg.Response
	Summary
}

// A Summary is what the walker keeps of a Produce, Fetch, ShareFetch or
// Metadata message.
type Summary struct {
	Topics []Topic

	Err           int16 // answers: the top-level error code
	Brokers       int   // Metadata answers
	Throttled     bool  // Fetch answers
	NoAcks        bool  // Produce requests
	FullFetch     bool  // Fetch requests: lists every partition, not only changes
	ReadCommitted bool  // Fetch requests
	Acknowledges  bool  // ShareFetch requests: some records are acknowledged, and Topics lists only their partitions
}

// A Topic has a Name, an ID or both, depending on the message's version.
type Topic struct {
	Name       []byte
	ID         [16]byte
	Err        int16 // Metadata answers
	Forgotten  bool  // Fetch requests: these partitions are being removed from the fetch session
	Partitions []Partition
}

// A Partition is one partition's part of a message. Offsets that a version
// lacks are -1.
type Partition struct {
	Index  int32
	Leader int32 // Metadata answers
	Err    int16
	// AcknowledgeErr is a ShareFetch answer's code for the request's acknowledgements.
	AcknowledgeErr int16
	// ReadReplica is the follower to which a Fetch answer sends the client, or NoBroker.
	ReadReplica int32

	Offset        int64 // Fetch requests: where to begin; Produce answers: where the batch was written
	HighWatermark int64 // Fetch answers
	LastStable    int64 // Fetch answers
	LogStart      int64 // Fetch and Produce answers
	Acquired      int64 // ShareFetch answers: the records that are handed to this member
	Batches       Batches
}

func (s *Summary) reset() {
	*s = Summary{Topics: s.Topics[:0]}
}

func (s *Summary) addTopic(name []byte, id [16]byte) *Topic {
	t := extend(&s.Topics)
	t.Name = append(t.Name[:0], name...)
	t.ID = id
	t.Err = 0
	t.Forgotten = false
	t.Partitions = t.Partitions[:0]
	return t
}

func (t *Topic) addPartition(index int32) *Partition {
	p := extend(&t.Partitions)
	marks := p.Batches.Marks[:0]
	*p = Partition{}
	p.Index = index
	p.Batches.Marks = marks
	return p
}

// extend lengthens s by one element and keeps what that element held before,
// so that the slices inside it can be reused.
func extend[T any](s *[]T) *T {
	n := len(*s)
	if n < cap(*s) {
		*s = (*s)[:n+1]
	} else {
		// append would nearly double it, and the spare room is kept for each connection.
		longer := make([]T, n+1, n+1+n/4)
		copy(longer, *s)
		*s = longer
	}
	return &(*s)[n]
}

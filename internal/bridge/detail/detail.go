// Package detail carries the facts about a client that only kmon's own rules need, from hooks
// to the Monitor. They travel inside hooks.Facts, and are no part of its API.
package detail

import "time"

// Client holds those facts. Each is zero if the client has no such side, or if it is not known.
type Client struct {
	// AwaySince is when the last poll returned, or a later mark or commit was seen. It is
	// zero unless that poll is known to have returned records.
	AwaySince time.Time
	// MarksUnseenUntil is the time until which the application may still be at work
	// on records of revoked partitions. franz-go ignores their marks.
	MarksUnseenUntil time.Time
	// RecordsInHand is at most how many polled records are unfinished. It is kept
	// up to date only while a poll is overdue, or the member is blocked or silent.
	RecordsInHand int64

	// Static is true if the member has a kgo.InstanceID.
	Static bool
	// CommitNotRetried is true if the member's CommitFailure is of a commit that has not been tried again since.
	CommitNotRetried bool

	// Uncompressed is true if the client's options turn compression off.
	Uncompressed bool
	// SettledRecords counts the produced records that were acknowledged, refused for good or given up.
	SettledRecords int64
	// ThrottledUntil is when the latest pause that a broker has asked for ends.
	ThrottledUntil time.Time
	// TransactionFinal is true if the sender's Transaction is not about a step that keeps failing.
	// The client is then not waiting for Kafka, and only a commit ends the failure.
	TransactionFinal bool
	// TransactionTimeout is that of the failed transactions, if TransactionFinal is true.
	TransactionTimeout time.Duration
}

// A Holder has a client's details. *hooks.Facts is one.
type Holder interface{ detail() *Client }

// A Field is embedded to make a Holder, with no field or method in the public API.
type Field struct{ client Client }

func (f *Field) detail() *Client { return &f.client }

// Of returns the details inside h, to read or to set.
func Of(h Holder) *Client { return h.detail() }

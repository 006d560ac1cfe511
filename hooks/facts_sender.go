package hooks

import "time"

// Sender holds the facts about producing.
type Sender struct {
	State State `json:"state"`
	// PendingSince is when the oldest unacknowledged work was first seen.
	PendingSince time.Time `json:"pending_since,omitzero"`
	// InFlight is the number of Produce requests that await an answer.
	InFlight *int64 `json:"in_flight,omitempty"`

	BufferedRecords    int64 `json:"buffered_records"`
	MaxBufferedRecords int64 `json:"max_buffered_records"`
	BufferedBytes      int64 `json:"buffered_bytes"`
	MaxBufferedBytes   int64 `json:"max_buffered_bytes,omitempty"` // 0 is no limit
	// FullSince is when the buffer rose above 90% of one of its limits.
	FullSince time.Time `json:"full_since,omitzero"`
	// BlockedSince is when a promise, the callback given to Produce, began to keep
	// the others from running. It is set once that has lasted for the grace period.
	BlockedSince time.Time `json:"blocked_since,omitzero"`

	// Stalled are the places where records have waited for the grace period.
	Stalled  []Failure   `json:"stalled,omitempty"`
	Rejected []Rejection `json:"rejected,omitempty"`
	// Transaction is set if transactions do not commit: a step of starting or ending them
	// keeps failing, the producer has had a fatal error, or they outlive their timeout.
	Transaction *Failure `json:"transaction_failure,omitempty"`
	// Truncated are the partitions whose broker has lost records that it had acknowledged,
	// as the producer learned in the last 5 minutes.
	Truncated []Failure `json:"truncated,omitempty"`
}

// A Rejection is a topic whose records keep failing, with no further retry.
type Rejection struct {
	Failure
	// Share is the part of its records that failed over the last grace period, or over
	// the last few failures if those are further apart. It is nil if acknowledgements cannot be seen.
	Share *float64 `json:"share,omitempty"`
}

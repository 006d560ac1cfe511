package hooks

import "time"

// Jobs holds the facts about the records that the application has added to a Monitor's tracker.
type Jobs struct {
	Unfinished int64 `json:"unfinished"`
	// OldestAddedAt is when the oldest of them was added.
	OldestAddedAt time.Time `json:"oldest_added_at,omitzero"`
	// Waiting has the oldest unfinished record of each partition, sorted by topic and partition.
	Waiting []Job `json:"waiting,omitempty"`
	// UnsafeCommits are the partitions in which a commit has passed an unfinished record, by
	// topic. Each stays for two grace periods after that record has finished.
	UnsafeCommits []Failure `json:"unsafe_commits,omitempty"`
	// OverLimitSince is set while there are too many unfinished records to follow
	// each of them, and for two grace periods afterwards.
	OverLimitSince time.Time `json:"over_limit_since,omitzero"`
}

// A Job is an unfinished record.
type Job struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	// Since leaves out the time in which it had not started, and earlier records were still being finished.
	Since    time.Time `json:"since"`
	Attempts int       `json:"attempts"`
	// RunningSince is when the attempt began that is under way.
	RunningSince time.Time `json:"running_since,omitzero"`
	// ErrorType is the Go type of the last error that an attempt returned, or "panic".
	ErrorType string `json:"error_type,omitempty"`
}

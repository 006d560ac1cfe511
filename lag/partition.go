// Package lag says how far behind consumers are, in offsets and in time.
//
// A [Follower] does so for a process's own clients, from what their fetches
// already show. A kmon Monitor has one built in. A [Watcher] does so for any
// group, from outside, in whatever language it is written, alive or dead.
//
// Only what can still be read counts as lag. A value that is not known is nil,
// and has no series.
package lag

import "time"

// A Status is the verdict on a partition.
type Status string

// The statuses. Only a Watcher gives Stopped and Rewound.
const (
	Unknown       Status = "unknown"
	OK            Status = "ok"
	FallingBehind Status = "falling_behind" // the backlog's low points keep rising
	Stalled       Status = "stalled"        // it has an owner and a backlog, and does not move
	Stopped       Status = "stopped"        // it has a backlog, and no owner
	Rewound       Status = "rewound"        // its commit went back, and has not regained its place
)

// A Partition is a consumer's or a group's progress through one partition.
type Partition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Owner is the ID of the member that a Watcher sees it assigned to.
	Owner string `json:"owner,omitempty"`

	Status Status `json:"status"`
	// Cause says why the status is what it is, or why values are unknown.
	Cause string `json:"cause,omitempty"`
	// Since is when a status other than OK and Unknown began.
	Since time.Time `json:"since,omitzero"`

	// Start is the log start. End is the readable end for a Follower, which is the
	// last stable offset under read_committed, and the log end for a Watcher.
	Start *int64 `json:"start,omitempty"`
	End   *int64 `json:"end,omitempty"`
	// Position is the next offset that the application will be handed. A Watcher
	// cannot see it, and goes by Committed.
	Position  *int64 `json:"position,omitempty"`
	Committed *int64 `json:"committed,omitempty"`
	// NoCommit is true if the group is known to have no commit here. What is
	// measured from the commit is then measured from Start.
	NoCommit bool `json:"no_commit,omitempty"`

	// Lag is the readable end minus the greater of the position and Start.
	Lag *int64 `json:"lag,omitempty"`
	// CommittedLag is the same from the commit. Transaction markers can keep it above 0.
	CommittedLag *int64 `json:"committed_lag,omitempty"`
	// Lead is the position minus Start.
	Lead *int64 `json:"lead,omitempty"`
	// TimeLag is how long the oldest unread record has waited.
	TimeLag *Seconds `json:"time_lag_seconds,omitempty"`

	// RecentLag is a Follower's Lag every 15 s for up to 4 min, oldest first. It is
	// nil if that was 0 throughout.
	RecentLag []int64 `json:"recent_lag,omitempty"`

	// ProduceRate and ConsumeRate are offsets per second, over the last minute or two.
	ProduceRate *float64 `json:"produce_rate,omitempty"`
	ConsumeRate *float64 `json:"consume_rate,omitempty"`
	// CatchUpIn and OvertakenIn estimate when the position will reach the end, and
	// when retention will reach the position. Each is nil if that is not in sight.
	CatchUpIn   *Seconds `json:"catch_up_in_seconds,omitempty"`
	OvertakenIn *Seconds `json:"overtaken_in_seconds,omitempty"`

	// Skipped is how many offsets retention took before a Follower's client had
	// fetched them, from SkippedSince on. It is kept until 5 min after the last.
	Skipped      int64     `json:"skipped,omitempty"`
	SkippedSince time.Time `json:"skipped_since,omitzero"`
}

// Seconds is a duration, in the unit of kmon's metrics and JSON.
type Seconds float64

// Duration converts s, which it caps at a century.
func (s Seconds) Duration() time.Duration {
	return time.Duration(min(float64(s), 100*365*24*3600) * float64(time.Second))
}

// backlog returns how many offsets from offset on can still be read.
func backlog(offset, start, end int64) int64 { return max(end-max(offset, start), 0) }

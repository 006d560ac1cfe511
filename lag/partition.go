package lag

import (
	"time"

	"example.com/kmon/lag/internal/estimate"
)

// A Partition is a consumer's or a group's progress through one partition. A nil
// field is a value that is not known.
type Partition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Owner is the ID of the member to which the partition is assigned. Only a
	// Watcher sets it, and not in a share group.
	Owner string `json:"owner,omitempty"`

	Status Status `json:"status"`
	// Cause explains the status, or says why values are unknown. It is the name of a
	// Kafka error, or a short word such as "paused".
	Cause string `json:"cause,omitempty"`
	// Since is when the status began. It is zero for OK. For Unknown it is zero too, unless
	// a Follower has been unable to tell for the stuck threshold.
	Since time.Time `json:"since,omitzero"`

	// Start is the log start offset.
	Start *int64 `json:"start,omitempty"`
	// End is the high watermark, except that a Follower gives the last stable offset
	// for a client whose isolation level is read_committed.
	End *int64 `json:"end,omitempty"`
	// Position is the offset of the next record that a poll will return. A Watcher
	// cannot see it, so it leaves this nil and uses Committed in its place below.
	Position *int64 `json:"position,omitempty"`
	// Committed is the group's committed offset.
	Committed *int64 `json:"committed,omitempty"`
	// NoCommit is true if the group is known to have no committed offset here. Values
	// that count from the committed offset then count from Start.
	NoCommit bool `json:"no_commit,omitempty"`

	// Lag is the number of offsets from the position, or from Start if that is
	// greater, to End. A Watcher counts to the last stable offset instead of End, unless
	// the commit is past that offset.
	Lag *int64 `json:"lag,omitempty"`
	// CommittedLag is like Lag, but counts from the committed offset. A transaction
	// marker at the end of the log can keep it above 0.
	CommittedLag *int64 `json:"committed_lag,omitempty"`
	// Stages says where the offsets wait that are not finished.
	Stages *Stages `json:"stages,omitempty"`
	// Offset is the oldest of those offsets. It is nil if nothing waits.
	Offset *int64 `json:"offset,omitempty"`
	// HeldBy is the producer whose transaction blocks the group. Only a Watcher sets it,
	// and only if the brokers tell.
	HeldBy *Producer `json:"held_by,omitempty"`
	// Lead is the position minus Start: how many offsets retention can delete before
	// it reaches unread records.
	Lead *int64 `json:"lead,omitempty"`
	// TimeLag is how long the oldest unread record has waited. It is 0 if there is none.
	TimeLag *Seconds `json:"time_lag_seconds,omitempty"`
	// Uncommitted is what a limit of time lag is held against. It is nil if there is no limit,
	// or if no record is known to wait.
	Uncommitted *Uncommitted `json:"uncommitted,omitempty"`

	// RecentLag holds Lag at every 15 s of the last 4 min at most, oldest first. Only a
	// Follower sets it, and not if the lag was 0 throughout.
	RecentLag []int64 `json:"recent_lag,omitempty"`

	// ProduceRate is how fast End has moved over the last one to two minutes, in
	// offsets per second.
	ProduceRate *float64 `json:"produce_rate,omitempty"`
	// ConsumeRate is the same for the position.
	ConsumeRate *float64 `json:"consume_rate,omitempty"`
	// CatchUpIn estimates when Lag will reach 0. It is nil unless there is lag and
	// ConsumeRate is above ProduceRate.
	CatchUpIn *Seconds `json:"catch_up_in_seconds,omitempty"`
	// OvertakenIn estimates when retention will begin to delete unread records. It is
	// nil unless there is lag and Start moves faster than the position.
	OvertakenIn *Seconds `json:"overtaken_in_seconds,omitempty"`

	// Skipped is how many offsets retention has deleted, since SkippedSince, before
	// the client had fetched them or the group had committed them. The two are cleared
	// 5 min after the last such loss, but not while a watched partition has no owner.
	Skipped      int64     `json:"skipped,omitempty"`
	SkippedSince time.Time `json:"skipped_since,omitzero"`
	// Jumps are those of the last 5 min. Only a Watcher sets it.
	Jumps []Jump `json:"jumps,omitempty"`
}

// Seconds is a duration in the unit of kmon's metrics and JSON.
type Seconds float64

// Duration converts s. It returns at most 100 years, since an estimate can be longer
// than a time.Duration can hold.
func (s Seconds) Duration() time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(min(float64(s), century) * float64(time.Second))
}

// setRates sets ProduceRate, ConsumeRate and CatchUpIn. Lag must be set first.
func (p *Partition) setRates(end, position *estimate.Speed) {
	produceRate, produceKnown := end.PerSecond()
	if produceKnown {
		p.ProduceRate = &produceRate
	}
	consumeRate, consumeKnown := position.PerSecond()
	if consumeKnown {
		p.ConsumeRate = &consumeRate
	}
	gaining := produceKnown && consumeKnown && consumeRate > produceRate
	if gaining && p.hasLag() {
		p.CatchUpIn = new(Seconds(float64(*p.Lag) / (consumeRate - produceRate)))
	}
}

// setOvertakenIn sets OvertakenIn for the position at a time.
func (p *Partition) setOvertakenIn(retention *estimate.Retention, position int64, at time.Time) {
	seconds, expected := retention.OvertakenIn(position, at)
	p.OvertakenIn = optional(Seconds(seconds), expected)
}

// hasLag reports whether the lag is known and above 0.
func (p *Partition) hasLag() bool { return p.Lag != nil && *p.Lag > 0 }

// backlog returns how many offsets from offset on can still be read in a log with
// these bounds. It is never negative.
func backlog(offset, start, end int64) int64 { return max(end-max(offset, start), 0) }

// optional returns a pointer to the value, or nil if the value is not known.
func optional[T any](value T, known bool) *T {
	if !known {
		return nil
	}
	return new(value)
}

// optionalOffset returns nil for a negative offset, which is how Kafka says "none".
func optionalOffset(offset int64) *int64 { return optional(offset, offset >= 0) }

package finding

import (
	"math"
	"time"
)

// Thresholds are the durations that the user can set.
type Thresholds struct {
	// Grace is the grace period, 30 s by default.
	Grace time.Duration
	// Stuck is the stuck threshold, 5 min by default.
	Stuck time.Duration
	// MaxPollInterval is 0 if the user has set none.
	MaxPollInterval time.Duration
	// MaxTimeLag is 0 if the user has set none.
	MaxTimeLag time.Duration
}

// A Wait returns how long a condition must last before it is reported. Most
// definitions use one of the four below. One with a wait of its own declares the
// function beside its check.
type Wait func(Thresholds, *Condition) time.Duration

// noWait is below zero because a condition's start and its last observation can
// come from different samples, which makes its age slightly negative.
const noWait = time.Duration(math.MinInt64)

// GracePeriod is the wait of a fault that does harm now.
func GracePeriod(t Thresholds, _ *Condition) time.Duration { return t.Grace }

// StuckThreshold is the wait of a condition that is normal for a few minutes.
func StuckThreshold(t Thresholds, _ *Condition) time.Duration { return t.Stuck }

// Immediately is the wait of an event that needs no confirming, such as lost records.
func Immediately(Thresholds, *Condition) time.Duration { return noWait }

// AlreadyWaited is the wait of a condition that appears in the input only once it
// has lasted long enough, as a hooks.Failure or a stalled partition does. Those
// facts are public and mean the same without a Monitor, so the engine adds nothing.
func AlreadyWaited(Thresholds, *Condition) time.Duration { return noWait }

package level

import (
	"slices"
	"time"

	"example.com/kmon/internal/side"
)

// A workPeriod is what a member committed between two samples in which its
// commits moved.
type workPeriod struct {
	end       time.Time
	duration  time.Duration
	committed []committedRecords // never empty; one entry for each partition that moved
}

// committedRecords is how far one partition's commit moved.
type committedRecords struct {
	partition side.Partition
	count     float64 // positive
}

// workPeriods is a list of periods. Those of one member are oldest first.
type workPeriods []workPeriod

func (periods workPeriods) duration() time.Duration {
	var total time.Duration
	for _, period := range periods {
		total += period.duration
	}
	return total
}

// with appends a period, and drops the oldest ones as long as the rest cover window.
func (periods workPeriods) with(period workPeriod, window time.Duration) workPeriods {
	periods = append(periods, period)
	for periods[1:].duration() >= window {
		periods = slices.Delete(periods, 0, 1)
	}
	return periods
}

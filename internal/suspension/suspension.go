// Package suspension notices that the whole process did not run for a while, as
// after SIGSTOP, a frozen container or a debugger's breakpoint. The clock goes on
// meanwhile, so that time must not count against the application.
package suspension

import (
	"time"

	"go.opentelemetry.io/otel/metric"
)

// shortest is the least gap that is taken for a suspension. A busy machine
// delays a goroutine by less.
const shortest = 2 * time.Second

// A Detector belongs to a loop that runs at least once a period. The zero value
// has seen nothing.
type Detector struct {
	// ResumedAt is the end of the last suspension, or zero.
	ResumedAt time.Time

	ranAt time.Time
}

// Check notes that the loop runs now. It returns how long the process was
// suspended since the last call, or 0 if it was not.
func (d *Detector) Check(now time.Time, period time.Duration) time.Duration {
	last := d.ranAt
	d.ranAt = now
	gap := now.Sub(last)
	if last.IsZero() || gap <= max(3*period, shortest) {
		return 0
	}
	d.ResumedAt = now
	return gap
}

// Simulated is for kmon's own tests, since no signal can stop a goroutine in
// virtual time. They implement it on the MeterProvider, which is the one thing
// that all the loops of a Monitor share.
type Simulated interface {
	// WaitWhileSuspended blocks for as long as the simulated process is suspended.
	WaitWhileSuspended()
}

// Wait is called by each loop before it runs. Outside those tests it does nothing.
func Wait(provider metric.MeterProvider) {
	if simulated, ok := provider.(Simulated); ok {
		simulated.WaitWhileSuspended()
	}
}

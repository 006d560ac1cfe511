// Package suspension notices that the whole process did not run for a while, as
// after SIGSTOP, a frozen container or a debugger's breakpoint. The clock goes on
// meanwhile, so that time must not count against the application.
package suspension

import (
	"time"

	"go.opentelemetry.io/otel/metric"
)

// shortestGap is the least time between two runs of a loop that can count as a
// suspension. A machine that is only busy delays a goroutine by less.
const shortestGap = 2 * time.Second

// A Detector finds suspensions from the gaps between the runs of one periodic loop. The
// zero value is ready to use. It is not safe for concurrent use.
type Detector struct {
	// ResumedAt is when the last suspension ended. It is zero if there has been none.
	ResumedAt time.Time

	ranAt time.Time // of the last Check; zero before the first
}

// Check records that the loop, which should run once a period, runs now. If more than
// three periods and more than 2 s have passed since the last call, the process was
// suspended, and Check returns that whole time. Otherwise it returns 0.
func (d *Detector) Check(now time.Time, period time.Duration) time.Duration {
	last := d.ranAt
	d.ranAt = now
	gap := now.Sub(last)
	if last.IsZero() || gap <= max(3*period, shortestGap) {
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

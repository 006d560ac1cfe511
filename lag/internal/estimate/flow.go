package estimate

import "time"

// FlowStep is the time between the readings of a [Flow] and of a [Throughput].
const FlowStep = 30 * time.Second

const (
	// flowSteps is how many readings a Flow's traffic is averaged over, at most.
	flowSteps = 20
	// settledSteps is how many it takes before that average means something.
	settledSteps = 4
	// standstillSteps is how many readings without progress make a standstill.
	standstillSteps = 10
)

// A Flow turns one partition's offsets into counts of what has arrived and what has
// been handled. It takes 16 bytes, because it keeps only the low half of each
// offset. That is enough for the difference between two readings.
type Flow struct {
	end, handledTo uint32
	started        bool    // whether end and handledTo are set
	steps          uint8   // how many readings perStep is the mean of, up to flowSteps
	idleSteps      uint8   // how many in a row showed no progress, up to standstillSteps
	perStep        float32 // the mean arrivals between two readings
}

// Observe takes the log's end and the application's progress, and returns how far
// each has moved since the last reading.
func (f *Flow) Observe(end, handledTo int64) (arrived, handled int64) {
	if f.started {
		arrived = max(distance(f.end, end), 0)
		handled = distance(f.handledTo, handledTo)
		f.steps = min(f.steps+1, flowSteps)
		f.perStep += (float32(arrived) - f.perStep) / float32(f.steps)
	}
	f.started = true
	f.end = uint32(end)
	f.handledTo = uint32(handledTo)

	// A short step back is a retry, whose records must not count twice. A long one is
	// a seek, after which reading the records again is work like any other.
	if float64(-handled) > f.Traffic()*time.Minute.Seconds() {
		handled = 0
	}
	if handled > 0 {
		f.idleSteps = 0
	} else {
		f.idleSteps = min(f.idleSteps+1, standstillSteps)
	}
	return arrived, handled
}

func distance(from uint32, to int64) int64 { return int64(int32(uint32(to) - from)) }

// Traffic returns the mean arrivals per second since [Flow.RestartTraffic], or over
// about the last 10 min if that is shorter.
func (f *Flow) Traffic() float64 { return float64(f.perStep) / FlowStep.Seconds() }

// RestartTraffic makes the next reading begin a new mean.
func (f *Flow) RestartTraffic() { f.steps = 0 }

// Settled reports whether Traffic rests on enough readings to be compared.
func (f *Flow) Settled() bool { return f.steps >= settledSteps }

// StandsStill reports whether nothing has been handled for 5 min.
func (f *Flow) StandsStill() bool { return f.idleSteps >= standstillSteps }

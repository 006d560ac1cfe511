package finding

import (
	"maps"
	"time"

	"example.com/kmon/internal/timing"
	"example.com/kmon/kmon/health"
)

// A Subject is one thing to check, such as a client.
type Subject[In any] struct {
	Input In
	// At is when the input was gathered. Waits are measured up to it, because a
	// suspension of the process can leave it far behind the clock.
	At time.Time
	// Cluster is the name in its findings. It is empty for a client.
	Cluster string
	// Client is the name in its findings. It is empty if the subject is no client.
	Client string
	// ResumedAt is when the process last ran again after a suspension, or zero.
	ResumedAt time.Time
}

// A Result is the outcome of one evaluation. Both lists are in the order of the
// subjects, and then of the catalogue. Findings share their Partitions and Broker
// with the conditions; [Clone] makes a copy that does not.
type Result[In any] struct {
	Findings []health.Finding
	Hangs    []Hang[In]
}

// An Engine applies a catalogue again and again, and remembers the little that
// inputs do not say. It is not safe for concurrent use.
type Engine[In any] struct {
	catalogue  *Catalogue[In]
	thresholds Thresholds

	// previous is what the last evaluation left. current means nothing between
	// evaluations, and is kept only so that its maps can be reused.
	previous, current memory
	// lastConfirmed has the findings of the definitions that set Unknown, as their
	// checks last gave them. An entry is removed when its finding clears.
	lastConfirmed map[Key]confirmedFinding
	// signaledAt is when each fault was last signaled by a reported finding.
	signaledAt map[KafkaFault]time.Time
}

// memory is what one evaluation passes to the next.
type memory struct {
	// firstSeen has the start of each condition that does not give its own.
	firstSeen map[timerKey]time.Time
	reported  map[Key]bool
	// explainsNothing has the reported findings that cannot be the cause of another.
	explainsNothing map[Key]bool
}

func newMemory() memory {
	return memory{firstSeen: map[timerKey]time.Time{}, reported: map[Key]bool{}, explainsNothing: map[Key]bool{}}
}

type timerKey struct {
	key     Key
	variant int32
}

type confirmedFinding struct {
	finding health.Finding
	at      time.Time
}

// NewEngine returns an Engine that has seen nothing.
func NewEngine[In any](catalogue *Catalogue[In], thresholds Thresholds) *Engine[In] {
	return &Engine[In]{
		catalogue:     catalogue,
		thresholds:    thresholds,
		previous:      newMemory(),
		current:       newMemory(),
		lastConfirmed: map[Key]confirmedFinding{},
		signaledAt:    map[KafkaFault]time.Time{},
	}
}

// Evaluate checks the subjects, which must be all that there are: the engine
// forgets the conditions of any that is left out.
func (e *Engine[In]) Evaluate(now time.Time, subjects ...Subject[In]) Result[In] {
	// The caller may have recovered from a panic in a check, part way through.
	e.current.clear()

	var result Result[In]
	for _, subject := range subjects {
		e.evaluateSubject(&result, subject, now)
	}
	e.excuse(result.Hangs, now)

	maps.DeleteFunc(e.lastConfirmed, func(key Key, _ confirmedFinding) bool { return !e.current.reported[key] })
	e.previous, e.current = e.current, e.previous
	return result
}

func (m memory) clear() {
	clear(m.firstSeen)
	clear(m.reported)
	clear(m.explainsNothing)
}

func (e *Engine[In]) evaluateSubject(result *Result[In], subject Subject[In], now time.Time) {
	subjectStart := len(result.Findings)
	for _, d := range e.catalogue.definitions {
		if !d.AppliesTo(subject.Input) {
			continue
		}
		// Causes precede their symptoms in the catalogue, so they are all known by now.
		found := e.check(result, d, subject, result.Findings[subjectStart:], now)
		if e.catalogue.merge != nil && len(found) > 0 {
			found = e.catalogue.merge(found)
		}
		for _, f := range found {
			e.current.reported[KeyOf(f)] = true
		}
		if d.Unknown != nil {
			found = e.keepUnknown(d, subject, found)
		}
		result.Findings = append(result.Findings, found...)
	}
}

// check returns the findings of one definition, and adds its hangs to the result.
func (e *Engine[In]) check(result *Result[In], d *Definition[In], subject Subject[In], possibleCauses []health.Finding, now time.Time) []health.Finding {
	var found []health.Finding
	conditions := d.Check(subject.Input)
	for i := range conditions {
		c := &conditions[i]
		f := d.finding(c, subject)
		key := KeyOf(f)
		observedAt := c.ObservedAt
		if observedAt.IsZero() {
			observedAt = subject.At
		}
		if f.Since.IsZero() {
			f.Since = e.firstSeen(timerKey{key: key, variant: c.Variant}, observedAt)
		}

		hasWaited := observedAt.Sub(f.Since) >= d.Wait(e.thresholds, c)
		reported := hasWaited && !e.heldAfterSuspension(key, subject)
		if reported {
			f.SymptomOf = explanation(&f, c.Link, d.SymptomOf, possibleCauses, e.current.explainsNothing)
			found = append(found, f)
			e.noteEffects(d, c, key, now)
		}
		e.noteHang(result, &d.Probe, subject.Input, f, reported)
	}
	return found
}

// noteEffects notes what a reported condition means for other findings and for the probe.
func (e *Engine[In]) noteEffects(d *Definition[In], c *Condition, key Key, now time.Time) {
	if c.ExplainsNothing {
		e.current.explainsNothing[key] = true
	}
	if d.Signals != 0 && !c.SignalsNothing {
		e.signaledAt[d.Signals] = now
	}
}

// firstSeen returns when a condition began, which is at observedAt unless the last
// evaluation had it too.
func (e *Engine[In]) firstSeen(key timerKey, observedAt time.Time) time.Time {
	since := e.previous.firstSeen[key]
	if since.IsZero() {
		since = observedAt
	}
	e.current.firstSeen[key] = since
	return since
}

// heldAfterSuspension reports whether a finding is new and the process has only just
// resumed. After a suspension every request in flight is overdue and every session
// has expired, so a client is given the grace period to recover.
func (e *Engine[In]) heldAfterSuspension(key Key, subject Subject[In]) bool {
	justResumed := !subject.ResumedAt.IsZero() && subject.At.Sub(subject.ResumedAt) < e.thresholds.Grace
	return justResumed && !e.previous.reported[key]
}

// keepUnknown adds the earlier findings that the input neither confirms nor refutes.
func (e *Engine[In]) keepUnknown(d *Definition[In], subject Subject[In], found []health.Finding) []health.Finding {
	for _, f := range found {
		e.lastConfirmed[KeyOf(f)] = confirmedFinding{finding: f, at: subject.At}
	}
	for key, last := range e.lastConfirmed {
		isOwn := key.code == d.Code && key.cluster == subject.Cluster && key.client == subject.Client
		if !isOwn || e.current.reported[key] {
			continue
		}
		if subject.At.Sub(last.at) < timing.FailureTTL && d.Unknown(subject.Input, last.finding) {
			found = append(found, last.finding)
			e.current.reported[key] = true
		}
	}
	return found
}

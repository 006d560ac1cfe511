package locate

import (
	"maps"
	"slices"
	"time"

	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

const (
	// From the start of one profile to that of the next there is at least a gap, and at least a
	// multiple of the time that it took. A new finding has the shorter of each.
	newGap          = time.Second
	newMultiple     = 10
	refreshGap      = 15 * time.Second
	refreshMultiple = 100

	// maxCost caps the time that a profile counts as having taken, since a suspension of the
	// process in the middle of one would otherwise put off the next for days.
	maxCost = 3 * time.Second

	// maxHold is how long a new finding is kept back for its location.
	maxHold = 10 * time.Second
)

// A Schedule decides when to take a profile, and keeps the locations between profiles. It never
// reads the clock, and is not safe for concurrent use. The zero value is ready to use.
type Schedule struct {
	// searches has one for each active finding that can have a location.
	searches map[finding.Key]*Search

	running   bool
	startedAt time.Time     // of the last profile, or zero
	took      time.Duration // of the last profile that ended
}

// A Search is for the location of one finding, for as long as that is about the same blockage.
type Search struct {
	// Finding is as it was when the search began.
	Finding health.Finding

	beganAt  time.Time
	profiled bool // whether result is from a profile, which then began no sooner than beganAt
	result   Result
}

// Apply sets the locations of the active findings, of which causes must precede their symptoms.
// It removes, in place, those that have not been shown and still wait for a profile, and their
// symptoms that have not been shown either.
func (s *Schedule) Apply(findings, shown []health.Finding, locatable func(health.Code) bool, now time.Time) []health.Finding {
	s.track(findings, locatable, now)
	if len(s.searches) == 0 {
		return findings
	}
	var held []health.Finding
	kept := findings[:0]
	for _, f := range findings {
		key := finding.KeyOf(f)
		waits := slices.ContainsFunc(held, func(cause health.Finding) bool { return cause.Client == f.Client && cause.Code == f.SymptomOf })
		if search := s.searches[key]; search != nil {
			f.Location = search.result.Location
			f.Stack = search.result.Stack
			waits = waits || !search.profiled && now.Sub(search.beganAt) < maxHold
		}
		if waits && !slices.ContainsFunc(shown, func(other health.Finding) bool { return finding.KeyOf(other) == key }) {
			held = append(held, f)
		} else {
			kept = append(kept, f)
		}
	}
	return kept
}

// track begins a search for each new blockage, and ends those whose findings have cleared.
func (s *Schedule) track(findings []health.Finding, locatable func(health.Code) bool, now time.Time) {
	previous := s.searches
	s.searches = nil
	for _, f := range findings {
		if !locatable(f.Code) {
			continue
		}
		key := finding.KeyOf(f)
		search := previous[key]
		if search == nil || !search.covers(f) {
			search = &Search{Finding: f, beganAt: now}
		}
		if s.searches == nil {
			s.searches = map[finding.Key]*Search{}
		}
		s.searches[key] = search
	}
}

// covers reports whether a finding with the same key is still about the same blockage.
func (s *Search) covers(f health.Finding) bool {
	beganSince := f.Since.After(s.beganAt) && f.Since.After(s.Finding.Since)
	return !beganSince && subjectOf(f) == subjectOf(s.Finding)
}

// A subject is the part of a finding that a location must not outlive.
type subject struct {
	cause     string
	partition int32 // or -1
	offset    int64 // or -1
}

func subjectOf(f health.Finding) subject {
	s := subject{cause: f.Cause, partition: -1, offset: -1}
	if len(f.Partitions) > 0 {
		s.partition = f.Partitions[0]
	}
	if f.Offset != nil {
		s.offset = *f.Offset
	}
	return s
}

// Start returns the searches for a profile to serve, or none if no profile is due. A finding
// that comes later waits for the next. If there are any, End must follow.
func (s *Schedule) Start(now time.Time) []*Search {
	gap := max(refreshGap, refreshMultiple*s.took)
	if s.HasNew() {
		gap = max(newGap, newMultiple*s.took)
	}
	if len(s.searches) == 0 || s.running || now.Sub(s.startedAt) < gap {
		return nil
	}
	s.running = true
	s.startedAt = now
	return slices.Collect(maps.Values(s.searches))
}

// HasNew reports whether a finding has had no profile yet.
func (s *Schedule) HasNew() bool {
	for _, search := range s.searches {
		if !search.profiled {
			return true
		}
	}
	return false
}

// End takes a result for each of the searches that Start returned.
func (s *Schedule) End(searches []*Search, results []Result, now time.Time) {
	s.running = false
	s.took = min(now.Sub(s.startedAt), maxCost)
	for i, search := range searches {
		search.profiled = true
		search.result = results[i]
	}
}

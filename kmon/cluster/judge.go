package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/kmon/kmon/health"
)

const (
	// maxNamed findings of one code name their place, and one more stands for the rest.
	maxNamed = 20
	// maxPartitions are listed in a finding. Its message has the count.
	maxPartitions = 100
)

// A judge turns conditions into findings once they have held for long enough. It
// has no clock: a wait runs from the first observation to the last, so that one
// bad sample followed by silence is nothing.
type judge struct {
	grace, stuck time.Duration
	since        map[conditionKey]time.Time
}

type conditionKey struct {
	code            health.Code
	topic           string
	broker, variant int32
}

func (j *judge) findings(e *evaluation) (all []health.Finding) {
	since := make(map[conditionKey]time.Time, len(j.since))
	shown := map[health.Code]bool{}
	for _, r := range rules() {
		var found []health.Finding
		for _, c := range r.find(*j, e) {
			key := conditionKey{r.code, c.Topic, -1, c.variant}
			if c.Broker != nil {
				key.broker = *c.Broker
			}
			seen := cmp.Or(c.seen, e.At)
			since[key] = cmp.Or(j.since[key], seen)
			if seen.Sub(since[key]) < c.wait {
				continue
			}
			c.Code = r.code
			c.Since = since[key]
			c.Advice = r.advice
			c.Partitions = c.Partitions[:min(len(c.Partitions), maxPartitions)]
			if !shown[c.SymptomOf] {
				c.SymptomOf = ""
			}
			found = append(found, c.Finding)
		}
		shown[r.code] = len(found) > 0
		all = append(all, bounded(found)...)
	}
	j.since = since
	return all
}

// bounded keeps the worst and then the oldest findings of a code, and folds the
// rest into one with no place.
func bounded(found []health.Finding) []health.Finding {
	slices.SortStableFunc(found, func(a, b health.Finding) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), a.Since.Compare(b.Since))
	})
	if len(found) <= maxNamed+1 {
		return found
	}
	// Only one finding of a code can be without a place.
	if i := slices.IndexFunc(found, func(f health.Finding) bool { return f.Topic == "" && f.Broker == nil }); i >= 0 {
		placeless := found[i]
		return append(slices.Delete(found, i, i+1)[:maxNamed], placeless)
	}
	rest := found[maxNamed]
	rest.Message = fmt.Sprintf("There are %d more like these. The first: %s", len(found)-maxNamed, rest.Message)
	rest.Topic = ""
	rest.Partitions = nil
	rest.Broker = nil
	if slices.ContainsFunc(found[maxNamed:], func(f health.Finding) bool { return f.SymptomOf == "" }) {
		rest.SymptomOf = ""
	}
	return append(found[:maxNamed], rest)
}

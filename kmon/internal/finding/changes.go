package finding

import (
	"slices"

	"example.com/kmon/kmon/health"
)

// Changes returns what happened between two lists of findings: first those that
// started or were updated, and then those that cleared.
func Changes(before, after []health.Finding) []health.Change {
	var changes []health.Change
	unmatched := make(map[Key]health.Finding, len(before))
	for _, f := range before {
		unmatched[KeyOf(f)] = f
	}
	for _, f := range after {
		old, existed := unmatched[KeyOf(f)]
		switch {
		case !existed:
			changes = append(changes, health.Change{Kind: health.Started, Finding: f})
		case old.Severity != f.Severity || old.Cause != f.Cause:
			changes = append(changes, health.Change{Kind: health.Updated, Finding: f})
		}
		delete(unmatched, KeyOf(f))
	}
	for _, f := range before {
		if _, gone := unmatched[KeyOf(f)]; gone {
			changes = append(changes, health.Change{Kind: health.Cleared, Finding: f})
		}
	}
	return changes
}

// Clone returns a deep copy. It is never nil, so that JSON shows an empty list.
func Clone(findings []health.Finding) []health.Finding {
	clone := append([]health.Finding{}, findings...)
	for i := range clone {
		f := &clone[i]
		f.Partitions = slices.Clone(f.Partitions)
		f.Stack = slices.Clone(f.Stack)
		if f.Broker != nil {
			f.Broker = new(*f.Broker)
		}
		if f.Offset != nil {
			f.Offset = new(*f.Offset)
		}
	}
	return clone
}

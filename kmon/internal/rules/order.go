package rules

import (
	"cmp"
	"slices"

	"example.com/kmon/kmon/health"
)

// A Key tells one finding from another. Its cause, severity and partitions can
// change while it lasts.
type Key struct {
	code                 health.Code
	client, group, topic string
	broker               int64
}

// KeyOf returns a finding's key.
func KeyOf(f health.Finding) Key {
	k := Key{f.Code, f.Client, f.Group, f.Topic, -1 << 32}
	if f.Broker != nil {
		k.broker = int64(*f.Broker)
	}
	return k
}

func (k Key) compare(l Key) int {
	return cmp.Or(cmp.Compare(k.client, l.client), cmp.Compare(k.code, l.code),
		cmp.Compare(k.group, l.group), cmp.Compare(k.topic, l.topic), cmp.Compare(k.broker, l.broker))
}

// Sort puts each cause just before its symptoms, and the worst such family first.
func Sort(findings []health.Finding) {
	type kind struct {
		client string
		code   health.Code
	}
	explainedBy := map[kind]health.Code{}
	for _, f := range findings {
		if f.SymptomOf != "" {
			explainedBy[kind{f.Client, f.Code}] = f.SymptomOf
		}
	}
	origin := func(f health.Finding) (root kind, depth int) {
		root = kind{f.Client, f.Code}
		// An attached Source's findings could explain each other in a circle.
		for code := f.SymptomOf; code != "" && depth < 8; code = explainedBy[root] {
			root.code = code
			depth++
		}
		return root, depth
	}
	worst := map[kind]health.Severity{}
	for _, f := range findings {
		root, _ := origin(f)
		worst[root] = max(worst[root], f.Severity)
	}
	slices.SortStableFunc(findings, func(a, b health.Finding) int {
		rootA, depthA := origin(a)
		rootB, depthB := origin(b)
		return cmp.Or(cmp.Compare(worst[rootB], worst[rootA]), cmp.Compare(rootA.client, rootB.client), cmp.Compare(rootA.code, rootB.code),
			cmp.Compare(depthA, depthB), cmp.Compare(b.Severity, a.Severity), KeyOf(a).compare(KeyOf(b)))
	})
}

// Clone returns a deep copy, which is never nil.
func Clone(findings []health.Finding) []health.Finding {
	clone := append([]health.Finding{}, findings...)
	for i := range clone {
		f := &clone[i]
		f.Partitions = slices.Clone(f.Partitions)
		if f.Broker != nil {
			f.Broker = new(*f.Broker)
		}
	}
	return clone
}

// Changes returns what happened between two lists of findings.
func Changes(before, after []health.Finding) (changes []health.Change) {
	was := make(map[Key]health.Finding, len(before))
	for _, f := range before {
		was[KeyOf(f)] = f
	}
	for _, f := range after {
		if old, known := was[KeyOf(f)]; !known {
			changes = append(changes, health.Change{Kind: health.Started, Finding: f})
		} else if old.Severity != f.Severity || old.Cause != f.Cause {
			changes = append(changes, health.Change{Kind: health.Updated, Finding: f})
		}
		delete(was, KeyOf(f))
	}
	for _, f := range before {
		if _, gone := was[KeyOf(f)]; gone {
			changes = append(changes, health.Change{Kind: health.Cleared, Finding: f})
		}
	}
	return changes
}

// Distinct drops each finding that has the key of one before it.
func Distinct(findings []health.Finding) []health.Finding {
	seen := make(map[Key]bool, len(findings))
	return slices.DeleteFunc(findings, func(f health.Finding) bool {
		repeated := seen[KeyOf(f)]
		seen[KeyOf(f)] = true
		return repeated
	})
}

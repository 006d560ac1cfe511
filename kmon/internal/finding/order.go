package finding

import (
	"cmp"
	"slices"

	"example.com/kmon/kmon/health"
)

// maxSymptomDepth ends the search for a root cause, since the findings of an attached
// Source could explain each other in a circle.
const maxSymptomDepth = 8

// A clientCode stands for all of one client's findings that have one code.
type clientCode struct {
	client string
	code   health.Code
}

// Sort puts each root cause just before its symptoms. These groups are ordered by
// the worst severity in each, and then by client and code.
func Sort(findings []health.Finding) {
	explainedBy := map[clientCode]health.Code{}
	for _, f := range findings {
		if f.SymptomOf != "" {
			explainedBy[clientCode{f.Client, f.Code}] = f.SymptomOf
		}
	}
	worst := map[clientCode]health.Severity{}
	for _, f := range findings {
		root, _ := rootCause(f, explainedBy)
		worst[root] = max(worst[root], f.Severity)
	}
	slices.SortStableFunc(findings, func(a, b health.Finding) int {
		rootA, depthA := rootCause(a, explainedBy)
		rootB, depthB := rootCause(b, explainedBy)
		return cmp.Or(
			cmp.Compare(worst[rootB], worst[rootA]),
			cmp.Compare(rootA.client, rootB.client),
			cmp.Compare(rootA.code, rootB.code),
			cmp.Compare(depthA, depthB),
			cmp.Compare(b.Severity, a.Severity),
			KeyOf(a).compare(KeyOf(b)),
		)
	})
}

// rootCause follows SymptomOf to its end, and counts the steps. A finding that is no
// symptom is its own root.
func rootCause(f health.Finding, explainedBy map[clientCode]health.Code) (root clientCode, depth int) {
	root = clientCode{f.Client, f.Code}
	for code := f.SymptomOf; code != "" && depth < maxSymptomDepth; code = explainedBy[root] {
		root.code = code
		depth++
	}
	return root, depth
}

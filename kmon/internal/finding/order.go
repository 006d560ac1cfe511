package finding

import (
	"cmp"
	"slices"

	"example.com/kmon/kmon/health"
)

// maxSymptomDepth ends the search for a root cause, since the findings of an attached
// Source could explain each other in a circle.
const maxSymptomDepth = 8

// A subjectCode stands for all of one client's or cluster's findings that have one code.
type subjectCode struct {
	client  string
	cluster string
	code    health.Code
}

func subjectCodeOf(f health.Finding) subjectCode {
	return subjectCode{client: f.Client, cluster: f.Cluster, code: f.Code}
}

// Sort puts each root cause just before its symptoms. These groups are ordered by
// the worst severity in each, and then by client, cluster and code.
func Sort(findings []health.Finding) {
	explainedBy := map[subjectCode]health.Code{}
	for _, f := range findings {
		if f.SymptomOf != "" {
			explainedBy[subjectCodeOf(f)] = f.SymptomOf
		}
	}
	worst := map[subjectCode]health.Severity{}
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
			cmp.Compare(rootA.cluster, rootB.cluster),
			cmp.Compare(rootA.code, rootB.code),
			cmp.Compare(depthA, depthB),
			cmp.Compare(b.Severity, a.Severity),
			KeyOf(a).compare(KeyOf(b)),
		)
	})
}

// rootCause follows SymptomOf to its end, and counts the steps. A finding that is no
// symptom is its own root.
func rootCause(f health.Finding, explainedBy map[subjectCode]health.Code) (root subjectCode, depth int) {
	root = subjectCodeOf(f)
	for code := f.SymptomOf; code != "" && depth < maxSymptomDepth; code = explainedBy[root] {
		root.code = code
		depth++
	}
	return root, depth
}

package cluster

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

const (
	// maxNamed is how many findings of one code name their topic or broker. One more
	// stands for all the rest.
	maxNamed = 20
	// maxPartitions is how many partitions a finding lists. Its message has the full count.
	maxPartitions = 100
)

type clusterFinding = finding.Definition[*evaluation]

// clusterFindings has the definitions in the findings_*.go files.
var clusterFindings = finding.NewCatalogue[*evaluation]().WithMerge(limitFindings)

// findings returns the findings of an evaluation. The engine is given the time of the
// metadata and not the clock's, so a wait runs from a condition's first sample to its
// last, and one bad sample followed by silence is never reported.
func (e *evaluation) findings(engine *finding.Engine[*evaluation]) []health.Finding {
	return engine.Evaluate(e.At, finding.Subject[*evaluation]{Input: e, At: e.At, Cluster: e.Cluster}).Findings
}

// limitFindings keeps the worst and then the oldest findings of one code, and replaces
// the rest with one that names no topic or broker.
func limitFindings(found []health.Finding) []health.Finding {
	for i := range found {
		f := &found[i]
		f.Partitions = f.Partitions[:min(len(f.Partitions), maxPartitions)]
	}
	slices.SortStableFunc(found, func(a, b health.Finding) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), a.Since.Compare(b.Since))
	})
	if len(found) <= maxNamed+1 {
		return found
	}

	// Two findings of one code without a place would have the same key, so if there is
	// one already, it is kept and the rest are dropped.
	hasNoPlace := func(f health.Finding) bool { return f.Topic == "" && f.Broker == nil }
	if i := slices.IndexFunc(found, hasNoPlace); i >= 0 {
		wholeCluster := found[i]
		named := slices.Delete(found, i, i+1)
		return append(named[:maxNamed], wholeCluster)
	}
	return append(found[:maxNamed], summarize(found[maxNamed:]))
}

// summarize returns one finding that stands for several. It is a symptom only if all of them are.
func summarize(rest []health.Finding) health.Finding {
	summary := rest[0]
	summary.Message = fmt.Sprintf("There are %d more findings like these. This is the first of them: %s", len(rest), summary.Message)
	summary.Topic = ""
	summary.Partitions = nil
	summary.Broker = nil
	if slices.ContainsFunc(rest, func(f health.Finding) bool { return f.SymptomOf == "" }) {
		summary.SymptomOf = ""
	}
	return summary
}

// count returns a number with a noun, which is in the plural unless the number is 1.
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

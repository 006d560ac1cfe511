package rules

import (
	"time"

	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
	"example.com/kmon/lag"
)

// A watcher is everything that a check may know about a lag.Watcher.
type watcher struct {
	// groups are sorted by name.
	groups []lag.Group
	// failure is the cause if some groups may be missing, and is otherwise empty.
	failure string
}

type groupFinding = finding.Definition[watcher]

var groupFindings = finding.NewCatalogue[watcher]()

// EachPossibleGroupFinding calls visit with every code and severity that a finding
// about a watched group can have, other than the codes that it shares with clients.
func EachPossibleGroupFinding(visit func(health.Code, health.Severity)) {
	for _, d := range groupFindings.Definitions() {
		if d.SharedCode {
			continue
		}
		for _, severity := range d.Severities {
			visit(d.Code, severity)
		}
	}
}

// A GroupEvaluator finds what is wrong with the groups of one Watcher. It is not safe
// for concurrent use.
type GroupEvaluator struct {
	engine *finding.Engine[watcher]
}

// NewGroupEvaluator returns a GroupEvaluator that has seen nothing.
func NewGroupEvaluator(thresholds finding.Thresholds) *GroupEvaluator {
	return &GroupEvaluator{engine: finding.NewEngine(groupFindings, thresholds)}
}

// Evaluate returns the findings about the groups, which must be sorted by name.
// failure is the Watcher's, and says why some groups may be missing.
func (e *GroupEvaluator) Evaluate(groups []lag.Group, failure string, now time.Time) []health.Finding {
	subject := finding.Subject[watcher]{Input: watcher{groups: groups, failure: failure}, At: now}
	return e.engine.Evaluate(now, subject).Findings
}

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
	// groupsWith has, for each status, the groups in which some partition has it. It spares
	// each check a walk over every partition.
	groupsWith map[lag.Status][]*lag.Group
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
	// groupsWith is refilled by each evaluation, and is kept only for its capacity.
	groupsWith map[lag.Status][]*lag.Group
}

// NewGroupEvaluator returns a GroupEvaluator that has seen nothing.
func NewGroupEvaluator(thresholds finding.Thresholds) *GroupEvaluator {
	return &GroupEvaluator{engine: finding.NewEngine(groupFindings, thresholds), groupsWith: map[lag.Status][]*lag.Group{}}
}

// Evaluate returns the findings about the groups, which must be sorted by name.
// failure is the Watcher's, and says why some groups may be missing.
func (e *GroupEvaluator) Evaluate(groups []lag.Group, failure string, now time.Time) []health.Finding {
	e.indexByStatus(groups)
	input := watcher{groups: groups, groupsWith: e.groupsWith, failure: failure}
	return e.engine.Evaluate(now, finding.Subject[watcher]{Input: input, At: now}).Findings
}

func (e *GroupEvaluator) indexByStatus(groups []lag.Group) {
	for status, listed := range e.groupsWith {
		clear(listed)
		e.groupsWith[status] = listed[:0]
	}
	for i := range groups {
		group := &groups[i]
		for j := range group.Partitions {
			status := group.Partitions[j].Status
			if j > 0 && status == group.Partitions[j-1].Status {
				continue // most neighbours have the same status, and this is cheaper than the map
			}
			listed := e.groupsWith[status]
			if len(listed) == 0 || listed[len(listed)-1] != group {
				e.groupsWith[status] = append(listed, group)
			}
		}
	}
}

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
	// groupsWith has, for each status but OK, the groups in which some partition has it. It spares
	// each check a walk over every partition.
	groupsWith map[lag.Status][]*lag.Group
	// groupsWithEvents are those in which some partition has skipped offsets or a jump.
	groupsWithEvents []*lag.Group
	// skewed are the groups whose partitions could be split more evenly.
	skewed []skewedGroup
	// overdue has a condition for each group and topic that is past its limit of time lag.
	overdue []finding.Condition
	// failure is the cause if some groups may be missing, and is otherwise empty.
	failure string
}

type groupFinding = finding.Definition[watcher]

var groupFindings = finding.NewCatalogue[watcher]()

// EachPossibleGroupFinding calls visit with every code and severity that a finding
// about a watched group can have.
func EachPossibleGroupFinding(visit func(health.Code, health.Severity)) {
	for _, d := range groupFindings.Definitions() {
		for _, severity := range d.Severities {
			visit(d.Code, severity)
		}
	}
}

// A GroupEvaluator finds what is wrong with the groups of one Watcher. It is not safe
// for concurrent use.
type GroupEvaluator struct {
	engine *finding.Engine[watcher]
	// input is made anew only when the groups change, since that walks every partition.
	input watcher
	skews skewCache
}

// NewGroupEvaluator returns a GroupEvaluator that has seen nothing.
func NewGroupEvaluator(thresholds finding.Thresholds) *GroupEvaluator {
	return &GroupEvaluator{engine: finding.NewEngine(groupFindings, thresholds)}
}

// Evaluate returns the findings about the groups, which must be sorted by name and must
// never be modified. failure is the Watcher's, and says why some groups may be missing.
func (e *GroupEvaluator) Evaluate(groups []lag.Group, failure string, now time.Time) []health.Finding {
	if !isSameSlice(groups, e.input.groups) {
		e.input = indexGroups(groups)
		e.input.overdue = findOverdueInGroups(groups)
		e.input.skewed = e.skews.findSkewed(groups, now)
	}
	e.input.failure = failure
	return e.engine.Evaluate(now, finding.Subject[watcher]{Input: e.input, At: now}).Findings
}

func isSameSlice(a, b []lag.Group) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0])
}

func indexGroups(groups []lag.Group) watcher {
	w := watcher{groups: groups, groupsWith: map[lag.Status][]*lag.Group{}}
	for i := range groups {
		group := &groups[i]
		for j := range group.Partitions {
			p := &group.Partitions[j]
			if p.Skipped > 0 || len(p.Jumps) > 0 {
				w.groupsWithEvents = appendOnce(w.groupsWithEvents, group)
			}
			if p.Status != lag.OK {
				w.groupsWith[p.Status] = appendOnce(w.groupsWith[p.Status], group)
			}
		}
	}
	return w
}

// appendOnce appends a group unless it is the last already.
func appendOnce(groups []*lag.Group, group *lag.Group) []*lag.Group {
	if len(groups) > 0 && groups[len(groups)-1] == group {
		return groups
	}
	return append(groups, group)
}

package rules

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/kmon/internal/side"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
	"example.com/kmon/lag"
)

const (
	// behindAfter is longer than a record waits in a member that keeps up and commits regularly.
	behindAfter = 2 * time.Minute
	// idleWithin is how old the records of a member with time to spare may be.
	idleWithin = time.Minute
)

var _ = groupFindings.Add(groupFinding{
	Code:       health.AssignmentSkewed,
	SharedCode: true,
	Rank:       90,
	Severities: []health.Severity{health.Warning, health.Info},
	Wait:       finding.GracePeriod,
	Check:      checkGroupSkewed,
	Advice:     adviceToUseFair,
})

const serverSideSkewAdvice = "The broker assigns this group's partitions, and its uniform assignor evens out only the members' totals. " +
	"Its range assignor splits each topic, and assign.Fair() does both under the classic protocol."

func checkGroupSkewed(w watcher) []finding.Condition {
	var conditions []finding.Condition
	for _, group := range w.skewed {
		condition := finding.Condition{Group: group.Name, Severity: health.Info}
		if group.skew.Uneven {
			condition.Cause = "uneven_totals"
			condition.Message = fmt.Sprintf("The members' totals differ by %d partitions, and could be more even.", *group.Skew)
		} else {
			condition.Cause = "uneven_topic"
			condition.Message = describeUnevenTopics(group.skew.UnevenTopics)
		}
		if busy := group.overloaded; busy != nil {
			condition.Severity = health.Warning
			condition.Message += fmt.Sprintf(" The member %q is behind in topic %q, while %q has time to spare.", busy.behind, busy.topic, busy.idle)
		}
		if group.Kind == side.Consumer {
			condition.Advice = serverSideSkewAdvice
		}
		conditions = append(conditions, condition)
	}
	return conditions
}

// An overload is a member that is behind, and another that could take some of its work.
type overload struct {
	behind, idle string // member IDs
	topic        string
}

// A memberLoad sums up the partitions of one member.
type memberLoad struct {
	partitions  int
	lateByTopic map[string]int // how many partitions have records older than behindAfter
	working     bool           // whether the commit moves in one of those
	busy        bool           // whether some partition is not known to keep up
}

// findOverload returns nil unless moving a partition would help. It would not for a member
// that is stuck, or whose backlog is all in one partition.
func findOverload(group *lag.Group) *overload {
	loads := loadsOf(group)
	for _, behind := range group.Members {
		load := loads[behind.ID]
		if !load.working || sumOf(load.lateByTopic) < 2 {
			continue
		}
		for _, topic := range slices.Sorted(maps.Keys(load.lateByTopic)) {
			for _, idle := range group.Members {
				subscribes := slices.Contains(idle.Topics, topic) || len(idle.Partitions[topic]) > 0
				hasLess := len(idle.Partitions[topic])+1 < len(behind.Partitions[topic]) || loads[idle.ID].partitions+1 < load.partitions
				if !loads[idle.ID].busy && subscribes && hasLess {
					return &overload{behind: behind.ID, idle: idle.ID, topic: topic}
				}
			}
		}
	}
	return nil
}

func loadsOf(group *lag.Group) map[string]memberLoad {
	loads := map[string]memberLoad{}
	for i := range group.Partitions {
		p := &group.Partitions[i]
		load := loads[p.Owner]
		load.partitions++
		if p.TimeLag == nil || timeLag(p) > idleWithin {
			load.busy = true
		}
		if timeLag(p) >= behindAfter && p.Status != lag.Stalled {
			if load.lateByTopic == nil {
				load.lateByTopic = map[string]int{}
			}
			load.lateByTopic[p.Topic]++
			if p.ConsumeRate != nil && *p.ConsumeRate > 0 {
				load.working = true
			}
		}
		loads[p.Owner] = load
	}
	return loads
}

func sumOf(counts map[string]int) (sum int) {
	for _, count := range counts {
		sum += count
	}
	return sum
}

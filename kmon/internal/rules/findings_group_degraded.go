package rules

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/internal/causes"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
	"example.com/kmon/lag"
)

var _ = groupFindings.Add(groupFinding{
	Code:       health.MonitorDegraded,
	SharedCode: true,
	Severities: []health.Severity{health.Info},
	Wait:       finding.GracePeriod,
	Check:      checkWatcherDegraded,
	Advice:     "The group is not affected, but faults in what the watcher cannot see go unreported. Check its connection and its ACLs.",
})

func checkWatcherDegraded(w watcher) []finding.Condition {
	if w.failure != "" {
		return one(finding.Condition{
			Cause:   w.failure,
			Message: fmt.Sprintf("The watcher cannot see all groups. The cause is %s.", w.failure),
		})
	}
	var conditions []finding.Condition
	for i := range w.groups {
		group := &w.groups[i]
		switch {
		case group.MembersCause != "":
			conditions = append(conditions, membersUnknown(group))
		case group.State == "":
			conditions = append(conditions, finding.Condition{
				Group:   group.Name,
				Cause:   group.Cause,
				Message: fmt.Sprintf("The watcher cannot describe the group. The cause is %s.", group.Cause),
			})
		}
	}
	undescribed := func(g *lag.Group) bool { return g.State == "" && g.MembersCause == "" }
	described := slices.DeleteFunc(slices.Clone(w.groupsWith[lag.Unknown]), undescribed)
	return append(conditions, byGroupAndTopic(described, cannotBeJudged, describeUnknown)...)
}

func membersUnknown(group *lag.Group) finding.Condition {
	message := fmt.Sprintf("The watcher sees the group's commits, but not its members. The cause is %s.", group.MembersCause)
	if group.MembersCause == kerr.TopicAuthorizationFailed.Message {
		message += " The group reads a topic that the watcher may not describe, and Kafka does not say which."
	}
	return finding.Condition{Group: group.Name, Cause: group.MembersCause, Message: message}
}

// cannotBeJudged leaves out the unknown partitions that time settles, or that another finding is about.
func cannotBeJudged(p *lag.Partition) bool {
	explained := p.Cause == causes.TooEarly || p.Cause == causes.CommitPastEnd || p.Cause == causes.NotSubscribed
	return p.Status == lag.Unknown && !explained
}

func describeUnknown(condition *finding.Condition, unknown []*lag.Partition) {
	condition.Cause = unknown[0].Cause
	condition.Message = fmt.Sprintf("The watcher cannot tell how the group is doing%s. The cause is %s.", describePlace(condition), condition.Cause)
}

package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/causes"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
	"example.com/kmon/lag"
)

var _ = clientFindings.Add(clientFinding{
	Code:       health.MonitorDegraded,
	Rank:       250,
	Severities: []health.Severity{health.Info},
	Wait:       finding.GracePeriod,
	Check:      checkMonitorDegraded,
	Advice:     "The client is not affected, but there are no metrics or findings for what kmon cannot see.",
})

// checkMonitorDegraded returns at most one condition: a tracker over its limit, or else the oldest
// gap in what kmon sees of the client's requests, or else a failure of the side client.
func checkMonitorDegraded(c *client) []finding.Condition {
	var requestGaps []hooks.Gap
	var unreadableOptions []string
	var unreadableSince time.Time
	for _, gap := range c.Gaps {
		if gap.Option == "" {
			requestGaps = append(requestGaps, gap)
		} else {
			unreadableOptions = append(unreadableOptions, gap.Option)
			unreadableSince = gap.Since
		}
	}
	conditions := sideClientFailure(c)
	if len(requestGaps) > 0 {
		conditions = oldestGap(requestGaps)
	}
	if overLimit := jobsOverLimit(c); overLimit != nil {
		conditions = overLimit
	}
	if len(unreadableOptions) == 0 {
		return conditions
	}

	// An unreadable option lasts for the client's life. It is only added to the message
	// of any other condition, which it would otherwise hide.
	message := fmt.Sprintf("kmon cannot read %s from this version of franz-go, and leaves out what depends on it.", strings.Join(unreadableOptions, ", "))
	if len(conditions) == 0 {
		return since(unreadableSince, causes.UnreadableOptions, message)
	}
	other := conditions[0]
	other.Message += " " + message
	return one(other)
}

func oldestGap(gaps []hooks.Gap) []finding.Condition {
	gap := slices.MinFunc(gaps, func(a, b hooks.Gap) int { return a.Since.Compare(b.Since) })
	if gap.Cause == causes.TooManyTopics || gap.Cause == causes.TooManyPartitions {
		return since(gap.Since, gap.Cause,
			fmt.Sprintf("The client is past one of kmon's limits, so kmon follows only some of its partitions. The cause is %s.", gap.Cause))
	}
	return since(gap.Since, gap.Cause,
		fmt.Sprintf("kmon cannot follow %s requests and their responses. The cause is %s.", cmp.Or(gap.Request, "the client's"), gap.Cause))
}

var sideClientFailure = fromLag(checkSideClient)

func checkSideClient(consumer *lag.Consumer, _ finding.Thresholds) []finding.Condition {
	if consumer.SideClientFailingSince.IsZero() {
		return nil
	}
	return since(consumer.SideClientFailingSince, consumer.SideClientFailure,
		fmt.Sprintf("kmon cannot learn the lag of partitions that are not being fetched. The cause is %s.", consumer.SideClientFailure))
}

package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/internal/timing"
	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

// billing returns one group, with one partition.
func billing(status lag.Status, cause string) []lag.Group {
	return []lag.Group{{Name: "billing", State: "Stable", Partitions: []lag.Partition{{Topic: "orders", Status: status, Cause: cause, Since: now}}}}
}

func TestFindingsAboutGroups(t *testing.T) {
	undescribed := []lag.Group{{Name: "billing", Cause: "GROUP_AUTHORIZATION_FAILED"}}
	blocked := billing(lag.Stalled, "blocked_by_transaction")
	for name, c := range map[string]struct {
		code    health.Code
		groups  []lag.Group
		failure string
		heldFor time.Duration
		want    string
	}{
		"healthy":                {code: health.GroupStalled, groups: billing(lag.OK, "")},
		"stopped":                {code: health.GroupStopped, groups: billing(lag.Stopped, ""), want: "critical no_members"},
		"stopped, with a cause":  {code: health.GroupStopped, groups: billing(lag.Stopped, "unassigned"), want: "critical unassigned"},
		"stalled":                {code: health.GroupStalled, groups: billing(lag.Stalled, ""), want: "critical not_committing"},
		"falling behind":         {code: health.GroupFallingBehind, groups: billing(lag.FallingBehind, ""), want: "warning too_slow"},
		"rewound":                {code: health.GroupRewound, groups: billing(lag.Rewound, ""), want: "warning commit_went_back"},
		"an old commit":          {code: health.GroupStopped, groups: billing(lag.Stopped, "not_subscribed"), want: "info not_subscribed"},
		"a dropped topic":        {code: health.GroupStopped, groups: billing(lag.Stopped, "topic_dropped"), want: "warning topic_dropped"},
		"blocked":                {code: health.BlockedByTransaction, groups: blocked, want: "warning blocked_by_transaction"},
		"blocked is not stalled": {code: health.GroupStalled, groups: blocked},
		"a topic is unknown":     {code: health.MonitorDegraded, groups: billing(lag.Unknown, "empty_fetch"), heldFor: grace, want: "info empty_fetch"},
		"it is too early":        {code: health.MonitorDegraded, groups: billing(lag.Unknown, "too_early"), heldFor: grace},
		"briefly not described":  {code: health.MonitorDegraded, groups: undescribed, heldFor: grace - time.Second},
		"not described":          {code: health.MonitorDegraded, groups: undescribed, heldFor: grace, want: "info GROUP_AUTHORIZATION_FAILED"},
		"the watcher fails":      {code: health.MonitorDegraded, groups: undescribed, failure: "dial_failed", heldFor: grace, want: "info dial_failed"},
	} {
		t.Run(name, func(t *testing.T) {
			evaluator := NewGroupEvaluator(defaults)
			evaluator.Evaluate(c.groups, c.failure, ago(c.heldFor))
			assertFinding(t, groupFindings.Summaries(), c.code, evaluator.Evaluate(c.groups, c.failure, now), c.want, "")
		})
	}
}

func TestAGroupsFindingStaysWhileItsPartitionsAreUnknown(t *testing.T) {
	evaluator := NewGroupEvaluator(defaults)
	stalled := evaluator.Evaluate(billing(lag.Stalled, ""), "", now)
	require.Len(t, stalled, 1)
	assert.Equal(t, stalled, evaluator.Evaluate(billing(lag.Unknown, "no_response"), "", now.Add(timing.FailureTTL-time.Second)))
	assert.Empty(t, evaluator.Evaluate(billing(lag.Unknown, "no_response"), "", now.Add(timing.FailureTTL)))
}

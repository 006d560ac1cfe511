package rules

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/causes"
	"example.com/kmon/kmon/health"
)

// heldUpByCommits are the findings that follow when a member waits for a commit: its revoke
// or its poll loop does not return, so it misses a rebalance and is evicted, again and again.
//
// They cannot list commit_failing in their definitions, since some of them also explain it.
var heldUpByCommits = []health.Code{
	health.RebalanceBlocked, health.HeartbeatFailing, health.RebalanceSlow, health.PollStalled, health.LagGrowing,
}

// coordinatorFaults are the causes of a failed request to the coordinator that no member can bring about.
var coordinatorFaults = []string{
	kerr.CoordinatorNotAvailable.Message, kerr.CoordinatorLoadInProgress.Message, kerr.NotCoordinator.Message,
	kerr.RequestTimedOut.Message, causes.NoResponse, causes.ConnectionClosed, causes.DialFailed,
}

// hasCoordinatorOutage reports whether Kafka keeps failing the member's joins, heartbeats or commits.
func hasCoordinatorOutage(member *hooks.Member) bool {
	if member == nil {
		return false
	}
	failures := []*hooks.Failure{member.JoinFailure, member.HeartbeatFailure, member.CommitFailure}
	return slices.ContainsFunc(failures, func(f *hooks.Failure) bool { return f != nil && slices.Contains(coordinatorFaults, f.Cause) })
}

// explainByCommitOutages marks what has followed from commits that Kafka does not take. A
// finding that began over a grace period before them is a fault of its own. It works in place.
func explainByCommitOutages(findings []health.Finding, grace time.Duration) {
	for _, commits := range findings {
		if !isCommitOutage(&commits) {
			continue
		}
		for i := range findings {
			f := &findings[i]
			mayFollow := f.Client == commits.Client && f.SymptomOf == "" && slices.Contains(heldUpByCommits, f.Code)
			if mayFollow && f.Since.After(commits.Since.Add(-grace)) {
				f.SymptomOf = health.CommitFailing
			}
		}
	}
}

// isCommitOutage leaves out commits that are explained by what they could explain in turn.
func isCommitOutage(f *health.Finding) bool {
	isRoot := f.SymptomOf == "" || f.SymptomOf == health.BrokerUnreachable
	return f.Code == health.CommitFailing && isRoot && slices.Contains(coordinatorFaults, f.Cause)
}

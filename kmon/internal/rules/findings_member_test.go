package rules

import (
	"testing"
	"time"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/bridge/detail"
	"example.com/kmon/kmon/health"
)

func TestMemberStopped(t *testing.T) {
	runClientCases(t, health.MemberStopped, map[string]clientCase{
		"no group":                    {},
		"briefly silent":              {member: &hooks.Member{SilentSince: ago(grace - time.Second)}},
		"silent for the grace period": {member: &hooks.Member{SilentSince: ago(grace)}, want: "critical not_sent"},
	})
}

func TestHeartbeatFailing(t *testing.T) {
	runClientCases(t, health.HeartbeatFailing, map[string]clientCase{
		"not even sent": {member: &hooks.Member{HeartbeatFailure: new(failure("not_sent"))}},
		"a short session is nearly over": {
			member: &hooks.Member{HeartbeatFailure: &hooks.Failure{Cause: "no_response", Since: ago(4 * time.Second)}},
			want:   "critical no_response",
		},
	})
}

func TestJoinFailing(t *testing.T) {
	runClientCases(t, health.JoinFailing, map[string]clientCase{
		"joined":               {member: &hooks.Member{}},
		"refused":              {member: &hooks.Member{JoinFailure: new(failure("INVALID_SESSION_TIMEOUT"))}, want: "critical INVALID_SESSION_TIMEOUT"},
		"no topic matches yet": {member: &hooks.Member{JoinFailure: new(failure("no_matching_topic"))}, want: "info no_matching_topic"},
	})
}

func TestCommitFailing(t *testing.T) {
	runClientCases(t, health.CommitFailing, map[string]clientCase{
		"commits succeed": {member: &hooks.Member{}},
		"commits fail":    {member: &hooks.Member{CommitFailure: new(failure("no_response"))}, want: "critical no_response"},
	})
}

func TestRevokeUncommitted(t *testing.T) {
	revoked := func(cause string) *hooks.Member {
		return &hooks.Member{Uncommitted: []hooks.Failure{{Cause: cause, Since: now}}}
	}
	runClientCases(t, health.RevokeUncommitted, map[string]clientCase{
		"with marks":    {member: revoked("marked_records"), want: "warning marked_records"},
		"without marks": {member: revoked("polled_records"), want: "info polled_records"},
	})
}

func TestOnlyAStaticMemberIsToldOfItsInstanceID(t *testing.T) {
	failing := new(failure("no_response"))
	runClientCases(t, health.HeartbeatFailing, map[string]clientCase{
		"static":  {member: &hooks.Member{HeartbeatFailure: failing}, details: detail.Client{Static: true}, want: "critical no_response", advice: "instance ID"},
		"dynamic": {member: &hooks.Member{HeartbeatFailure: failing}, want: "critical no_response", notAdvice: "instance ID"},
	})
}

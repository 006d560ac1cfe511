package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/kmon/kmon/health"
)

func TestWhatACommitOutageExplains(t *testing.T) {
	began := time.Unix(1_000_000, 0)
	for name, c := range map[string]struct {
		change func(commits, other *health.Finding)
		want   health.Code
	}{
		"a rebalance that is blocked later": {func(_, _ *health.Finding) {}, health.CommitFailing},
		"with the coordinator unreachable":  {func(c, _ *health.Finding) { c.SymptomOf = health.BrokerUnreachable }, health.CommitFailing},
		"not one that was blocked before":   {func(_, o *health.Finding) { o.Since = began.Add(-time.Minute) }, ""},
		"not that of another client":        {func(_, o *health.Finding) { o.Client = "other" }, ""},
		"not a stuck record":                {func(_, o *health.Finding) { o.Code = health.RecordStuck }, ""},
		"not after an eviction":             {func(c, _ *health.Finding) { c.Cause = "UNKNOWN_MEMBER_ID" }, ""},
		"not in a circle":                   {func(c, _ *health.Finding) { c.SymptomOf = health.HeartbeatFailing }, ""},
		"not what has a cause":              {func(_, o *health.Finding) { o.SymptomOf = health.PromiseBlocked }, health.PromiseBlocked},
	} {
		t.Run(name, func(t *testing.T) {
			findings := []health.Finding{
				{Code: health.CommitFailing, Cause: "COORDINATOR_NOT_AVAILABLE", Since: began},
				{Code: health.RebalanceBlocked, Since: began.Add(time.Minute)},
			}
			c.change(&findings[0], &findings[1])
			explainByCommitOutages(findings, 30*time.Second)
			assert.Equal(t, c.want, findings[1].SymptomOf)
		})
	}
}

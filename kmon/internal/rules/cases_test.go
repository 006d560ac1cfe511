package rules

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/assign"
	"example.com/kmon/hooks"
	"example.com/kmon/internal/bridge/detail"
	"example.com/kmon/internal/timing"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
	"example.com/kmon/lag"
)

const (
	grace = timing.DefaultGrace
	stuck = timing.DefaultStuck
)

var (
	defaults = finding.Thresholds{Grace: grace, Stuck: stuck}
	// now is the time of every case.
	now = time.Unix(1e9, 0)
)

func ago(d time.Duration) time.Time { return now.Add(-d) }

// failure returns one that has lasted for the grace period, as all in hooks.Facts have.
func failure(cause string) hooks.Failure { return hooks.Failure{Cause: cause, Since: ago(grace)} }

// A clientCase is the facts about one client, and what one definition must make of them.
// The client is a consumer or a member if the case sets consumer, lag or member.
type clientCase struct {
	gaps     []hooks.Gap
	brokers  hooks.Brokers
	sender   hooks.Sender
	consumer *hooks.Consumer
	member   *hooks.Member
	jobs     *hooks.Jobs
	details  detail.Client
	lag      *lag.Consumer
	skew     assign.Skew
	// unequalSubscriptions is that of the member's Assignment, as skew is.
	unequalSubscriptions bool

	// heldFor is how long the facts have been the same. It matters only for a condition
	// that does not give its own start.
	heldFor time.Duration

	// want is the finding's severity and cause, such as "warning buffer_full". It is empty
	// if there must be no finding.
	want string
	// message, if set, must be the finding's.
	message string
	// advice, if set, must be part of the finding's, and notAdvice must not.
	advice, notAdvice string
}

// runClientCases runs the engine on each case, and compares the findings of one code.
func runClientCases(t *testing.T, code health.Code, cases map[string]clientCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			engine := finding.NewEngine(clientFindings, defaults)
			engine.Evaluate(ago(c.heldFor), c.subject(ago(c.heldFor)))
			findings := engine.Evaluate(now, c.subject(now)).Findings
			c.assertAdvice(t, code, findings)
			assertFinding(t, clientFindings.Summaries(), code, findings, c.want, c.message)
		})
	}
}

func (c clientCase) assertAdvice(t *testing.T, code health.Code, findings []health.Finding) {
	for _, f := range findings {
		if f.Code != code {
			continue
		}
		assert.Contains(t, f.Advice, c.advice)
		if c.notAdvice != "" {
			assert.NotContains(t, f.Advice, c.notAdvice)
		}
	}
}

func (c clientCase) subject(at time.Time) finding.Subject[*client] {
	input := &client{
		Facts:      &hooks.Facts{At: at, Gaps: c.gaps, Brokers: c.brokers, Sender: c.sender, Consumer: c.consumer, Member: c.member, Jobs: c.jobs},
		Thresholds: defaults,
		balance:    balance{skew: c.skew, unequalSubscriptions: c.unequalSubscriptions},
	}
	*input.details() = c.details
	if c.lag != nil {
		input.lag = ReadLag(c.lag, defaults)
		if input.Consumer == nil {
			input.Consumer = &hooks.Consumer{}
		}
	}
	return finding.Subject[*client]{Input: input, At: at}
}

func assertFinding(t *testing.T, definitions []finding.Summary, code health.Code, findings []health.Finding, want, message string) {
	t.Helper()
	i := slices.IndexFunc(definitions, func(d finding.Summary) bool { return d.Code == code })
	require.GreaterOrEqual(t, i, 0, "%s has no definition in this catalogue", code)

	findings = slices.DeleteFunc(findings, func(f health.Finding) bool { return f.Code != code })
	if want == "" {
		assert.Empty(t, findings)
		return
	}
	require.Len(t, findings, 1, "has the condition lasted for the definition's Wait? Give it an earlier start, or set heldFor")
	f := findings[0]
	assert.Equal(t, want, f.Severity.String()+" "+f.Cause)
	assert.Contains(t, definitions[i].Severities, f.Severity, "with several Severities, the check must give each condition one of them")
	assert.Regexp(t, `\.$`, f.Message, "a message is whole sentences")
	if message != "" {
		assert.Equal(t, message, f.Message)
	}
}

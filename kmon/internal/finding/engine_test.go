package finding_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

// input gives each check its conditions directly.
type input map[health.Code][]finding.Condition

type definition = finding.Definition[input]

// define returns a valid definition of a warning with no wait, as changed by edit.
func define(code health.Code, edit func(*definition)) definition {
	d := definition{
		Code:       code,
		Severities: []health.Severity{health.Warning},
		Wait:       finding.Immediately,
		Check:      func(in input) []finding.Condition { return in[code] },
		Advice:     "Fix it.",
	}
	if edit != nil {
		edit(&d)
	}
	return d
}

func catalogueOf(definitions ...definition) *finding.Catalogue[input] {
	c := new(finding.Catalogue[input])
	for _, d := range definitions {
		c.Add(d)
	}
	return c
}

func newEngine(definitions ...definition) *finding.Engine[input] {
	return finding.NewEngine(catalogueOf(definitions...), finding.Thresholds{Grace: 30 * time.Second, Stuck: 5 * time.Minute})
}

func second(n int) time.Time { return time.Unix(1e9+int64(n), 0) }

func evaluate(e *finding.Engine[input], at int, in input) finding.Result[input] {
	return e.Evaluate(second(at), finding.Subject[input]{Input: in, At: second(at)})
}

func TestWaiting(t *testing.T) {
	type step struct {
		at        int
		condition *finding.Condition // nil if it does not hold
		resumedAt time.Time
		wantSince time.Time // zero if it must not be reported
	}
	holds := &finding.Condition{}
	for name, c := range map[string]struct {
		wait  finding.Wait
		steps []step
	}{
		"the grace period runs from the first evaluation": {finding.GracePeriod, []step{
			{at: 5, condition: holds},
			{at: 34, condition: holds},
			{at: 35, condition: holds, wantSince: second(5)},
			{at: 36},
		}},
		"an interruption restarts the wait": {finding.GracePeriod, []step{
			{at: 0, condition: holds},
			{at: 10},
			{at: 20, condition: holds},
			{at: 49, condition: holds},
			{at: 50, condition: holds, wantSince: second(20)},
		}},
		"a condition can give its own start": {finding.StuckThreshold, []step{
			{at: 299, condition: &finding.Condition{Since: second(0)}},
			{at: 300, condition: &finding.Condition{Since: second(0)}, wantSince: second(0)},
		}},
		"a new variant restarts the wait": {finding.GracePeriod, []step{
			{at: 0, condition: &finding.Condition{Variant: 1}},
			{at: 30, condition: &finding.Condition{Variant: 2}},
			{at: 60, condition: &finding.Condition{Variant: 2}, wantSince: second(30)},
		}},
		"a new cause or new partitions do not": {finding.GracePeriod, []step{
			{at: 0, condition: &finding.Condition{Cause: "a", Partitions: []int32{1}}},
			{at: 30, condition: &finding.Condition{Cause: "b", Partitions: []int32{2}}, wantSince: second(0)},
		}},
		"each broker has a wait of its own": {finding.GracePeriod, []step{
			{at: 0, condition: holds},
			{at: 30, condition: &finding.Condition{Broker: new(int32(0))}},
		}},
		"one sample followed by silence is not enough": {finding.GracePeriod, []step{
			{at: 1, condition: &finding.Condition{ObservedAt: second(0)}},
			{at: 100, condition: &finding.Condition{ObservedAt: second(0)}},
			{at: 101, condition: &finding.Condition{ObservedAt: second(30)}, wantSince: second(0)},
		}},
		"nothing is added to a wait that the input has made": {finding.AlreadyWaited, []step{
			{at: 0, condition: &finding.Condition{Since: second(1)}, wantSince: second(1)},
		}},
		"nothing new is reported just after a suspension": {finding.Immediately, []step{
			{at: 100, condition: holds, resumedAt: second(100)},
			{at: 129, condition: holds, resumedAt: second(100)},
			{at: 130, condition: holds, resumedAt: second(100), wantSince: second(100)},
		}},
		"what was reported before a suspension stays": {finding.Immediately, []step{
			{at: 0, condition: holds, wantSince: second(0)},
			{at: 100, condition: holds, resumedAt: second(100), wantSince: second(0)},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			engine := newEngine(define("a", func(d *definition) { d.Wait = c.wait }))
			for _, s := range c.steps {
				subject := finding.Subject[input]{At: second(s.at), ResumedAt: s.resumedAt}
				if s.condition != nil {
					subject.Input = input{"a": {*s.condition}}
				}
				var since time.Time
				for _, f := range engine.Evaluate(subject.At, subject).Findings {
					since = f.Since
				}
				assert.Equal(t, s.wantSince, since, "at %d s", s.at)
			}
		})
	}
}

func TestAFindingCombinesItsDefinitionConditionAndSubject(t *testing.T) {
	engine := newEngine(
		define("a", func(d *definition) {
			d.Local = true
			d.Scope.Group = func(input) string { return "billing" }
		}),
		define("b", func(d *definition) { d.Severities = []health.Severity{health.Warning, health.Critical} }),
		define("c", func(d *definition) { d.Scope.Includes = func(input) bool { return false } }),
	)
	broker := new(int32(2))
	result := engine.Evaluate(second(0), finding.Subject[input]{Client: "x", At: second(0), Input: input{
		"a": {{Cause: "why", Message: "What.", Topic: "orders", Partitions: []int32{3}, Broker: broker}},
		"b": {{Severity: health.Critical, Group: "audit", Advice: "Do this."}},
		"c": {{}},
	}})
	assert.Equal(t, []health.Finding{{
		Code: "a", Severity: health.Warning, Cause: "why", Local: true, Client: "x", Group: "billing",
		Topic: "orders", Partitions: []int32{3}, Broker: broker, Since: second(0), Message: "What.", Advice: "Fix it.",
	}, {
		Code: "b", Severity: health.Critical, Client: "x", Group: "audit", Since: second(0), Advice: "Do this.",
	}}, result.Findings)
}

func TestSymptoms(t *testing.T) {
	type condition = finding.Condition
	one, two := new(int32(1)), new(int32(2))
	const warning = health.Warning
	for name, c := range map[string]struct {
		causeCode health.Code
		cause     condition
		symptom   condition
		want      health.Code
	}{
		"the same broker":            {"remote", condition{Severity: warning, Broker: one}, condition{Cause: "x", Broker: one}, "remote"},
		"another broker":             {"remote", condition{Severity: warning, Broker: one}, condition{Cause: "x", Broker: two}, ""},
		"another topic":              {"remote", condition{Severity: warning, Topic: "a"}, condition{Cause: "x", Topic: "b"}, ""},
		"a cause with no place":      {"remote", condition{Severity: warning}, condition{Cause: "x", Topic: "b", Broker: two}, "remote"},
		"a cause that is only info":  {"remote", condition{}, condition{Cause: "x"}, ""},
		"a Kafka error of its own":   {"remote", condition{Severity: warning, Cause: "x"}, condition{Cause: "ERROR"}, ""},
		"the same Kafka error":       {"remote", condition{Severity: warning, Cause: "ERROR"}, condition{Cause: "ERROR"}, "remote"},
		"a local cause of any error": {"local", condition{Cause: "x"}, condition{Cause: "ERROR"}, "local"},
		"a cause that still waits":   {"slow", condition{}, condition{Cause: "x"}, ""},
		"a code that is not listed":  {"other", condition{}, condition{Cause: "x"}, ""},
		"traced by the check":        {"remote", condition{Severity: warning, Broker: one}, condition{Broker: two, Link: finding.LinkedIf(true)}, "remote"},
		"traced, but not reported":   {"slow", condition{}, condition{Link: finding.LinkedIf(true)}, ""},
		"ruled out by the check":     {"remote", condition{Severity: warning}, condition{Cause: "x", Link: finding.LinkedIf(false)}, ""},
	} {
		engine := newEngine(
			define("effect", func(d *definition) { d.SymptomOf = []health.Code{"remote", "local", "slow"} }),
			define("remote", func(d *definition) { d.Severities = []health.Severity{health.Warning, health.Info} }),
			define("local", func(d *definition) { d.Local = true }),
			define("slow", func(d *definition) { d.Wait = finding.GracePeriod }),
			define("other", nil),
		)
		symptomOf := map[health.Code]health.Code{}
		for _, f := range evaluate(engine, 0, input{c.causeCode: {c.cause}, "effect": {c.symptom}}).Findings {
			symptomOf[f.Code] = f.SymptomOf
		}
		require.Contains(t, symptomOf, health.Code("effect"), name)
		assert.Equal(t, c.want, symptomOf["effect"], name)
	}
}

func TestOneSubjectsFindingDoesNotExplainAnothers(t *testing.T) {
	engine := newEngine(define("cause", nil), define("effect", func(d *definition) { d.SymptomOf = []health.Code{"cause"} }))
	findings := engine.Evaluate(second(0),
		finding.Subject[input]{Client: "a", Input: input{"cause": {{}}}},
		finding.Subject[input]{Client: "b", Input: input{"effect": {{}}}},
	).Findings
	require.Len(t, findings, 2)
	assert.Empty(t, findings[1].SymptomOf)
}

func TestAFindingStaysWhileItsInputIsUnknown(t *testing.T) {
	holds, unknown, refuted := input{"a": {{}}}, input(nil), input{}
	type step struct {
		at       int
		in       input
		reported bool
	}
	for name, steps := range map[string][]step{
		"for 40 s after it was last confirmed": {{0, holds, true}, {10, holds, true}, {49, unknown, true}, {50, unknown, false}},
		"but not once it was refuted":          {{0, holds, true}, {1, refuted, false}, {2, unknown, false}},
	} {
		engine := newEngine(define("a", func(d *definition) {
			d.Unknown = func(in input, _ health.Finding) bool { return in == nil }
		}))
		for _, s := range steps {
			assert.Equal(t, s.reported, len(evaluate(engine, s.at, s.in).Findings) == 1, "%s, at %d s", name, s.at)
		}
	}
}

func TestMergeIsGivenOneCodeAtATime(t *testing.T) {
	catalogue := catalogueOf(define("a", nil), define("b", nil), define("c", nil)).WithMerge(func(found []health.Finding) []health.Finding {
		return []health.Finding{{Code: found[0].Code, Message: strings.Repeat("x", len(found))}}
	})
	result := evaluate(finding.NewEngine(catalogue, finding.Thresholds{}), 0, input{"a": {{}, {}}, "c": {{}}})
	assert.Equal(t, []health.Finding{{Code: "a", Message: "xx"}, {Code: "c", Message: "x"}}, result.Findings)
}

func TestHangs(t *testing.T) {
	engine := newEngine(
		define("hang", func(d *definition) {
			d.Wait = finding.GracePeriod
			d.Probe.FailsAfter = func(t finding.Thresholds) time.Duration { return t.Stuck }
			d.Probe.ExcusedBy = []finding.KafkaFault{finding.BrokerOutage}
		}),
		define("opt_in", func(d *definition) {
			d.Probe.FailsAfter = func(t finding.Thresholds) time.Duration { return t.MaxPollInterval }
		}),
		define("broker", func(d *definition) { d.Signals = finding.BrokerOutage }),
		define("commit", func(d *definition) { d.Signals = finding.CommitOutage }),
	)
	for _, step := range []struct {
		at          int
		otherClient input
		want        string
	}{
		{0, nil, "reported false, excused false"},
		{30, input{"commit": {{}}}, "reported true, excused false"},
		{40, input{"broker": {{}}}, "reported true, excused true"},
		{69, nil, "reported true, excused true"},
		{70, nil, "reported true, excused false"},
	} {
		now := second(step.at)
		hangs := engine.Evaluate(now,
			finding.Subject[input]{Client: "a", At: now, Input: input{"hang": {{}}, "opt_in": {{}}}},
			finding.Subject[input]{Client: "b", At: now, Input: step.otherClient},
		).Hangs
		require.Len(t, hangs, 1)
		assert.Equal(t, step.want, fmt.Sprintf("reported %v, excused %v", hangs[0].Reported, hangs[0].Excused), "at %d s", step.at)
		assert.Equal(t, second(0), hangs[0].HungSince)
		assert.Equal(t, 5*time.Minute, hangs[0].FailsAfter)
	}
}

package kmontest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/kmon/internal/options"
	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/rules"
)

// WaitFinding waits until the Monitor reports a finding with this code, and returns it.
// If there are several, it returns the first in the Report. Like every wait of a Kit,
// it fails the test after the timeout that [WithWaitTimeout] describes.
func (k *Kit) WaitFinding(code health.Code) (found health.Finding) {
	k.t.Helper()
	k.must("WaitFinding", k.await(func() error {
		findings := k.Monitor.Report().Findings
		i := slices.IndexFunc(findings, hasCode(code))
		if i < 0 {
			return fmt.Errorf("there is no %s; %s", code, describeFindings(findings))
		}
		found = findings[i]
		return nil
	}))
	return found
}

// WaitCleared waits until the Monitor reports no finding with this code. A misspelt
// code would pass at once, so the code must be one of kmon's own or be active now.
func (k *Kit) WaitCleared(code health.Code) {
	k.t.Helper()
	atStart := k.Monitor.Report().Findings
	if !declared(code) && !slices.ContainsFunc(atStart, hasCode(code)) {
		k.must("WaitCleared", fmt.Errorf("%q is not a code of kmon's; %s", code, describeFindings(atStart)))
	}
	k.must("WaitCleared", k.await(func() error {
		if findings := k.Monitor.Report().Findings; slices.ContainsFunc(findings, hasCode(code)) {
			return fmt.Errorf("%s has not cleared; %s", code, describeFindings(findings))
		}
		return nil
	}))
}

// RequireQuiet lets d pass, and fails the test as soon as there is a warning or a
// critical finding. Findings of severity info are allowed.
func (k *Kit) RequireQuiet(d time.Duration) {
	k.t.Helper()
	k.must("RequireQuiet", options.HasUnit("the duration", d))
	start := time.Now()
	firstAlarm := make(chan health.Finding, 1)
	note := func(f health.Finding) {
		if f.Severity >= health.Warning {
			select {
			case firstAlarm <- f:
			default:
			}
		}
	}
	k.quiesce()
	k.Monitor.Report() // so that the subscription starts from the present
	unsubscribe := k.Monitor.Subscribe(func(c health.Change) { note(c.Finding) })
	defer unsubscribe()

	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case f := <-firstAlarm:
		note(f) // puts it back for the check below
	case <-timer.C:
		for _, f := range k.Monitor.Report().Findings {
			note(f)
		}
	}
	select {
	case f := <-firstAlarm:
		k.must("RequireQuiet", fmt.Errorf("after %v: %v", time.Since(start).Round(time.Millisecond), f))
	default:
	}
}

func declared(code health.Code) bool {
	return rules.Declares(code) || slices.Contains(slices.Concat(new(cluster.View).Codes(), new(canary.Canary).Codes()), code)
}

func hasCode(code health.Code) func(health.Finding) bool {
	return func(f health.Finding) bool { return f.Code == code }
}

func describeFindings(findings []health.Finding) string {
	if len(findings) == 0 {
		return "there are no findings"
	}
	var b strings.Builder
	b.WriteString("the findings are:")
	for _, f := range findings {
		b.WriteString("\n\t" + f.String())
	}
	return b.String()
}

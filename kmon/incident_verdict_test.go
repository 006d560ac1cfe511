//go:build synctests

package kmon_test

import (
	"fmt"
	"slices"
	"strings"
	"testing/synctest"

	"example.com/kmon/kmon/health"
)

// A verdict says how kmon did in an incident.
type verdict struct {
	plan
	// caught is set if a warning or critical finding has the right place, and none came before the fault.
	caught bool
	// rightCause is set if, besides, the findings in that place that are not symptoms all name the fault.
	rightCause bool

	falseAlarms string
	findings    []health.Finding
}

func (v *verdict) String() string {
	var b strings.Builder
	outcome := "wrong cause"
	if !v.caught {
		outcome = "missed"
	}
	fmt.Fprintf(&b, "%s, seed %d: %v", outcome, v.seed, v.plan)
	if v.falseAlarms != "" {
		fmt.Fprintf(&b, "\nbefore the fault:\n%s", v.falseAlarms)
	}
	for _, f := range v.findings {
		fmt.Fprintf(&b, "\n%v", f)
	}
	return b.String()
}

// judge reads the findings that are active now, so one that came and went does not count.
// owners are the members that had the target partition when the fault was staged, and now.
func (in *incident) judge(staged stagedFault, owners []*consumerProcess, falseAlarms string) *verdict {
	synctest.Wait()
	v := &verdict{plan: in.plan, falseAlarms: falseAlarms}
	var inPlace []health.Finding
	for _, p := range in.running {
		for _, f := range p.monitor.Report().Findings {
			v.findings = append(v.findings, f)
			onOwner := slices.Contains(owners, p) && f.Client == p.name
			if onOwner && f.Severity >= health.Warning && in.rightPlace(staged, f) {
				inPlace = append(inPlace, f)
			}
		}
	}
	v.caught = len(inPlace) > 0 && falseAlarms == ""

	roots := slices.DeleteFunc(inPlace, func(f health.Finding) bool { return f.SymptomOf != "" })
	misleads := slices.ContainsFunc(roots, func(f health.Finding) bool { return !staged.isNamedBy(f) })
	v.rightCause = v.caught && len(roots) > 0 && !misleads
	return v
}

func (in *incident) rightPlace(staged stagedFault, f health.Finding) bool {
	if f.Offset != nil && staged.rightOffset != nil {
		if len(f.Partitions) == 0 || !staged.rightOffset(f.Partitions[0], *f.Offset) {
			return false
		}
	}
	switch {
	case staged.wholeClient:
		return true
	case f.Code == health.PollStalled && slices.Contains(staged.diagnoses(), notPolling):
		// A loop that is blocked holds up all of its partitions alike.
		return true
	case staged.broker != nil && f.Broker != nil:
		return *f.Broker == *staged.broker
	}
	return f.Topic == orders && slices.Contains(f.Partitions, in.target)
}

func (s stagedFault) isNamedBy(f health.Finding) bool {
	return slices.ContainsFunc(s.diagnoses(), func(d diagnosis) bool {
		rightCode := d.code == "" || d.code == f.Code
		complete := !d.needsOffset || f.Offset != nil
		return rightCode && d.cause == f.Cause && complete
	})
}

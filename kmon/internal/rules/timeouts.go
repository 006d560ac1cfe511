package rules

import (
	"slices"
	"time"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/causes"
	"example.com/kmon/kmon/health"
)

// timeouts keeps a finding about transactions that time out while its client is being rebuilt.
// The successor takes the failures over, and the finding would otherwise clear and start
// again each time. The zero value is ready to use.
type timeouts map[string]lastSeen // by client

type lastSeen struct {
	finding health.Finding
	at      time.Time
}

// bridgeRebuilds adds to the findings those of clients that closed within the grace period.
func (t *timeouts) bridgeRebuilds(findings []health.Finding, open []hooks.Facts, grace time.Duration, now time.Time) []health.Finding {
	var bridged []health.Finding
	for name, last := range *t {
		isOpen := slices.ContainsFunc(open, func(facts hooks.Facts) bool { return facts.Name == name })
		if isOpen || now.Sub(last.at) > grace {
			delete(*t, name)
		} else {
			bridged = append(bridged, last.finding)
		}
	}
	for _, f := range findings {
		timedOut := f.Cause == causes.TransactionTimeout || f.Cause == causes.TransactionOpen
		if f.Code != health.TransactionStalled || !timedOut {
			continue
		}
		if *t == nil {
			*t = timeouts{}
		}
		(*t)[f.Client] = lastSeen{finding: f, at: now}
	}
	return append(findings, bridged...)
}

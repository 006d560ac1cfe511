// Package rules defines the findings about clients and about watched groups, and
// decides whether the liveness probe fails. Like the engine in package finding, it
// is pure: facts and a time go in, and findings come out.
//
// Each findings_*.go file holds definitions beside their checks.
package rules

import (
	"slices"
	"time"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/bridge/detail"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

// A client is everything that a check may know about one client.
type client struct {
	*hooks.Facts
	finding.Thresholds
	// lag is zero if the client does not consume.
	lag Lag
	// balance is that of Member.Assignment. It is zero if there is none.
	balance
	// pollsStalledAt is when an earlier evaluation last found that the application had stopped polling.
	pollsStalledAt time.Time
	// recordStuckAt is when one last found a stuck record.
	recordStuckAt time.Time
	// outageAt is when one last found that the group's coordinator was failing.
	outageAt time.Time
}

func (c *client) details() *detail.Client { return detail.Of(c.Facts) }

// age returns how long before the facts were gathered something began.
func (c *client) age(start time.Time) time.Duration { return c.At.Sub(start) }

// group returns the client's group, or "" if it has none.
func (c *client) group() string {
	if c.Member == nil {
		return ""
	}
	return c.Member.Group
}

type clientFinding = finding.Definition[*client]

var clientFindings = finding.NewCatalogue[*client]()

var (
	// consumers is the scope of the checks that need Facts.Consumer.
	consumers = finding.Scope[*client]{
		Includes: func(c *client) bool { return c.Consumer != nil },
		Group:    (*client).group,
	}
	// members is the scope of the checks that need Facts.Member.
	members = finding.Scope[*client]{
		Includes: func(c *client) bool { return c.Member != nil },
		Group:    (*client).group,
	}
)

// EachPossibleFinding calls visit with every code and severity that each of the
// clients can have, given whether it consumes and whether it is in a group.
func EachPossibleFinding(clients []hooks.Facts, visit func(client string, code health.Code, severity health.Severity)) {
	var c client
	for _, d := range clientFindings.Definitions() {
		for i := range clients {
			c.Facts = &clients[i]
			if !d.AppliesTo(&c) {
				continue
			}
			for _, severity := range d.Severities {
				visit(c.Name, d.Code, severity)
			}
		}
	}
}

// Declares reports whether the code is that of a finding about a client or a watched group.
func Declares(code health.Code) bool {
	return slices.Contains(clientFindings.Codes(), code) || slices.Contains(groupFindings.Codes(), code)
}

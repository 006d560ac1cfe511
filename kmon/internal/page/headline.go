package page

import (
	"slices"
	"strings"

	"example.com/kmon/hooks"
	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

// A Headline is the first line of the page.
type Headline struct {
	Class string // the CSS class: ok, unknown, warning or critical
	Text  string
}

// Headline counts the warnings and the critical findings. A failing liveness probe also
// makes the headline critical. A lack of warnings is not enough for it to say "Healthy".
func (d *Data) Headline() Headline {
	findings := map[health.Severity]int{}
	for _, f := range d.Findings {
		findings[f.Severity]++
	}
	var alarms []string
	if n := findings[health.Critical]; n > 0 {
		alarms = append(alarms, counted(n, "critical", "critical"))
	}
	if n := findings[health.Warning]; n > 0 {
		alarms = append(alarms, counted(n, "warning", "warnings"))
	}
	if len(alarms) == 0 && !d.Live {
		alarms = append(alarms, "Not live")
	}
	switch {
	case findings[health.Critical] > 0 || !d.Live:
		return Headline{Class: health.Critical.String(), Text: strings.Join(alarms, ", ")}
	case len(alarms) > 0:
		return Headline{Class: health.Warning.String(), Text: strings.Join(alarms, ", ")}
	}

	if doubt := d.doubt(); doubt != "" {
		return Headline{Class: "unknown", Text: "No warnings, but " + doubt}
	}
	if len(d.Clients) == 0 && len(d.Groups) == 0 {
		return Headline{Class: "unknown", Text: "No clients"}
	}
	return Headline{Class: "ok", Text: "Healthy"}
}

// doubt returns the weightiest reason not to call the service healthy, or "" if there is none.
func (d *Data) doubt() string {
	partitions := d.partitionsByStatus()
	stalled := partitions[lag.Stalled]
	behind := partitions[lag.FallingBehind]
	unknown := partitions[lag.Unknown]
	groups := countFunc(d.Groups, func(g *lag.Group) bool { return g.Status != lag.OK })
	overLimit := countFunc(d.Groups, hasPartitionOverLimit)
	clients := countFunc(d.Clients, isUnproved)
	switch {
	case stalled > 0:
		return counted(stalled, "partition is", "partitions are") + " stalled"
	case behind > 0:
		return counted(behind, "partition is", "partitions are") + " falling behind"
	case d.hasFinding(health.PartitionStalled):
		return "a partition may be stalled"
	case d.hasFinding(health.MonitorDegraded):
		return "kmon cannot see everything"
	case unknown > 0:
		return counted(unknown, "partition has", "partitions have") + " an unknown status"
	case clients > 0:
		return counted(clients, "client is", "clients are") + " not known to work"
	case groups > 0:
		return counted(groups, "watched group is", "watched groups are") + " not ok"
	case overLimit > 0:
		return counted(overLimit, "watched group is", "watched groups are") + " over the time lag limit"
	case !d.Ready:
		return "not ready"
	default:
		return ""
	}
}

// partitionsByStatus counts all the clients' partitions, and not only those that are shown.
func (d *Data) partitionsByStatus() map[lag.Status]int {
	counts := map[lag.Status]int{}
	for i := range d.Clients {
		consumer := d.Clients[i].Lag
		if consumer == nil {
			continue
		}
		for j := range consumer.Partitions {
			counts[consumer.Partitions[j].Status]++
		}
	}
	return counts
}

// isUnproved reports whether a client shows trouble that has not lasted long enough to
// be a finding, cannot be seen, or has yet to join its group.
func isUnproved(c *Client) bool {
	inDoubt := func(state hooks.State) bool { return state == hooks.Stuck || state == hooks.Unknown }
	if inDoubt(c.Sender.State) {
		return true
	}
	if c.Member == nil || c.Member.Left {
		return false
	}
	return inDoubt(c.Member.Heartbeat) || c.Member.AcceptedAt.IsZero()
}

func (d *Data) hasFinding(code health.Code) bool {
	return slices.ContainsFunc(d.Findings, func(f health.Finding) bool { return f.Code == code })
}

func countFunc[T any](items []T, match func(*T) bool) int {
	n := 0
	for i := range items {
		if match(&items[i]) {
			n++
		}
	}
	return n
}

func counted(n int, singular, plural string) string {
	if n == 1 {
		return "1 " + singular
	}
	return count(int64(n)) + " " + plural
}

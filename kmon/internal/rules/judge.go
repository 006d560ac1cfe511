package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/kmon/assign"
	"example.com/kmon/hooks"
	"example.com/kmon/kmon/health"
)

// A Verdict is what is wrong with a Monitor's clients.
type Verdict struct {
	Findings []health.Finding
	// Dead is why restarting the process would help, or empty. It names no topic,
	// group or host, since probes are often open to anyone.
	Dead string
}

// A Judge applies the catalogue, and remembers the little that facts do not
// say. It is not safe for concurrent use.
type Judge struct {
	settings  Settings
	catalogue []Rule

	firstSeen map[Key]time.Time
	skews     map[round]assign.Skew // measuring a large group takes a while
	outageAt  time.Time
	heldUpAt  time.Time // a commit or a transaction last kept failing
}

// A round identifies one assignment.
type round struct {
	client, leader string
	generation     int32
}

// NewJudge returns a Judge that has seen nothing.
func NewJudge(s Settings) *Judge { return &Judge{settings: s, catalogue: Catalogue()} }

// Judge returns the verdict on all of a Monitor's clients at now.
func (j *Judge) Judge(clients []hooks.Facts, lags map[string]Lag, now time.Time) (v Verdict) {
	firstSeen, skews := map[Key]time.Time{}, map[round]assign.Skew{}
	for _, facts := range clients {
		s := &subject{Settings: j.settings, Facts: facts, lag: lags[facts.Name]}
		// kmon's own balancers are uneven only on purpose: for racks, or to level lag.
		if m := facts.Member; m != nil && m.Assignment != nil && m.Balancer != assign.Protocol {
			r := round{facts.Name, m.ID, m.Generation}
			var known bool
			if s.skew, known = j.skews[r]; !known {
				s.skew = measure(m.Assignment)
			}
			skews[r] = s.skew
		}
		v.Findings = append(v.Findings, j.findings(s, firstSeen)...)
	}
	j.firstSeen, j.skews = firstSeen, skews
	v.Dead = j.dead(v.Findings, now)
	return v
}

func (j *Judge) findings(s *subject, firstSeen map[Key]time.Time) (found []health.Finding) {
	for i := range j.catalogue {
		rule := &j.catalogue[i]
		if !rule.AppliesTo(&s.Facts) {
			continue
		}
		for _, c := range rule.check(s) {
			f := rule.finding(c)
			if f.Client = s.Name; rule.scope != anyClient && s.Member != nil {
				f.Group = s.Member.Group
			}
			if f.Since.IsZero() {
				if f.Since = j.firstSeen[KeyOf(f)]; f.Since.IsZero() {
					f.Since = s.At
				}
				firstSeen[KeyOf(f)] = f.Since
			}
			if rule.wait == nil || s.age(f.Since) >= rule.wait(j.settings) {
				f.SymptomOf = rule.explanation(f, found)
				found = append(found, f)
			}
		}
	}
	return found
}

func (r *Rule) finding(c condition) health.Finding {
	f := health.Finding{
		Code: r.Code, Severity: r.Severities[0], Cause: c.Cause, Local: r.Local,
		Topic: c.Topic, Partitions: c.Partitions, Broker: c.Broker,
		Since: c.Since, Message: c.message, Advice: r.Advice,
	}
	if c.unusual {
		f.Severity = r.Severities[1]
	}
	return f
}

// explanation returns the code of one of the same client's findings that
// explains f. It must be about the same place, and a trouble on the network does
// not explain an error that a broker has named.
func (r *Rule) explanation(f health.Finding, found []health.Finding) health.Code {
	named := f.Cause == strings.ToUpper(f.Cause)
	for _, code := range r.SymptomOf {
		if slices.ContainsFunc(found, func(cause health.Finding) bool {
			return cause.Code == code && cause.Severity > health.Info &&
				(cause.Broker == nil || f.Broker == nil || *cause.Broker == *f.Broker) &&
				(cause.Topic == "" || f.Topic == "" || cause.Topic == f.Topic) &&
				(!named || cause.Local || cause.Cause == f.Cause)
		}) {
			return code
		}
	}
	return ""
}

// dead blames the process only while Kafka is well. Every pod sees the same
// broker, and a callback that waits for it looks just like one that hangs.
func (j *Judge) dead(findings []health.Finding, now time.Time) string {
	for _, f := range findings {
		switch f.Code {
		case health.ProduceStalled, health.BrokerUnreachable:
			j.outageAt = now
		case health.CommitFailing, health.TransactionStalled:
			j.heldUpAt = now
		}
	}
	if now.Sub(j.outageAt) < j.settings.Grace {
		return ""
	}
	for _, f := range findings {
		// Callbacks and poll loops are where an application commits.
		if (f.Code == health.RebalanceBlocked || f.Code == health.PollStalled) && now.Sub(j.heldUpAt) < j.settings.Grace {
			continue
		}
		limit := j.settings.Stuck
		if f.Code == health.PollStalled {
			limit = j.settings.MaxPollInterval
		}
		if age := now.Sub(f.Since); f.Local && limit > 0 && age >= limit {
			return fmt.Sprintf("%s in client %q for %v", f.Code, f.Client, age.Round(time.Second))
		}
	}
	return ""
}

func measure(a *hooks.Assignment) assign.Skew {
	members := make([]assign.Member, len(a.Members))
	for i, share := range a.Members {
		members[i].ID = share.ID
		members[i].Topics, members[i].Assigned = share.Topics()
	}
	return assign.Measure(members)
}

package rules

import (
	"cmp"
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
	shown     map[Key]bool
	skews     map[round]assign.Skew // measuring a large group takes a while
	probe     probe
}

// A round identifies one assignment.
type round struct {
	client, leader string
	generation     int32
}

// NewJudge returns a Judge that has seen nothing.
func NewJudge(s Settings) *Judge {
	return &Judge{settings: s, catalogue: Catalogue(), probe: probe{settings: s}}
}

// Judge returns the verdict on all of a Monitor's clients at now.
func (j *Judge) Judge(clients []hooks.Facts, lags map[string]Lag, now time.Time) (v Verdict) {
	firstSeen := map[Key]time.Time{}
	skews := map[round]assign.Skew{}
	var steps []step
	for _, facts := range clients {
		s := &subject{Settings: j.settings, Facts: facts, lag: lags[facts.Name]}
		// kmon's own balancers are uneven only on purpose: for racks, or to level lag.
		if m := facts.Member; m != nil && m.Assignment != nil && m.Balancer != assign.Protocol {
			r := round{facts.Name, m.ID, m.Generation}
			var known bool
			s.skew, known = j.skews[r]
			if !known {
				s.skew = measure(m.Assignment)
			}
			skews[r] = s.skew
		}
		found, local := j.findings(s, firstSeen)
		v.Findings = append(v.Findings, found...)
		steps = append(steps, local...)
	}
	j.firstSeen = firstSeen
	j.skews = skews
	j.shown = make(map[Key]bool, len(v.Findings))
	for _, f := range v.Findings {
		j.shown[KeyOf(f)] = true
	}
	v.Dead = j.probe.dead(clients, v.Findings, steps, now)
	return v
}

// findings also returns the conditions of local rules, shown or not.
func (j *Judge) findings(s *subject, firstSeen map[Key]time.Time) (found []health.Finding, steps []step) {
	for i := range j.catalogue {
		rule := &j.catalogue[i]
		if !rule.AppliesTo(&s.Facts) {
			continue
		}
		for _, c := range rule.check(s) {
			f := rule.finding(c)
			f.Client = s.Name
			if rule.scope != anyClient && s.Member != nil {
				f.Group = s.Member.Group
			}
			if f.Since.IsZero() {
				f.Since = j.firstSeen[KeyOf(f)]
				if f.Since.IsZero() {
					f.Since = s.At
				}
				firstSeen[KeyOf(f)] = f.Since
			}
			shown := j.shows(rule, f, s)
			if shown {
				f.SymptomOf = rule.explanation(f, found)
				found = append(found, f)
			}
			if rule.Local {
				steps = append(steps, rule.step(c, f, shown, s))
			}
		}
	}
	return found, steps
}

// shows reports whether a condition has held for long enough. After a suspension
// every request in flight is overdue and every session has expired, so nothing
// new shows until the client has had the grace period to recover.
func (j *Judge) shows(rule *Rule, f health.Finding, s *subject) bool {
	if s.age(s.ResumedAt) < j.settings.Grace && !j.shown[KeyOf(f)] {
		return false
	}
	return rule.wait == nil || s.age(f.Since) >= rule.wait(j.settings)
}

func (r *Rule) step(c condition, f health.Finding, shown bool, s *subject) step {
	st := step{
		rule: r, finding: f, shown: shown, at: s.At, resumedAt: s.ResumedAt,
		hungSince: f.Since, earliestStart: f.Since, awaitsPoll: c.awaitsPoll,
	}
	if r.hungSince != nil {
		st.hungSince = r.hungSince(s)
	}
	if s.Member != nil {
		st.earliestStart = earliest(f.Since, s.Member.AcceptedAt)
	}
	if s.Consumer != nil {
		st.inHand = s.Consumer.RecordsInHand
	}
	return st
}

func (r *Rule) finding(c condition) health.Finding {
	f := health.Finding{
		Code: r.Code, Severity: r.Severities[0], Cause: c.Cause, Local: r.Local,
		Topic: c.Topic, Partitions: c.Partitions, Broker: c.Broker,
		Since: c.Since, Message: c.message, Advice: cmp.Or(c.advice, r.Advice),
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

func measure(a *hooks.Assignment) assign.Skew {
	members := make([]assign.Member, len(a.Members))
	for i, share := range a.Members {
		members[i].ID = share.ID
		members[i].Topics, members[i].Assigned = share.Topics()
	}
	return assign.Measure(members)
}

package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

// A GroupRule declares the code for one status that a watcher gives. The status
// has already waited as long as it takes to be sure.
type GroupRule struct {
	Rule
	status lag.Status
	cause  string // if the watcher gives none
	what   string
}

// GroupCatalogue returns the rules about watched groups.
func GroupCatalogue() []GroupRule {
	rule := func(code health.Code, severity health.Severity, advice string) Rule {
		return Rule{Code: code, Severities: []health.Severity{severity}, Advice: advice}
	}
	return []GroupRule{{
		rule(health.GroupStopped, health.Critical, "Start the group's consumers, or delete its offsets if it is retired."),
		lag.Stopped, "no_members", "Records wait and nobody consumes them",
	}, {
		rule(health.GroupStalled, health.Critical, "Look at the partitions' owner: it may be stuck on one record, or failing to commit."),
		lag.Stalled, "not_committing", "Records wait and their owner commits nothing",
	}, {
		rule(health.GroupFallingBehind, health.Warning, "Add members, up to the number of partitions, or make handling cheaper."),
		lag.FallingBehind, "too_slow", "The backlog keeps growing",
	}, {
		rule(health.GroupRewound, health.Warning, "Records are being repeated. If nobody reset the offsets, look for a member that commits stale ones."),
		lag.Rewound, "commit_went_back", "Commits went back",
	}}
}

// A GroupJudge applies the catalogue to one watcher. It is not safe for concurrent use.
type GroupJudge struct {
	Grace     time.Duration
	firstSeen map[Key]time.Time
	lastSeen  map[Key]sighting
}

type sighting struct {
	finding health.Finding
	at      time.Time
}

// blindSpell is how long a finding stands while its partitions are unknown, so
// that one failed request does not end it and start it again.
const blindSpell = 40 * time.Second

// Judge returns the findings about the groups. The watcher's failure, if any, is
// why some may be missing.
func (j *GroupJudge) Judge(groups []lag.Group, failure string, now time.Time) (found []health.Finding) {
	firstSeen := map[Key]time.Time{}
	lastSeen := map[Key]sighting{}
	blind := func(group, cause, message string) {
		f := health.Finding{
			Code: health.MonitorDegraded, Severity: health.Info, Cause: cause, Group: group, Message: message,
			Advice: "The group is unaffected, but gives no findings. Check the watcher's connection and ACLs.",
		}
		f.Since = cmp.Or(j.firstSeen[KeyOf(f)], now)
		firstSeen[KeyOf(f)] = f.Since
		if now.Sub(f.Since) >= j.Grace {
			found = append(found, f)
		}
	}
	if failure != "" {
		blind("", failure, fmt.Sprintf("The watcher cannot see all groups: %s.", failure))
	}
	catalogue := GroupCatalogue()
	for _, g := range groups {
		if g.State == "" && failure == "" {
			blind(g.Name, g.Cause, fmt.Sprintf("The watcher cannot describe the group: %s.", g.Cause))
		}
		for _, rule := range catalogue {
			for _, c := range rule.conditions(g.Partitions) {
				f := rule.finding(c)
				f.Group = g.Name
				found = append(found, f)
				lastSeen[KeyOf(f)] = sighting{f, now}
			}
		}
	}
	for key, s := range j.lastSeen {
		if _, seen := lastSeen[key]; !seen && now.Sub(s.at) < blindSpell && unknown(groups, s.finding) {
			found = append(found, s.finding)
			lastSeen[key] = s
		}
	}
	j.firstSeen = firstSeen
	j.lastSeen = lastSeen
	return found
}

// unknown reports whether the status of one of a finding's partitions is. The
// groups must be sorted.
func unknown(groups []lag.Group, f health.Finding) bool {
	i, listed := slices.BinarySearchFunc(groups, f.Group, func(g lag.Group, name string) int { return cmp.Compare(g.Name, name) })
	return listed && slices.ContainsFunc(groups[i].Partitions, func(p lag.Partition) bool {
		return p.Status == lag.Unknown && p.Topic == f.Topic && slices.Contains(f.Partitions, p.Partition)
	})
}

func (r *GroupRule) conditions(partitions []lag.Partition) []condition {
	return byTopic(partitions,
		func(p *lag.Partition) bool { return p.Status == r.status },
		func(c *condition, matched []*lag.Partition) {
			sum := summarize(matched)
			c.Cause = cmp.Or(matched[0].Cause, r.cause)
			c.Since = sum.since
			c.message = fmt.Sprintf("%s%s: %v.", r.what, place(c.Failure), sum)
		})
}

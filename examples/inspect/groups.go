package main

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"example.com/kmon/lag"
)

func groupSection(snap snapshot) section {
	heading := fmt.Sprintf("Groups at %s: %d", snap.Time.Format(time.RFC3339), len(snap.Groups))
	if snap.Failure != "" {
		heading += ", " + withCause("incomplete", snap.Failure)
	}
	return section{heading, []table{groupTable(snap.Groups), partitionTable(snap.Groups)}}
}

// tooEarlySections explain, where no verdict does, why an old record has no status yet.
func tooEarlySections(snap snapshot) []section {
	isOldAndUnjudged := func(p lag.Partition) bool { return p.Cause == causeTooEarly && waited(p) >= oldRecordAge }
	hasOne := slices.ContainsFunc(snap.Groups, func(g lag.Group) bool { return slices.ContainsFunc(g.Partitions, isOldAndUnjudged) })
	if !hasOne || snap.Check != nil {
		return nil
	}
	return []section{{heading: "too_early: a group with such an old record is stuck or catching up. -check watches its commit to tell which."}}
}

// statusCell says what is known of a wait for which the Watcher has no status yet.
func statusCell(status lag.Status, cause string, timeLag *lag.Seconds) string {
	if cause == causeTooEarly && timeLag != nil && *timeLag > 0 {
		return withCause("waiting for "+durationCell(timeLag.Duration()), cause)
	}
	return withCause(status, cause)
}

// groupStatusCell gives the longest wait of the partitions that have no status yet.
func groupStatusCell(g lag.Group) string {
	var longest lag.Seconds
	for _, p := range g.Partitions {
		if p.Cause == causeTooEarly && p.TimeLag != nil {
			longest = max(longest, *p.TimeLag)
		}
	}
	return statusCell(g.Status, g.Cause, &longest)
}

func groupTable(groups []lag.Group) table {
	t := table{columns: []string{"GROUP", "KIND", "STATE", "MEMBERS", "IDLE", "SKEW", "LAG", "TIME-LAG", "STATUS"}}
	for _, g := range groups {
		members := unknown
		missing := unknown
		switch {
		case g.Cause == causeNotConsumerGroup:
			missing = none // such a group has no offsets
		case g.State != "" && g.MembersCause == "":
			members = strconv.Itoa(len(g.Members))
		}
		skew := numberCell(g.Skew, missing)
		idle := numberCell(g.IdleMembers, missing)
		if g.State == "Empty" || g.Kind == "share" {
			skew = none
		}
		if g.Kind == "share" {
			idle = none
		}
		t.rows = append(t.rows, []string{
			textCell(g.Name, `""`), textCell(g.Kind, unknown), textCell(g.State, unknown),
			members, idle, skew,
			numberCell(g.Lag, missing), timeLagCell(g.TimeLag, missing), groupStatusCell(g),
		})
	}
	return t
}

func partitionTable(groups []lag.Group) table {
	t := table{columns: []string{
		"GROUP", "TOPIC", "PARTITION", "CURRENT-OFFSET", "LOG-END-OFFSET", "LAG", "TIME-LAG", "STATUS",
		"CONSUMER-ID", "HOST", "CLIENT-ID",
	}}
	for _, g := range groups {
		members := map[string]lag.Member{}
		for _, m := range g.Members {
			members[m.ID] = m
		}
		noOwner := none
		if g.State == "" || g.MembersCause != "" {
			noOwner = unknown
		}
		for _, p := range g.Partitions {
			owner := members[p.Owner]
			committed := numberCell(p.Committed, unknown)
			if p.NoCommit {
				committed = none
			}
			t.rows = append(t.rows, []string{
				textCell(g.Name, `""`), textCell(p.Topic, unknown), strconv.Itoa(int(p.Partition)),
				committed, numberCell(p.End, unknown), numberCell(p.Lag, unknown),
				timeLagCell(p.TimeLag, unknown), statusCell(p.Status, p.Cause, p.TimeLag),
				textCell(p.Owner, noOwner), textCell(owner.Host, noOwner), textCell(owner.ClientID, noOwner),
			})
		}
	}
	return t
}

func timeLagCell(timeLag *lag.Seconds, ifNil string) string {
	if timeLag == nil {
		return ifNil
	}
	return durationCell(timeLag.Duration())
}

func durationCell(d time.Duration) string {
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

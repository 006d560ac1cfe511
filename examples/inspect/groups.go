package main

import (
	"fmt"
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

func groupTable(groups []lag.Group) table {
	t := table{columns: []string{"GROUP", "KIND", "STATE", "MEMBERS", "IDLE", "SKEW", "LAG", "TIME-LAG", "STATUS"}}
	for _, g := range groups {
		members := unknown
		missing := unknown
		switch {
		case g.Cause == "not_a_consumer_group":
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
			numberCell(g.Lag, missing), timeLagCell(g.TimeLag, missing), withCause(g.Status, g.Cause),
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
				timeLagCell(p.TimeLag, unknown), withCause(p.Status, p.Cause),
				textCell(p.Owner, noOwner), textCell(owner.Host, noOwner), textCell(owner.ClientID, noOwner),
			})
		}
	}
	return t
}

func timeLagCell(timeLag *lag.Seconds, ifNil string) string {
	switch {
	case timeLag == nil:
		return ifNil
	case *timeLag < 1:
		return timeLag.Duration().Round(time.Millisecond).String()
	default:
		return timeLag.Duration().Round(time.Second).String()
	}
}

package lag

import (
	"slices"
	"strings"
	"time"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/side"
)

// emptyState is Kafka's name for the state of a group with no members.
const emptyState = "Empty"

// A watchedGroup is what a Watcher keeps of a group. The Watcher's lock guards it.
type watchedGroup struct {
	// description is the coordinator's last good answer, with its members sorted by ID. It
	// lacks the commits and, except for a share group, the assignments, which partitions
	// holds. Until the first, only its Name is set.
	description  side.Group
	describedAt  time.Time // zero until the first description
	coordinator  int32     // the broker that gave it
	subscription subscription
	cycle        uint64 // of the last description or failure
	failure      string // why description is not current; empty if it is

	members map[string]*watchedMember // by ID
	// unseenMember stands for consumers that assign themselves, or that cannot be described.
	unseenMember *watchedMember

	partitions []*watchedPartition // sorted by topic and index
	setAside   setAsidePartitions
	series     groupSeries
	timestamps map[string]*topicTimestamps // by topic; nil unless the group has a limit of time lag
	// excludedTopics has those of the group's topics that the Watcher's filter leaves out.
	excludedTopics map[string]bool
}

func newWatchedGroup(name string) *watchedGroup {
	return &watchedGroup{
		description:  side.Group{Name: name},
		failure:      causes.TooEarly,
		unseenMember: new(watchedMember),
		setAside:     setAsidePartitions{},
	}
}

// fail makes the group and its partitions unknown, unless a later cycle has already
// read it. The partitions keep their history.
func (g *watchedGroup) fail(cycle uint64, cause string) {
	if cycle < g.cycle {
		return
	}
	g.cycle = cycle
	g.failure = cause
	for _, p := range g.partitions {
		p.fail(cycle, cause)
	}
}

// setDescription takes a coordinator's answer. The group then has each partition that is
// assigned or has a commit, and those that it had before. followLayout decides on the rest.
func (g *watchedGroup) setDescription(cycle uint64, answer *side.Group, now time.Time) {
	g.cycle = cycle
	g.describedAt = now
	g.failure = ""
	g.setAside.expire(now)
	g.subscription = subscriptionOf(answer)
	g.description = *answer
	g.description.Commits = nil
	g.description.ShareLag = nil
	g.description.Members = slices.Clone(answer.Members)
	members := g.description.Members
	slices.SortFunc(members, func(a, b side.Member) int { return strings.Compare(a.ID, b.ID) })
	if answer.MembersCause == "" {
		g.setMembers(members)
	}

	owners := make(map[side.Partition]*watchedMember, len(answer.Commits)) // nil for no owner
	for name := range answer.Commits {
		owners[name] = nil
	}
	for i, m := range members {
		for _, name := range m.Partitions {
			owners[name] = g.members[m.ID]
		}
		if answer.Kind != side.Share {
			members[i].Partitions = nil
		}
	}
	for _, p := range g.partitions {
		p.owner, p.listed = owners[p.name]
		delete(owners, p.name)
	}
	for name, owner := range owners {
		p := g.addPartition(name)
		p.owner = owner
		p.listed = true
	}
	if len(owners) > 0 {
		g.sortPartitions()
	}
	g.updateInterests()
	g.resolvePatterns()
}

// setMembers keeps what is known of the members that stay, and marks the others as gone.
func (g *watchedGroup) setMembers(members []side.Member) {
	gone := g.members
	g.members = make(map[string]*watchedMember, len(members))
	for _, m := range members {
		member := gone[m.ID]
		if member == nil {
			member = &watchedMember{id: m.ID}
		}
		g.members[m.ID] = member
		delete(gone, m.ID)
	}
	for _, member := range gone {
		member.left = true
	}
}

// updateMemberTrends gives each member the lag of its partitions, as last sampled.
func (g *watchedGroup) updateMemberTrends(interval time.Duration) {
	lags := map[*watchedMember]int64{}
	for _, p := range g.partitions {
		if !p.sample.at.IsZero() && p.sharesAConsumer(p.sample.ownership) {
			lags[p.sample.member] += p.sample.lag()
		}
	}
	for member, lag := range lags {
		member.trend.Observe(lag, g.describedAt, trendSpan(interval))
	}
}

// beginSample returns the part of a partition's sample that the coordinator's answer gives.
func (g *watchedGroup) beginSample(p *watchedPartition, answer *side.Group) offsetSample {
	sample := offsetSample{commit: noCommit, ownership: g.ownershipOf(p), member: p.owner}
	if p.owner == nil {
		sample.member = g.unseenMember
	}
	if commit, has := answer.Commits[p.name]; has {
		sample.commit = commit.Offset
	}
	if lag, has := answer.ShareLag[p.name]; has {
		sample.shareLag = new(lag)
	}
	return sample
}

func (g *watchedGroup) ownershipOf(p *watchedPartition) ownership {
	description := &g.description
	switch {
	case p.owner != nil:
		return owned
	case p.interest == neverWanted:
		return notSubscribed
	case p.interest == noLongerWanted:
		return topicDropped
	case g.isEmpty():
		return noMembers
	case description.MembersCause != "":
		return ownerUnknown
	case description.Rebalancing():
		return rebalancing
	default:
		return unassigned
	}
}

func (g *watchedGroup) isEmpty() bool {
	if g.description.MembersCause != "" {
		return g.description.State == emptyState
	}
	return len(g.description.Members) == 0
}

package lag

import (
	"slices"
	"time"

	"example.com/kmon/internal/side"
	"example.com/kmon/internal/text"
)

// A Group is a group as a [Watcher] last saw it.
type Group struct {
	Name string `json:"name"`
	// Kind is "classic" for a consumer group of the classic protocol, and "consumer" for
	// one of KIP-848's. A group of any other kind, such as "share" or "connect", is not
	// measured: it has a State, and its Status is Unknown.
	Kind string `json:"kind,omitempty"`
	// State is the group's state as Kafka names it, such as Stable, Empty,
	// PreparingRebalance or Reconciling.
	State string `json:"state,omitempty"`

	// Status is the worst status of the group's partitions, and Cause is that
	// partition's cause. From worst to best, the statuses are Stalled, Stopped,
	// FallingBehind, Rewound, Unknown and OK. A group that cannot be described is
	// Unknown and has no State or Members, and Cause says why.
	Status Status `json:"status"`
	Cause  string `json:"cause,omitempty"`
	// Lag is the sum of the partitions' lag, in offsets. It is nil if any is unknown.
	Lag *int64 `json:"lag,omitempty"`
	// TimeLag is the longest of the partitions' time lags. It is nil if any is unknown.
	TimeLag *Seconds `json:"time_lag_seconds,omitempty"`

	// Members are sorted by ID.
	Members []Member `json:"members,omitempty"`
	// Skew is the largest number of partitions on one member, minus the smallest. It is
	// nil during a rebalance, and for a group with no members.
	Skew *int `json:"skew,omitempty"`
	// IdleMembers is how many members have no partition although the group has a backlog.
	// It is nil during a rebalance, and if it is unknown whether there is a backlog.
	IdleMembers *int `json:"idle_members,omitempty"`

	// Partitions are those that are assigned to a member or have a committed offset,
	// sorted by topic and partition.
	Partitions []Partition `json:"partitions,omitempty"`
}

// A Member is one consumer of a [Group].
type Member struct {
	// ID is the member ID that the coordinator knows it by.
	ID string `json:"id"`
	// InstanceID is the group.instance.id of a static member, and empty for any other.
	InstanceID string `json:"instance_id,omitempty"`
	ClientID   string `json:"client_id"`
	Host       string `json:"host"`
	// Partitions are those assigned to the member, by topic and sorted.
	Partitions map[string][]int32 `json:"partitions,omitempty"`
	// Lag is the sum of their lag, in offsets. It is nil if any is unknown, and for a
	// member that has no partition during a rebalance.
	Lag *int64 `json:"lag,omitempty"`
}

func statusesBestFirst() []Status {
	return []Status{OK, Unknown, Rewound, FallingBehind, Stopped, Stalled}
}

// report returns the group with one Partition for each of g.partitions, in the same order.
func (g *watchedGroup) report(staleBefore time.Time) Group {
	description := &g.description
	r := Group{Name: text.Clean(description.Name), Kind: text.Clean(description.Kind), Status: Unknown, Cause: g.failure}
	if r.Cause == "" && g.describedAt.Before(staleBefore) {
		r.Cause = causeStale
	}
	r.Partitions = slices.Grow(r.Partitions, len(g.partitions))
	for _, p := range g.partitions {
		r.Partitions = append(r.Partitions, p.report(r.Cause, staleBefore))
	}
	if r.Cause != "" {
		return r
	}
	r.State = text.Clean(description.State)
	if !description.Consumes() {
		r.Cause = causeOtherKind
		return r
	}

	r.setTotals()
	partitionCounts := r.setMembers(description.Members)
	if description.Rebalancing() {
		r.clearLagOfWaitingMembers(partitionCounts)
	} else {
		r.setBalance(partitionCounts)
	}
	return r
}

// setTotals sets Status, Cause, Lag and TimeLag from the partitions.
func (g *Group) setTotals() {
	g.Status = OK
	g.Lag = new(int64)
	g.TimeLag = new(Seconds)
	order := statusesBestFirst()
	for i := range g.Partitions {
		p := &g.Partitions[i]
		if slices.Index(order, p.Status) > slices.Index(order, g.Status) {
			g.Status = p.Status
			g.Cause = p.Cause
		}
		g.Lag = addLag(g.Lag, p.Lag)
		if p.TimeLag == nil {
			g.TimeLag = nil
		} else if g.TimeLag != nil {
			*g.TimeLag = max(*g.TimeLag, *p.TimeLag)
		}
	}
}

// setMembers sets Members, and returns how many partitions each of them has.
func (g *Group) setMembers(members []side.Member) (partitionCounts []int) {
	indexByID := make(map[string]int, len(members))
	for i, m := range members {
		g.Members = append(g.Members, Member{
			ID:         text.Clean(m.ID),
			InstanceID: text.Clean(m.InstanceID),
			ClientID:   text.Clean(m.ClientID),
			Host:       text.Clean(m.Host),
			Partitions: map[string][]int32{},
			Lag:        new(int64),
		})
		indexByID[g.Members[i].ID] = i
	}

	partitionCounts = make([]int, len(members))
	for i := range g.Partitions {
		p := &g.Partitions[i]
		owner, hasOwner := indexByID[p.Owner]
		if !hasOwner {
			continue
		}
		m := &g.Members[owner]
		m.Partitions[p.Topic] = append(m.Partitions[p.Topic], p.Partition)
		m.Lag = addLag(m.Lag, p.Lag)
		partitionCounts[owner]++
	}
	return partitionCounts
}

// clearLagOfWaitingMembers makes the lag unknown for members to which a rebalance has
// given no partition yet.
func (g *Group) clearLagOfWaitingMembers(partitionCounts []int) {
	for i, count := range partitionCounts {
		if count == 0 {
			g.Members[i].Lag = nil
		}
	}
}

// setBalance sets Skew and IdleMembers, for a group that is not rebalancing.
func (g *Group) setBalance(partitionCounts []int) {
	if len(partitionCounts) > 0 {
		g.Skew = new(slices.Max(partitionCounts) - slices.Min(partitionCounts))
	}
	hasBacklog := g.hasRecordsToRead()
	idle := 0
	for _, count := range partitionCounts {
		if count == 0 && hasBacklog {
			idle++
		}
	}
	g.IdleMembers = optional(idle, hasBacklog || g.Lag != nil)
}

// hasRecordsToRead reports whether some partition's lag is more than transaction markers
// and aborted records.
func (g *Group) hasRecordsToRead() bool {
	for i := range g.Partitions {
		if p := &g.Partitions[i]; p.hasLag() && p.Cause != causeNoRecords {
			return true
		}
	}
	return false
}

// addLag adds part to sum in place, and returns sum. If either is unknown, so is the result.
func addLag(sum, part *int64) *int64 {
	if sum == nil || part == nil {
		return nil
	}
	*sum += *part
	return sum
}

// report returns the partition as last evaluated, or else why it is unknown.
// groupFailure is why the whole group is unknown, and is empty if it is not.
func (p *watchedPartition) report(groupFailure string, staleBefore time.Time) Partition {
	r := Partition{Topic: text.Clean(p.name.Topic), Partition: p.name.Index, Status: Unknown}
	if groupFailure != "" {
		r.Cause = groupFailure
		return r
	}
	r.Owner = text.Clean(p.owner)
	r.Cause = p.noEvaluationCause(staleBefore)
	if r.Cause != "" {
		return r
	}

	last := &p.evaluation
	r.Status = p.status
	r.Cause = last.cause
	r.Since = p.statusSince
	r.Start = new(last.start)
	r.End = new(last.end)
	r.Committed = optionalOffset(last.commit)
	r.NoCommit = last.commit == noCommit
	r.Lag = new(last.lag())
	r.CommittedLag = new(last.lag())
	r.TimeLag = optional(Seconds(last.timeLag.Seconds()), last.timeLagKnown)
	r.setRates(&p.endSpeed, &p.commitSpeed)
	if r.NoCommit {
		return r
	}
	r.Lead = new(max(last.commit-last.start, 0))
	if r.hasLag() {
		r.setOvertakenIn(&p.retention, last.commit, last.at)
	}
	return r
}

// noEvaluationCause says why there is no current evaluation. It is empty if there is one.
func (p *watchedPartition) noEvaluationCause(staleBefore time.Time) string {
	switch {
	case p.failure != "":
		return p.failure
	case p.evaluation.at.IsZero():
		return causeTooEarly
	case p.evaluation.at.Before(staleBefore):
		return causeStale
	default:
		return ""
	}
}

package lag

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/side"
	"example.com/kmon/internal/text"
)

// A Group is a group as a [Watcher] last saw it.
type Group struct {
	Name string `json:"name"`
	// Kind is "classic" or, under KIP-848, "consumer". Any other, such as "share"
	// or "connect", is only listed: it has a State, and its Status is Unknown.
	Kind string `json:"kind,omitempty"`
	// State is Kafka's word: Stable, Empty, PreparingRebalance, Reconciling and so on.
	State string `json:"state,omitempty"`

	// Status is the worst of its partitions', and Cause is that partition's. From
	// the worst: Stalled, Stopped, FallingBehind, Rewound, Unknown, OK. A group that
	// cannot be described is Unknown, with no State or Members, and Cause says why.
	Status Status `json:"status"`
	Cause  string `json:"cause,omitempty"`
	// Lag is the sum of its partitions', and TimeLag their worst, if all are known.
	Lag     *int64   `json:"lag,omitempty"`
	TimeLag *Seconds `json:"time_lag_seconds,omitempty"`

	// Members are sorted by ID.
	Members []Member `json:"members,omitempty"`
	// Skew is the most partitions on one member, minus the fewest. IdleMembers have
	// no partition although the group has a backlog. Both are nil in a rebalance.
	Skew        *int `json:"skew,omitempty"`
	IdleMembers *int `json:"idle_members,omitempty"`

	// Partitions are those that are assigned or have a commit, sorted.
	Partitions []Partition `json:"partitions,omitempty"`
}

// A Member is one consumer of a [Group].
type Member struct {
	ID         string `json:"id"`
	InstanceID string `json:"instance_id,omitempty"`
	ClientID   string `json:"client_id"`
	Host       string `json:"host"`
	// Partitions are those assigned to it, by topic and sorted.
	Partitions map[string][]int32 `json:"partitions,omitempty"`
	// Lag is their sum, if all are known. It is nil for a member that waits for
	// a rebalance to give it any.
	Lag *int64 `json:"lag,omitempty"`
}

// statuses returns every Status, from the best to the worst.
func statuses() []Status { return []Status{OK, Unknown, Rewound, FallingBehind, Stopped, Stalled} }

// A watchedGroup is what a Watcher keeps of a group.
type watchedGroup struct {
	said    side.Group // the last description, with no commits or assignments
	at      time.Time
	cycle   uint64
	failure string
	tracks  []*track // sorted

	series   *metrics.Series
	byStatus map[Status]*metrics.Series
}

func newWatchedGroup(name string) *watchedGroup {
	g := &watchedGroup{
		said: side.Group{Name: name}, failure: causeTooEarly,
		series: metrics.NewSeries(metrics.KeyGroup.String(text.Clean(name))), byStatus: map[Status]*metrics.Series{},
	}
	for _, s := range statuses() {
		g.byStatus[s] = g.series.With(metrics.KeyStatus.String(string(s)))
	}
	return g
}

// fail keeps the tracks' history, but no verdict that could show again.
func (g *watchedGroup) fail(cycle uint64, cause string) {
	if cycle >= g.cycle {
		g.cycle = cycle
		g.failure = cause
		for _, t := range g.tracks {
			t.fail(cycle, cause)
		}
	}
}

// describe keeps a track for each partition that is assigned or has a commit.
func (g *watchedGroup) describe(cycle uint64, said *side.Group, now time.Time) {
	g.cycle = cycle
	g.at = now
	g.failure = ""
	g.said = side.Group{Name: said.Name, Kind: said.Kind, State: said.State, Members: slices.Clone(said.Members)}
	slices.SortFunc(g.said.Members, func(a, b side.Member) int { return strings.Compare(a.ID, b.ID) })

	owners := make(map[side.Partition]string, len(said.Commits))
	for p := range said.Commits {
		owners[p] = ""
	}
	for i, m := range g.said.Members {
		for _, p := range m.Partitions {
			owners[p] = m.ID
		}
		g.said.Members[i].Partitions = nil
	}
	g.tracks = slices.DeleteFunc(g.tracks, func(t *track) bool {
		owner, stays := owners[t.name]
		t.owner = owner
		delete(owners, t.name)
		return !stays && !said.Rebalancing()
	})
	if len(owners) == 0 {
		return
	}
	topics := map[string]*metrics.Series{}
	for p, owner := range owners {
		if topics[p.Topic] == nil {
			topics[p.Topic] = g.series.With(metrics.KeyTopic.String(text.Clean(p.Topic)))
		}
		g.tracks = append(g.tracks, &track{name: p, owner: owner, series: topics[p.Topic].Partition(p.Index)})
	}
	slices.SortFunc(g.tracks, func(a, b *track) int {
		return cmp.Or(strings.Compare(a.name.Topic, b.name.Topic), cmp.Compare(a.name.Index, b.name.Index))
	})
}

func (g *watchedGroup) custodyOf(t *track) custody {
	switch {
	case t.owner != "":
		return owned
	case g.said.Rebalancing():
		return rebalancing
	case len(g.said.Members) > 0:
		return unassigned
	default:
		return noMembers
	}
}

func (g *watchedGroup) report(oldestFresh time.Time) Group {
	r := Group{Name: text.Clean(g.said.Name), Kind: text.Clean(g.said.Kind), Status: Unknown, Cause: g.failure}
	if r.Cause == "" && g.at.Before(oldestFresh) {
		r.Cause = causeStale
	}
	r.Partitions = slices.Grow(r.Partitions, len(g.tracks))
	for _, t := range g.tracks {
		r.Partitions = append(r.Partitions, t.report(r.Cause, oldestFresh))
	}
	if r.Cause != "" {
		return r
	}
	r.State = text.Clean(g.said.State)
	if !g.said.Consumes() {
		r.Cause = causeOtherKind
		return r
	}
	r.sumUp()
	r.shareOut(g.said.Members, g.said.Rebalancing())
	return r
}

// sumUp sets what follows from the partitions.
func (g *Group) sumUp() {
	g.Status = OK
	g.Lag = new(int64)
	g.TimeLag = new(Seconds)
	order := statuses()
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

// shareOut gives the members their partitions, and sets what follows from that.
func (g *Group) shareOut(members []side.Member, rebalancing bool) {
	index := make(map[string]int, len(members))
	counts := make([]int, len(members))
	for i, m := range members {
		g.Members = append(g.Members, Member{
			ID: text.Clean(m.ID), InstanceID: text.Clean(m.InstanceID), ClientID: text.Clean(m.ClientID),
			Host: text.Clean(m.Host), Partitions: map[string][]int32{}, Lag: new(int64),
		})
		index[g.Members[i].ID] = i
	}
	backlogged := false
	for _, p := range g.Partitions {
		backlogged = backlogged || p.Lag != nil && *p.Lag > 0 && p.Cause != causeNoRecords
		if i, has := index[p.Owner]; has {
			m := &g.Members[i]
			m.Partitions[p.Topic], m.Lag = append(m.Partitions[p.Topic], p.Partition), addLag(m.Lag, p.Lag)
			counts[i]++
		}
	}
	idle := 0
	for i, count := range counts {
		if count == 0 && rebalancing {
			g.Members[i].Lag = nil
		} else if count == 0 && backlogged {
			idle++
		}
	}
	if rebalancing {
		return
	}
	g.IdleMembers = optional(idle, backlogged || g.Lag != nil)
	if len(members) > 0 {
		g.Skew = new(slices.Max(counts) - slices.Min(counts))
	}
}

// addLag adds to sum in place. One unknown part makes the sum unknown.
func addLag(sum, part *int64) *int64 {
	if sum == nil || part == nil {
		return nil
	}
	*sum += *part
	return sum
}

// export goes by the report, so that the two never disagree.
func (g *watchedGroup) export(out *metrics.Collection, oldestFresh time.Time) {
	r := g.report(oldestFresh)
	counts := map[Status]int64{}
	for i, p := range r.Partitions {
		series := g.tracks[i].series
		counts[p.Status]++
		if p.Lag != nil {
			out.Int(metrics.GroupLag, series, *p.Lag)
		}
		if p.Lead != nil {
			out.Int(metrics.GroupLead, series, *p.Lead)
		}
		if p.TimeLag != nil {
			out.Float(metrics.GroupTimeLag, series, float64(*p.TimeLag))
		}
	}
	if len(r.Partitions) > 0 {
		for _, s := range statuses() {
			out.Int(metrics.GroupPartitions, g.byStatus[s], counts[s])
		}
	}
	if r.State != "" && g.said.Consumes() {
		out.Int(metrics.GroupMembers, g.series, int64(len(r.Members)))
	}
	if r.IdleMembers != nil {
		out.Int(metrics.GroupIdle, g.series, int64(*r.IdleMembers))
	}
	if r.Skew != nil {
		out.Int(metrics.GroupSkew, g.series, int64(*r.Skew))
	}
}

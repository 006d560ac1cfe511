package lag

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/side"
)

// What one leader is peeked at for in one wave. The rest waits for the next cycle.
const (
	peekRounds = 12 // beyond one for each group that shares a partition
	peekBudget = 8 * side.PeekBytes
)

// A claim is one group's interest in one partition, within a cycle.
type claim struct {
	track   *track
	reading reading
}

type claims map[side.Partition][]claim

// measure brings the groups' partitions up to date, each leader's by itself.
func (c *cycle) measure(ctx context.Context, wave []*side.Group) {
	all := c.claim(wave)
	topics := map[string]bool{}
	if len(all) == 0 {
		return
	}
	for p := range all {
		topics[p.Topic] = true
	}
	layout, err := side.First(ctx, c.cluster, func(via kmsg.Requestor) (side.Layout, error) {
		return side.Locate(ctx, via, slices.Collect(maps.Keys(topics)))
	})

	byLeader := map[int32]claims{}
	c.update(func() {
		for p, claimed := range all {
			leader, cause := layout.Leader(p)
			if err != nil {
				cause = side.Cause(err)
			}
			if cause != "" {
				for _, cl := range claimed {
					cl.track.fail(c.number, cause)
				}
				continue
			}
			if byLeader[leader] == nil {
				byLeader[leader] = claims{}
			}
			byLeader[leader][p] = claimed
		}
	})
	var leaders crew
	for leader, led := range byLeader {
		leaders.do(func() { c.measureAt(ctx, c.cluster.Broker(leader), layout, led) })
	}
	leaders.Wait()
}

// claim pairs each of the groups' tracks with the commit that this cycle read.
func (c *cycle) claim(wave []*side.Group) claims {
	all := claims{}
	c.update(func() {
		for _, said := range wave {
			g := c.groups[said.Name]
			if g == nil || said.Cause != "" {
				continue
			}
			for _, t := range g.tracks {
				r := reading{commit: noCommit, custody: g.custodyOf(t)}
				if commit, has := said.Commits[t.name]; commit.Cause != "" {
					t.fail(c.number, commit.Cause)
					continue
				} else if has {
					r.commit = commit.Offset
				}
				all[t.name] = append(all[t.name], claim{t, r})
			}
		}
	})
	return all
}

func (c *cycle) measureAt(ctx context.Context, leader kmsg.Requestor, layout side.Layout, led claims) {
	partitions := slices.Collect(maps.Keys(led))
	failures := map[side.Partition]string{}
	// Each edge is asked only for what the last one answered, so a frozen leader is waited for once.
	list := func(edge side.Edge) map[side.Partition]side.Offset {
		if len(partitions) == 0 {
			return nil
		}
		offsets := side.List(ctx, leader, partitions, edge)
		partitions = slices.DeleteFunc(partitions, func(p side.Partition) bool {
			if offsets[p].Cause != "" {
				failures[p] = offsets[p].Cause
			}
			return offsets[p].Cause != ""
		})
		return offsets
	}
	starts := list(side.Start)
	stables := list(side.StableEnd)
	ends := list(side.End)

	c.update(func() {
		for p, cause := range failures {
			for _, cl := range led[p] {
				cl.track.fail(c.number, cause)
			}
			delete(led, p)
		}
		for p, claimed := range led {
			for i := range claimed {
				r := &claimed[i].reading
				r.topicID = layout[p.Topic].ID
				r.at = ends[p].At
				r.start = starts[p].Offset
				r.stable = stables[p].Offset
				r.end = ends[p].Offset
				claimed[i].track.see(c.number, *r, c.interval)
			}
		}
	})
	c.peek(ctx, leader, layout, led)
}

// peek reads batch headers until each partition can be judged, and judges each
// as soon as it can be.
func (c *cycle) peek(ctx context.Context, leader kmsg.Requestor, layout side.Layout, led claims) {
	rounds := 0
	budget := peekBudget
	for _, claimed := range led {
		rounds = max(rounds, peekRounds+len(claimed))
	}
	for ; ; rounds-- {
		spans := c.judgeOrPlan(led, rounds == 0 || budget <= 0)
		if len(spans) == 0 {
			return
		}
		peeked := side.PeekSpans(ctx, leader, layout, spans)
		sent := 0
		for _, found := range peeked {
			sent += found.Sent
		}
		budget -= sent
		c.update(func() {
			for p, span := range spans {
				if peeked[p].Cause == causes.NoResponse {
					rounds = 1 // waiting once is enough
				}
				for _, cl := range led[p] {
					if b := cl.track.wantsPeek(c.interval); b != nil && b.next == span.Offset {
						b.take(span, peeked[p], sent, cl.reading)
					}
				}
			}
		})
	}
}

// judgeOrPlan judges the tracks that need no peek, or at last all, and removes
// them from led. It returns what to peek at next: a fetch can name a partition once.
func (c *cycle) judgeOrPlan(led claims, last bool) map[side.Partition]side.Span {
	spans := map[side.Partition]side.Span{}
	c.update(func() {
		for p, claimed := range led {
			led[p] = slices.DeleteFunc(claimed, func(cl claim) bool {
				b := cl.track.wantsPeek(c.interval)
				if b == nil || last {
					cl.track.judge(c.interval)
					return true
				}
				spans[p] = side.Span{Offset: b.next, Bytes: cmp.Or(b.bytes, firstPeekBytes)}
				return false
			})
			if len(led[p]) == 0 {
				delete(led, p)
			}
		}
	})
	return spans
}

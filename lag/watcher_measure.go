package lag

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/side"
)

// A measurement is a sample of one group's partition while a cycle puts it together.
type measurement struct {
	partition *watchedPartition // guarded by the Watcher's lock
	sample    offsetSample      // has only the commit and the ownership until the leader answers
}

// measurements holds, for each partition, one measurement for each group that reads it.
// The groups share the requests for that partition.
type measurements map[side.Partition][]measurement

// measure completes the samples of groups whose commits have been read, by asking the
// leaders of their partitions.
func (c *cycle) measure(ctx context.Context, answers []groupAnswer) {
	topics := map[string]bool{}
	c.updateDescribed(answers, func(g *watchedGroup, _ *side.Group) { g.addTopicsTo(topics) })
	if len(topics) == 0 {
		return
	}
	names := slices.Sorted(maps.Keys(topics))
	layout, err := side.AskAny(ctx, c.cluster, func(via kmsg.Requestor) (side.Layout, error) {
		return side.Locate(ctx, via, names)
	})
	if err != nil {
		c.updateDescribed(answers, func(g *watchedGroup, _ *side.Group) {
			for _, p := range g.partitions {
				p.fail(c.number, side.Cause(err))
			}
		})
		return
	}

	all := c.beginMeasurements(answers, layout)
	partitions := slices.AppendSeq(make([]side.Partition, 0, len(all)), maps.Keys(all))
	byLeader, leaderless := layout.ByLeader(partitions)
	c.update(func() {
		for _, l := range leaderless {
			c.failMeasurements(all[l.Partition], l.Cause)
		}
	})
	byLeader.Ask(watchingGroups, func(id int32, led []side.Partition) {
		leader := c.cluster.Broker(id)
		sampled := c.sampleBounds(ctx, leader, layout, led, all)
		c.peekAndEvaluate(ctx, leader, layout, sampled)
		c.checkEpochs(ctx, leader, sampled)
		c.findProducers(ctx, leader, sampled)
	})
}

// updateDescribed calls change, with c.mu held, for each group whose answer still stands.
func (c *cycle) updateDescribed(answers []groupAnswer, change func(*watchedGroup, *side.Group)) {
	c.update(func() {
		for _, answer := range answers {
			if g := c.groups[answer.Name]; g != nil && g.coordinator == answer.broker {
				change(g, answer.Group)
			}
		}
	})
}

// beginMeasurements pairs each of the groups' partitions with the commit that this
// cycle has read for it.
func (c *cycle) beginMeasurements(answers []groupAnswer, layout side.Layout) measurements {
	all := measurements{}
	c.updateDescribed(answers, func(g *watchedGroup, answer *side.Group) {
		if g.cycle == c.number {
			g.followLayout(layout)
			g.updateMemberTrends(c.interval)
		}
		maxTimeLag := c.timeLagLimits.of(answer.Name)
		for _, p := range g.partitions {
			if _, located := layout[p.name.Topic]; !located && g.cycle > c.number {
				continue // a later cycle has added it
			}
			if cause := commitFailure(answer, p.name); cause != "" {
				p.fail(c.number, cause)
				continue
			}
			sample := g.beginSample(p, answer)
			if maxTimeLag > 0 {
				sample.maxTimeLag = maxTimeLag
				sample.timestamps = g.timestampsOf(p.name.Topic)
			}
			if g.cycle == c.number {
				p.tellOwnerOfCommit(&sample, g.describedAt)
			}
			all[p.name] = append(all[p.name], measurement{partition: p, sample: sample})
		}
	})
	return all
}

// commitFailure says why an answer does not tell how far the group is in a partition.
func commitFailure(answer *side.Group, name side.Partition) string {
	commit, hasCommit := answer.Commits[name]
	_, hasLag := answer.ShareLag[name]
	startOffsetOnly := answer.Kind == side.Share && hasCommit && !hasLag
	if commit.Cause == "" && startOffsetOnly {
		return causes.NoShareLag
	}
	return commit.Cause
}

// failMeasurements makes a partition unknown for each group. The caller holds c.mu.
func (c *cycle) failMeasurements(ofPartition []measurement, cause string) {
	for _, m := range ofPartition {
		m.partition.fail(c.number, cause)
	}
}

// sampleBounds asks a leader for the bounds of its partitions, and gives each group's
// partition its sample. It returns the measurements that have succeeded, in a map of
// their own, since other leaders' goroutines are reading all.
func (c *cycle) sampleBounds(ctx context.Context, leader kmsg.Requestor, layout side.Layout, led []side.Partition, all measurements) measurements {
	// Each request leaves out the partitions that have failed, so a frozen leader is
	// waited for only once.
	failures := map[side.Partition]string{}
	list := func(edge side.Edge) map[side.Partition]side.Offset {
		if len(led) == 0 {
			return nil
		}
		offsets := side.ListOffsets(ctx, leader, led, edge)
		answered := led[:0]
		for _, name := range led {
			if cause := offsets[name].Cause; cause != "" {
				failures[name] = cause
			} else {
				answered = append(answered, name)
			}
		}
		led = answered
		return offsets
	}
	starts := list(side.Start)
	ends := list(side.End)
	// In this order, only an open transaction can put the last stable offset before the end.
	stableEnds := list(side.StableEnd)

	sampled := make(measurements, len(led))
	c.update(func() {
		for name, cause := range failures {
			c.failMeasurements(all[name], cause)
		}
		for _, name := range led {
			ofPartition := all[name]
			for i := range ofPartition {
				m := &ofPartition[i]
				m.sample.topicID = layout[name.Topic].ID
				m.sample.at = ends[name].At
				m.sample.start = starts[name].Offset
				m.sample.stableEnd = min(stableEnds[name].Offset, ends[name].Offset)
				m.sample.end = ends[name].Offset
				m.sample.leaderEpoch = ends[name].LeaderEpoch
				m.partition.learnIsolation(&m.sample)
				m.partition.observe(c.number, m.sample, c.interval)
			}
			sampled[name] = ofPartition
		}
	})
	return sampled
}

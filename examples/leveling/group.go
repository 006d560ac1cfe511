package main

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/assign/level"
)

// A group is a consumer group, and a tally of its work.
type group struct {
	label     string
	balancers []*level.Balancer
	backlogs  []int // in records, second by second

	mu    sync.Mutex
	next  map[int32]int64 // by partition
	tally tally
}

type tally struct {
	done, repeated, lost int
	longestWait          time.Duration
}

// A crew runs members until its context ends.
type crew struct {
	*cluster
	ctx     context.Context
	fail    context.CancelCauseFunc
	running sync.WaitGroup
}

func (c *crew) startGroup(label string, members int, leveling bool) (*group, error) {
	g := &group{label: label, next: map[int32]int64{}}
	name := c.newGroup(label)
	for range members {
		start := c.startStickyMember
		if leveling {
			start = c.startLevelingMember
		}
		if err := start(g, name); err != nil {
			return nil, err
		}
	}
	return g, nil
}

func (c *crew) startStickyMember(g *group, name string) error {
	_, err := c.startMember(g, name, kgo.CooperativeStickyBalancer())
	return err
}

func (c *crew) startLevelingMember(g *group, name string) error {
	lv, err := level.New()
	if err != nil {
		return err
	}
	cl, err := c.startMember(g, name, lv, kgo.CooperativeStickyBalancer())
	if err != nil {
		return err
	}
	g.balancers = append(g.balancers, lv)
	c.running.Go(func() {
		if err := lv.Run(c.ctx, cl); err != nil {
			c.fail(err)
		}
	})
	return nil
}

func (c *crew) startMember(g *group, name string, balancers ...kgo.GroupBalancer) (*kgo.Client, error) {
	cl, err := c.newClient(memberOpts(name, c.topic, balancers...)...)
	if err != nil {
		return nil, err
	}
	c.running.Go(func() {
		defer cl.Close()
		consume(c.ctx, cl, g.process)
	})
	return cl, nil
}

func (g *group) process(record *kgo.Record) {
	time.Sleep(recordCost)

	g.mu.Lock()
	defer g.mu.Unlock()
	next := g.next[record.Partition]
	if record.Offset < next {
		g.tally.repeated++
		return
	}
	g.next[record.Partition] = record.Offset + 1
	g.tally.done++
	g.tally.lost += int(record.Offset - next)
	g.tally.longestWait = max(g.tally.longestWait, time.Since(record.Timestamp))
}

func (g *group) count() tally {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.tally
}

// status adds up the members' counts, and has the leader's reason to hold back.
func (g *group) status() (total level.Status) {
	for _, lv := range g.balancers {
		s := lv.Status()
		total.Rebalances += s.Rebalances
		total.Moves += s.Moves
		if s.Hold != level.NotLeader {
			total.Hold = s.Hold
		}
	}
	return total
}

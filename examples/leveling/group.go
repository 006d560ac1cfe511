package main

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/assign/level"
)

// A group is a consumer group, and the counts of its work.
type group struct {
	label     string
	balancers []*level.Balancer // one for each member; empty under cooperative-sticky
	backlogs  []int             // in records, one for each second

	mu     sync.Mutex      // guards the fields below
	next   map[int32]int64 // by partition, the offset after the highest that has been processed
	counts workCounts
}

type workCounts struct {
	done        int // records processed for the first time
	repeated    int // records processed again
	lost        int // offsets that were skipped
	longestWait time.Duration
}

// A memberRunner runs the members of both groups until its context ends. fail ends it with an error.
type memberRunner struct {
	*cluster
	ctx     context.Context
	fail    context.CancelCauseFunc
	running sync.WaitGroup
}

func (c *memberRunner) startGroup(label string, members int, leveling bool) (*group, error) {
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

func (c *memberRunner) startStickyMember(g *group, name string) error {
	_, err := c.startMember(g, name, kgo.CooperativeStickyBalancer())
	return err
}

func (c *memberRunner) startLevelingMember(g *group, name string) error {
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

func (c *memberRunner) startMember(g *group, name string, balancers ...kgo.GroupBalancer) (*kgo.Client, error) {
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
		g.counts.repeated++
		return
	}
	g.next[record.Partition] = record.Offset + 1
	g.counts.done++
	g.counts.lost += int(record.Offset - next)
	g.counts.longestWait = max(g.counts.longestWait, time.Since(record.Timestamp))
}

func (g *group) count() workCounts {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.counts
}

// status adds up the members' counts. Its Hold is the leader's reason not to rebalance.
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

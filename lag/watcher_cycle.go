package lag

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/side"
	"example.com/kmon/internal/task"
)

const (
	cycleTimeout = time.Minute
	// gatherFor is how long groups wait for other coordinators' groups, so that
	// each leader is asked once for all of them.
	gatherFor = 250 * time.Millisecond
	// forgetDenied is how long a group stays after it was last allowed to be seen.
	// Whether it still exists cannot be known.
	forgetDenied = time.Hour
)

// A cycle is one sample of every group: first members and commits from the
// coordinators, then the logs' bounds from the leaders. In that order a commit
// is never ahead of its end. Each answer takes effect as it comes.
type cycle struct {
	*Watcher
	number uint64
}

// A listing is one broker's answer to which groups it has.
type listing struct {
	groups []*side.Group // those that are watched
	err    error
}

// A crew runs goroutines whose panics stay with it.
type crew struct{ sync.WaitGroup }

func (c *crew) do(work func()) {
	c.Go(func() {
		defer task.Recover("watching groups")
		work()
	})
}

func (c *cycle) sample() error {
	ctx, cancel := context.WithTimeout(c.ctx, cycleTimeout)
	defer cancel()
	brokers, err := c.cluster.Discover(ctx)
	if err != nil {
		c.conclude(err)
		c.update(func() {
			for _, g := range c.groups {
				g.fail(c.number, side.Cause(err))
			}
		})
		return fmt.Errorf("kmon: no broker can be reached: %w", err)
	}

	var (
		all, listers crew
		described    = make(chan []*side.Group, 2*len(brokers))
		answers      = make([]listing, len(brokers))
		readers      crew
	)
	read := func(broker int32, groups []*side.Group) {
		readers.do(func() {
			side.ReadGroups(ctx, c.cluster.Broker(broker), groups)
			c.record(groups...)
			select {
			case described <- groups:
			case <-ctx.Done():
			}
		})
	}
	defer all.Wait()
	defer close(described)
	defer readers.Wait()
	all.do(func() { gather(described, func(wave []*side.Group) { all.do(func() { c.measure(ctx, wave) }) }) })

	for i, broker := range brokers {
		listers.do(func() {
			groups, err := side.ListGroups(ctx, c.cluster.Broker(broker))
			answers[i] = listing{slices.DeleteFunc(groups, func(g *side.Group) bool { return !c.watches(g.Name) }), err}
			read(broker, answers[i].groups)
		})
	}
	listers.Wait()

	listings := map[int32]listing{}
	failed := 0
	for i, l := range answers {
		listings[brokers[i]] = l
		if l.err != nil && !c.onlyNamed() {
			failed++
			err = cmp.Or(err, l.err)
		}
	}
	c.conclude(err)
	for broker, groups := range c.findUnlisted(ctx, listings) {
		read(broker, groups)
	}
	if failed == len(brokers) {
		return fmt.Errorf("kmon: no broker lists its groups: %w", err)
	}
	return nil
}

// gather passes groups on in waves, so that a slow coordinator delays only its own.
func gather(described <-chan []*side.Group, pass func([]*side.Group)) {
	for wave := range described {
		for open, late := true, time.After(gatherFor); open; {
			var more []*side.Group
			select {
			case more, open = <-described:
				wave = slices.Concat(wave, more)
			case <-late:
				open = false
			}
		}
		pass(wave)
	}
}

// findUnlisted returns, by coordinator, the known groups that no broker listed.
// Only asking tells whether such a group is gone, denied or on the move.
func (c *cycle) findUnlisted(ctx context.Context, listings map[int32]listing) map[int32][]*side.Group {
	unlisted := map[string]bool{}
	c.mu.Lock()
	for name := range c.groups {
		unlisted[name] = true
	}
	c.mu.Unlock()
	for _, l := range listings {
		for _, g := range l.groups {
			delete(unlisted, g.Name)
		}
	}
	if len(unlisted) == 0 {
		return nil
	}

	names := slices.Sorted(maps.Keys(unlisted))
	coordinators, err := side.First(ctx, c.cluster, func(via kmsg.Requestor) (map[string]side.Coordinator, error) {
		return side.FindCoordinators(ctx, via, names)
	})
	byBroker := map[int32][]*side.Group{}
	for _, name := range names {
		coordinator, found := coordinators[name]
		g := &side.Group{Name: name, Cause: coordinator.Cause}
		if !found {
			g.Cause = side.Cause(err)
		} else if err := listings[coordinator.Broker].err; err != nil && side.Cause(err) == causes.NoResponse {
			g.Cause = cmp.Or(g.Cause, causes.NoResponse) // waiting once is enough
		}
		if g.Cause != "" {
			c.record(g)
		} else {
			byBroker[coordinator.Broker] = append(byBroker[coordinator.Broker], g)
		}
	}
	return byBroker
}

// record takes in what coordinators said.
func (c *cycle) record(groups ...*side.Group) {
	c.update(func() {
		now := time.Now()
		for _, said := range groups {
			g := c.groups[said.Name]
			if g == nil {
				g = newWatchedGroup(said.Name)
				c.groups[said.Name] = g
			}
			if g.cycle > c.number {
				continue
			}
			gone := said.Cause == kerr.GroupIDNotFound.Message
			hidden := said.Cause == kerr.GroupAuthorizationFailed.Message && !g.at.IsZero() && now.Sub(g.at) > forgetDenied
			switch {
			case (gone || hidden) && !c.named[said.Name]:
				delete(c.groups, said.Name)
			case gone:
				*g = *newWatchedGroup(said.Name)
				g.fail(c.number, said.Cause)
			case said.Cause != "":
				g.fail(c.number, said.Cause)
			default:
				g.describe(c.number, said, now)
			}
		}
	})
}

// conclude notes why groups may be missing, if they may.
func (c *cycle) conclude(err error) {
	c.update(func() {
		if c.number > c.failureOf {
			c.failure = ""
			c.failureOf = c.number
			if err != nil {
				c.failure = side.Cause(err)
			}
		}
	})
}

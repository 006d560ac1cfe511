package lag

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/side"
	"example.com/kmon/internal/task"
)

const (
	cycleTimeout = time.Minute
	// mergeWindow is how long one coordinator's groups wait for those of the others, so
	// that each leader is asked once for all of them.
	mergeWindow = 250 * time.Millisecond
	// deniedGroupTTL is how long a group is still reported after the Watcher was last
	// authorized to describe it. A denial does not tell whether the group still exists.
	deniedGroupTTL = time.Hour
)

// A cycle takes one sample of every group. It first reads members and commits from the
// coordinators, and then the logs' bounds from the leaders. In that order, a commit is
// never ahead of the log end that it is compared with. Each answer takes effect as it
// comes, so a slow broker delays only its own groups and partitions.
type cycle struct {
	*Watcher
	number uint64 // counts from 1
}

// A groupList is one broker's answer to ListGroups. It may have both groups and an error.
type groupList struct {
	groups []*side.Group // only those that are watched
	err    error
}

// sample returns when every request of the cycle has ended.
func (c *cycle) sample() error {
	ctx, cancel := context.WithTimeout(c.ctx, cycleTimeout)
	defer cancel()
	brokers, err := c.cluster.Discover(ctx)
	if err != nil {
		c.setFailure(err)
		c.update(func() {
			for _, g := range c.groups {
				g.fail(c.number, side.Cause(err))
			}
		})
		return fmt.Errorf("kmon: no broker can be reached: %w", err)
	}

	// Each broker sends at most twice: the groups that it listed, and those that it did not.
	described := make(chan []*side.Group, 2*len(brokers))
	measuring := task.Group{Doing: watchingGroups}
	defer measuring.Wait()
	defer close(described)
	measuring.Go(func() {
		for groups := range described {
			merged := mergeArrivals(groups, described)
			measuring.Go(func() { c.measure(ctx, merged) })
		}
	})
	return c.readGroups(ctx, brokers, described)
}

// mergeArrivals returns groups together with all that arrive within mergeWindow.
func mergeArrivals(groups []*side.Group, arrivals <-chan []*side.Group) []*side.Group {
	windowEnded := time.After(mergeWindow)
	for {
		select {
		case more, open := <-arrivals:
			if !open {
				return groups
			}
			groups = slices.Concat(groups, more)
		case <-windowEnded:
			return groups
		}
	}
}

// readGroups reads the members and commits of every watched group, and sends each
// coordinator's groups to described as soon as they are read. It sends nothing after
// it has returned.
func (c *cycle) readGroups(ctx context.Context, brokers []int32, described chan<- []*side.Group) error {
	reading := task.Group{Doing: watchingGroups}
	defer reading.Wait()
	startReading := func(coordinator int32, groups []*side.Group) {
		reading.Go(func() {
			side.ReadGroups(ctx, c.cluster.Broker(coordinator), groups)
			c.recordGroups(groups...)
			select {
			case described <- groups:
			case <-ctx.Done():
			}
		})
	}

	lists := c.listGroups(ctx, brokers, startReading)
	failed, err := c.listFailures(brokers, lists)
	c.setFailure(err)
	for coordinator, groups := range c.locateUnlisted(ctx, lists) {
		startReading(coordinator, groups)
	}
	if failed == len(brokers) {
		return fmt.Errorf("kmon: no broker lists its groups: %w", err)
	}
	return nil
}

// listGroups asks all brokers at once for their groups, and calls listed as each answers.
// It returns the answers by broker.
func (c *cycle) listGroups(ctx context.Context, brokers []int32, listed func(broker int32, groups []*side.Group)) map[int32]groupList {
	answers := make([]groupList, len(brokers))
	listing := task.Group{Doing: watchingGroups}
	for i, broker := range brokers {
		listing.Go(func() {
			groups, err := side.ListGroups(ctx, c.cluster.Broker(broker))
			groups = slices.DeleteFunc(groups, func(g *side.Group) bool { return !c.watches(g.Name) })
			answers[i] = groupList{groups: groups, err: err}
			listed(broker, groups)
		})
	}
	listing.Wait()

	lists := map[int32]groupList{}
	for i, broker := range brokers {
		lists[broker] = answers[i]
	}
	return lists
}

// listFailures returns how many brokers failed to list groups that may be watched, and
// the error of the first.
func (c *cycle) listFailures(brokers []int32, lists map[int32]groupList) (failed int, first error) {
	if c.onlyNamed() {
		return 0, nil
	}
	for _, broker := range brokers {
		if err := lists[broker].err; err != nil {
			failed++
			first = cmp.Or(first, err)
		}
	}
	return failed, first
}

// locateUnlisted returns, by coordinator, the known groups that no broker listed. Only
// describing such a group tells whether it is deleted, denied or moving to another
// coordinator. A group whose coordinator cannot be asked is recorded as failed.
func (c *cycle) locateUnlisted(ctx context.Context, lists map[int32]groupList) map[int32][]*side.Group {
	names := c.unlistedNames(lists)
	if len(names) == 0 {
		return nil
	}
	coordinators, err := side.AskAny(ctx, c.cluster, func(via kmsg.Requestor) (map[string]side.Coordinator, error) {
		return side.FindCoordinators(ctx, via, names)
	})

	byCoordinator := map[int32][]*side.Group{}
	for _, name := range names {
		g := &side.Group{Name: name}
		coordinator, found := coordinators[name]
		switch {
		case !found:
			g.Cause = side.Cause(err)
		case coordinator.Cause != "":
			g.Cause = coordinator.Cause
		case lists[coordinator.Broker].timedOut():
			g.Cause = causes.NoResponse // a cycle does not wait for the same broker again
		}
		if g.Cause != "" {
			c.recordGroups(g)
			continue
		}
		byCoordinator[coordinator.Broker] = append(byCoordinator[coordinator.Broker], g)
	}
	return byCoordinator
}

func (l groupList) timedOut() bool { return l.err != nil && side.Cause(l.err) == causes.NoResponse }

// unlistedNames returns the sorted names of the known groups that are in none of the lists.
func (c *cycle) unlistedNames(lists map[int32]groupList) []string {
	unlisted := map[string]bool{}
	c.mu.Lock()
	for name := range c.groups {
		unlisted[name] = true
	}
	c.mu.Unlock()
	for _, list := range lists {
		for _, g := range list.groups {
			delete(unlisted, g.Name)
		}
	}
	if len(unlisted) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(unlisted))
}

// recordGroups applies the coordinators' answers to the Watcher's groups.
func (c *cycle) recordGroups(answers ...*side.Group) {
	c.update(func() {
		now := time.Now()
		for _, answer := range answers {
			c.recordGroup(answer, now)
		}
	})
}

// recordGroup applies one answer. The caller holds c.mu.
func (c *cycle) recordGroup(answer *side.Group, now time.Time) {
	g := c.groups[answer.Name]
	if g == nil {
		g = newWatchedGroup(answer.Name)
		c.groups[answer.Name] = g
	}
	if g.cycle > c.number {
		return
	}
	deleted := answer.Cause == kerr.GroupIDNotFound.Message
	denied := answer.Cause == kerr.GroupAuthorizationFailed.Message
	deniedForLong := denied && !g.describedAt.IsZero() && now.Sub(g.describedAt) > deniedGroupTTL
	switch {
	case (deleted || deniedForLong) && !c.named[answer.Name]:
		delete(c.groups, answer.Name)
	case deleted:
		*g = *newWatchedGroup(answer.Name)
		g.fail(c.number, answer.Cause)
	case answer.Cause != "":
		g.fail(c.number, answer.Cause)
	default:
		g.setDescription(c.number, answer, now)
	}
}

// setFailure sets [Watcher.Failure] to the cause of err, or clears it if err is nil.
func (c *cycle) setFailure(err error) {
	c.update(func() {
		if c.number <= c.failureCycle {
			return
		}
		c.failureCycle = c.number
		c.failure = ""
		if err != nil {
			c.failure = side.Cause(err)
		}
	})
}

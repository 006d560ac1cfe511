package lag

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/kmon/internal/side"
	"example.com/kmon/internal/task"
)

const (
	cycleTimeout = time.Minute
	// mergeWindow is how long one coordinator's groups wait for those of the others, so
	// that each leader is asked once for all of them.
	mergeWindow = 250 * time.Millisecond
)

// A cycle takes one sample of every group. It first reads members and commits from the
// coordinators, and then the logs' bounds from the leaders. In that order, a commit is
// never ahead of the log end that it is compared with. Each answer takes effect as it
// comes, so a slow broker delays only its own groups and partitions.
type cycle struct {
	*Watcher
	number  uint64  // counts from 1
	brokers []int32 // set before anything else is asked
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

	c.brokers = brokers
	c.update(func() { c.deleted.expire(time.Now()) })

	described := make(chan []groupAnswer, len(brokers))
	measuring := task.Group{Doing: watchingGroups}
	defer measuring.Wait()
	defer close(described)
	measuring.Go(func() {
		for answers := range described {
			merged := mergeArrivals(answers, described)
			measuring.Go(func() { c.measure(ctx, merged) })
		}
	})
	return c.readGroups(ctx, described)
}

// mergeArrivals returns answers together with all that arrive within mergeWindow.
func mergeArrivals(answers []groupAnswer, arrivals <-chan []groupAnswer) []groupAnswer {
	windowEnded := time.After(mergeWindow)
	for {
		select {
		case more, open := <-arrivals:
			if !open {
				return answers
			}
			answers = slices.Concat(answers, more)
		case <-windowEnded:
			return answers
		}
	}
}

// readGroups reads the members and commits of every watched group, and sends each
// coordinator's good answers to described as soon as they are read. It sends nothing
// after it has returned.
func (c *cycle) readGroups(ctx context.Context, described chan<- []groupAnswer) error {
	reading := task.Group{Doing: watchingGroups}
	defer reading.Wait()
	startReading := func(broker int32, groups []*side.Group, located bool) {
		reading.Go(func() {
			side.ReadGroups(ctx, c.cluster.Broker(broker), groups)
			if !located {
				groups = c.withoutStaleAnswers(ctx, broker, groups)
			}
			good := c.recordAnswers(broker, groups)
			select {
			case described <- good:
			case <-ctx.Done():
			}
		})
	}

	lists := c.listGroups(ctx, func(broker int32, groups []*side.Group) { startReading(broker, groups, false) })
	failed, err := c.listFailures(lists)
	c.setFailure(err)

	listed := listedNames(lists)
	locateAndRead := func(names []string) {
		for coordinator, groups := range c.locate(ctx, names, lists, listed) {
			startReading(coordinator, groups, true)
		}
	}
	locateAndRead(c.unlistedNames(listed))
	reading.Wait()
	locateAndRead(c.unansweredNames(listed))
	if failed == len(c.brokers) {
		return fmt.Errorf("kmon: no broker lists its groups: %w", err)
	}
	return nil
}

// listGroups asks all brokers at once for their groups, and calls listed as each answers.
// It returns the answers by broker.
func (c *cycle) listGroups(ctx context.Context, listed func(broker int32, groups []*side.Group)) map[int32]groupList {
	brokers := c.brokers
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
func (c *cycle) listFailures(lists map[int32]groupList) (failed int, first error) {
	if c.onlyNamed() {
		return 0, nil
	}
	for _, broker := range c.brokers {
		if err := lists[broker].err; err != nil {
			failed++
			first = cmp.Or(first, err)
		}
	}
	return failed, first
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

package lag

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/side"
)

// deniedGroupTTL is how long a group is still reported after the Watcher was last
// authorized to describe it. A denial does not tell whether the group still exists.
const deniedGroupTTL = time.Hour

// A groupAnswer is a group as one broker has described it.
type groupAnswer struct {
	*side.Group
	broker int32
}

// withoutStaleAnswers drops the answers that may come from a former coordinator, which can
// go on listing a group. A group that is left with no answer is looked up afterwards.
func (c *cycle) withoutStaleAnswers(ctx context.Context, broker int32, answers []*side.Group) []*side.Group {
	var believed, rivals []*side.Group
	var rivalNames []string
	c.mu.Lock()
	for _, answer := range answers {
		g := c.groups[answer.Name]
		hasOtherCoordinator := g != nil && g.failure == "" && g.coordinator != broker
		disowned := answer.Cause == kerr.NotCoordinator.Message || answer.Cause == kerr.GroupIDNotFound.Message
		switch {
		case disowned || (hasOtherCoordinator && answer.Cause != ""):
		case hasOtherCoordinator:
			rivals = append(rivals, answer)
			rivalNames = append(rivalNames, answer.Name)
		default:
			believed = append(believed, answer)
		}
	}
	c.mu.Unlock()

	coordinators, _ := c.findCoordinators(ctx, rivalNames) // without them, the later answer stands
	for _, answer := range rivals {
		coordinator, found := coordinators[answer.Name]
		if !found || coordinator.Cause != "" || coordinator.Broker == broker {
			believed = append(believed, answer)
		}
	}
	return believed
}

func (c *cycle) findCoordinators(ctx context.Context, names []string) (map[string]side.Coordinator, error) {
	if len(names) == 0 {
		return nil, nil
	}
	return side.AskAny(ctx, c.cluster, func(via kmsg.Requestor) (map[string]side.Coordinator, error) {
		return side.FindCoordinators(ctx, via, names)
	})
}

// locate returns the named groups by coordinator. Only describing a group there tells
// whether it is deleted, denied or moving to another broker. A group whose coordinator
// cannot be asked is recorded as failed.
func (c *cycle) locate(ctx context.Context, names []string, lists map[int32]groupList, listed map[string]bool) map[int32][]*side.Group {
	coordinators, err := c.findCoordinators(ctx, names)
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
			c.recordAnswers(coordinator.Broker, []*side.Group{g})
			continue
		}
		list, asked := lists[coordinator.Broker]
		g.Unlisted = asked && list.err == nil && !listed[name]
		byCoordinator[coordinator.Broker] = append(byCoordinator[coordinator.Broker], g)
	}
	return byCoordinator
}

func (l groupList) timedOut() bool { return l.err != nil && side.Cause(l.err) == causes.NoResponse }

// unlistedNames returns the sorted names of the known groups that are in none of the lists.
func (c *cycle) unlistedNames(listed map[string]bool) []string {
	var unlisted []string
	c.mu.Lock()
	defer c.mu.Unlock()
	for name := range c.groups {
		if !listed[name] {
			unlisted = append(unlisted, name)
		}
	}
	slices.Sort(unlisted)
	return unlisted
}

// unansweredNames returns the sorted names of the listed groups for which this cycle has
// recorded no answer.
func (c *cycle) unansweredNames(listed map[string]bool) []string {
	var unanswered []string
	c.mu.Lock()
	defer c.mu.Unlock()
	for name := range listed {
		if g := c.groups[name]; g == nil || g.cycle < c.number {
			unanswered = append(unanswered, name)
		}
	}
	slices.Sort(unanswered)
	return unanswered
}

func listedNames(lists map[int32]groupList) map[string]bool {
	names := map[string]bool{}
	for _, list := range lists {
		for _, g := range list.groups {
			names[g.Name] = true
		}
	}
	return names
}

// recordAnswers applies a broker's answers to the Watcher's groups, and returns the good ones.
func (c *cycle) recordAnswers(broker int32, groups []*side.Group) (good []groupAnswer) {
	c.update(func() {
		now := time.Now()
		for _, g := range groups {
			answer := groupAnswer{Group: g, broker: broker}
			if known := c.groups[g.Name]; g.Cause == kerr.GroupIDNotFound.Message && known != nil && known.outlastsDeletion(now) {
				answer.Group = &side.Group{Name: g.Name, Kind: known.description.Kind, State: emptyState}
			}
			c.recordAnswer(answer, now)
			if answer.Cause == "" {
				good = append(good, answer)
			}
		}
	})
	return good
}

// recordAnswer applies one answer. The caller holds c.mu.
func (c *cycle) recordAnswer(answer groupAnswer, now time.Time) {
	g := c.groups[answer.Name]
	if g == nil {
		g = newWatchedGroup(answer.Name)
		c.groups[answer.Name] = g
	}
	hasBetterAnswer := g.cycle == c.number && g.failure == "" && answer.Cause != ""
	if g.cycle > c.number || hasBetterAnswer {
		return
	}
	deleted := answer.Cause == kerr.GroupIDNotFound.Message
	denied := answer.Cause == kerr.GroupAuthorizationFailed.Message
	deniedForLong := denied && !g.describedAt.IsZero() && now.Sub(g.describedAt) > deniedGroupTTL
	if deleted {
		c.deleted.add(g)
	}
	switch {
	case (deleted || deniedForLong) && !c.named[answer.Name]:
		delete(c.groups, answer.Name)
	case deleted:
		*g = *newWatchedGroup(answer.Name)
		g.fail(c.number, answer.Cause)
	case answer.Cause != "":
		g.fail(c.number, answer.Cause)
	default:
		c.deleted.restore(g)
		g.coordinator = answer.broker
		g.followFilter(c.topics, answer.Group)
		g.setDescription(c.number, answer.Group, now)
	}
}

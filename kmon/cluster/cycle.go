package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/side"
)

// patience is how long a cycle waits for its errands before it publishes without them.
const patience = time.Second

// A cycle reads the metadata, then runs an errand for each other question.
type cycle struct {
	*View
	everything bool // ask even what is not due, or is being asked already

	began   time.Time
	before  observations
	errands sync.WaitGroup
}

// An errand names a job that is not begun again while it is under way, so that
// requests cannot pile up on a silent broker.
type errand struct {
	about  string
	broker int32
}

// sample returns once it has published, which may be before its errands end.
func (c *cycle) sample() error {
	c.began = time.Now()
	l, err := c.readLayout()
	c.update(func(o *observations) { o.layout.record(l, err, c.began, c.interval) })
	c.before = c.observations()

	if known := c.before.layout.fresh(c.began); known != nil {
		c.visitBrokers(known)
	}
	if err == nil {
		c.askCluster(l)
	}
	c.publishSoon()
	if err != nil {
		return fmt.Errorf("kmon: reading the cluster's metadata: %w", err)
	}
	return nil
}

func (c *cycle) readLayout() (*layout, error) {
	if err := c.discover(c.brokers); err != nil {
		return nil, err
	}
	return askAny(c.ctx, c.brokers, askLayout)
}

func (c *cycle) discover(brokers *side.Cluster) error {
	ctx, cancel := context.WithTimeout(c.ctx, answerTimeout)
	defer cancel()
	_, err := brokers.Discover(ctx)
	return err
}

// askAny takes the first broker's answer or refusal: the others would refuse too.
func askAny[T any](ctx context.Context, brokers *side.Cluster, ask func(context.Context, kmsg.Requestor) (*T, error)) (*T, error) {
	type answer struct {
		value   *T
		refusal error
	}
	waiting, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	a, err := side.First(waiting, brokers, func(via kmsg.Requestor) (answer, error) {
		value, err := ask(ctx, via)
		if refusalOf(err) != "" {
			return answer{refusal: err}, nil
		}
		return answer{value: value}, err
	})
	if err != nil {
		return nil, err
	}
	return a.value, a.refusal
}

func (c *cycle) askCluster(l *layout) {
	if c.everything || c.before.quorum.due(c.began, 0) {
		c.start(errand{about: "quorum"}, func() {
			_ = c.discover(c.controller) // failing that, the brokers known so far will do
			q, err := askAny(c.ctx, c.controller, askQuorum)
			c.update(func(o *observations) { o.quorum.record(q, err, c.began, c.interval) })
		})
	}
	if c.everything || c.before.reassignments.due(c.began, 0) {
		c.start(errand{about: "reassignments"}, func() {
			moving, err := askAny(c.ctx, c.controller, askReassignments)
			c.update(func(o *observations) { o.reassignments.record(moving, err, c.began, c.interval) })
		})
	}
	if c.everything || c.before.configs.due(c.began, c.costlyRest()) || c.before.configs.value.lacks(l.topics) {
		c.start(errand{about: "configs"}, func() {
			all, err := askAny(c.ctx, c.brokers, func(ctx context.Context, via kmsg.Requestor) (*configs, error) {
				return askConfigs(ctx, via, l.topics)
			})
			c.update(func(o *observations) { o.configs.record(all, err, c.began, costlyEvery*c.interval) })
		})
	}
}

// costlyRest is half an interval short, so that jitter cannot make it miss a cycle.
func (c *cycle) costlyRest() time.Duration { return costlyEvery*c.interval - c.interval/2 }

func (c *cycle) visitBrokers(l *layout) {
	c.update(func(o *observations) {
		maps.DeleteFunc(o.brokers, func(id int32, _ brokerReadings) bool {
			return !slices.ContainsFunc(l.brokers, func(b Broker) bool { return b.ID == id })
		})
	})
	led := l.byLeader()
	for _, b := range l.brokers {
		c.start(errand{"broker", b.ID}, func() { c.visit(b.ID, led[b.ID]) })
	}
}

// visit asks one thing after another, so that a slow disk cannot delay the ping.
func (c *cycle) visit(id int32, led []side.Partition) {
	broker := c.brokers.Broker(id)
	before := c.before.brokers[id]
	record := func(change func(*brokerReadings)) {
		c.update(func(o *observations) {
			readings := o.brokers[id]
			change(&readings)
			o.brokers[id] = readings
		})
	}

	err := ping(c.ctx, broker)
	record(func(r *brokerReadings) { r.ping.record(&struct{}{}, err, c.began, c.interval) })
	if err != nil {
		return
	}
	if len(led) > 0 && (c.everything || before.writes.due(c.began, 0)) {
		w, err := askWrites(c.ctx, broker, led, before.writes.fresh(c.began), min(c.interval/2, time.Second))
		record(func(r *brokerReadings) { r.writes.record(w, err, c.began, c.interval) })
	}
	if c.everything || before.logs.due(c.began, c.costlyRest()) {
		l, err := askLogs(c.ctx, broker)
		record(func(r *brokerReadings) { r.logs.record(l, err, c.began, costlyEvery*c.interval) })
	}
}

func (c *cycle) start(e errand, work func()) {
	c.mu.Lock()
	wanted := c.everything || c.underWay[e] == 0
	if wanted {
		c.underWay[e]++
	}
	c.mu.Unlock()
	if !wanted {
		return
	}
	c.errands.Add(1)
	c.spawn(work, func() {
		defer c.errands.Done()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.underWay[e]--
		if c.underWay[e] == 0 {
			delete(c.underWay, e)
		}
	})
}

// publishSoon publishes when the errands end and, if some are slow, before that too.
func (c *cycle) publishSoon() {
	published := make(chan struct{})
	c.spawn(func() {
		c.errands.Wait()
		c.publish()
	}, func() { close(published) })

	overdue := time.NewTimer(min(patience, c.interval))
	defer overdue.Stop()
	select {
	case <-published:
	case <-overdue.C:
		c.publish()
	}
}

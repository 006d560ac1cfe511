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

// publishTimeout is how long a cycle waits for its jobs before it publishes without them.
const publishTimeout = time.Second

// A cycle is one sample of the cluster. It reads the metadata, and then starts a job in
// the background for each broker and for each other request.
type cycle struct {
	*View
	// force is true if every request is sent, even one that is not due or still in flight.
	force bool

	began time.Time
	// before is what was known once this cycle had read the metadata.
	before observations
	jobs   sync.WaitGroup
}

// A jobKey identifies a job. One that has not ended is not started again, so that
// requests cannot pile up on a broker that does not respond.
type jobKey struct {
	name   string
	broker int32 // 0 unless the job is for one broker
}

// sample returns once it has published, which may be before its jobs have ended.
func (c *cycle) sample() error {
	c.began = time.Now()
	meta, err := c.readMetadata()
	c.update(func(o *observations) { o.metadata.record(meta, err, c.began, c.interval) })
	c.before = c.observations()

	if known := c.before.metadata.fresh(c.began); known != nil {
		c.startBrokerJobs(known)
	}
	if err == nil {
		c.startClusterJobs(meta)
	}
	c.publishSoon()
	if err != nil {
		return fmt.Errorf("kmon: reading the cluster's metadata: %w", err)
	}
	return nil
}

func (c *cycle) readMetadata() (*metadata, error) {
	if err := c.discover(c.brokers); err != nil {
		return nil, err
	}
	meta, err := requestAnyBroker(c.ctx, c.brokers, requestMetadata)
	if err != nil {
		return nil, err
	}
	meta.keepTopics(c.topics)
	return meta, nil
}

func (c *cycle) discover(brokers *side.Cluster) error {
	ctx, cancel := context.WithTimeout(c.ctx, requestTimeout)
	defer cancel()
	_, err := brokers.Discover(ctx)
	return err
}

// requestAnyBroker returns the first response from any broker. A refusal counts as a
// response, since the other brokers would refuse too.
func requestAnyBroker[T any](ctx context.Context, brokers *side.Cluster, request func(context.Context, kmsg.Requestor) (*T, error)) (*T, error) {
	type response struct {
		value   *T
		refusal error
	}
	waiting, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	first, err := side.AskAny(waiting, brokers, func(via kmsg.Requestor) (response, error) {
		value, err := request(ctx, via)
		if refusalOf(err) != "" {
			return response{refusal: err}, nil
		}
		return response{value: value}, err
	})
	if err != nil {
		return nil, err
	}
	return first.value, first.refusal
}

func (c *cycle) startClusterJobs(meta *metadata) {
	if c.force || c.before.quorum.due(c.began, 0) {
		c.startJob(jobKey{name: "quorum"}, c.sampleQuorum)
	}
	if c.force || c.before.reassignments.due(c.began, 0) {
		c.startJob(jobKey{name: "reassignments"}, c.sampleReassignments)
	}
	configs := &c.before.configs
	if c.force || configs.due(c.began, c.costlyPause()) || configs.value.lacks(meta.topics) {
		c.startJob(jobKey{name: "configs"}, func() { c.sampleConfigs(meta.topics) })
	}
}

func (c *cycle) sampleQuorum() {
	_ = c.discover(c.controller) // if this fails, the brokers that are already known will do
	described, err := requestAnyBroker(c.ctx, c.controller, describeQuorum)
	c.update(func(o *observations) { o.quorum.record(described, err, c.began, c.interval) })
}

func (c *cycle) sampleReassignments() {
	moving, err := requestAnyBroker(c.ctx, c.controller, listReassignments)
	if err == nil {
		maps.DeleteFunc(*moving, func(p side.Partition, _ []int32) bool { return !c.topics.Selects(p.Topic) })
	}
	c.update(func(o *observations) { o.reassignments.record(moving, err, c.began, c.interval) })
}

func (c *cycle) sampleConfigs(topics []topicMetadata) {
	described, err := requestAnyBroker(c.ctx, c.brokers, func(ctx context.Context, via kmsg.Requestor) (*configs, error) {
		return describeConfigs(ctx, via, topics)
	})
	c.update(func(o *observations) { o.configs.record(described, err, c.began, costlyEvery*c.interval) })
}

// costlyPause is the least time between requests that have large responses. It is half an
// interval short of their period, so that jitter cannot make one miss its cycle.
func (c *cycle) costlyPause() time.Duration { return costlyEvery*c.interval - c.interval/2 }

// startBrokerJobs also forgets the brokers that are no longer listed.
func (c *cycle) startBrokerJobs(meta *metadata) {
	c.update(func(o *observations) {
		maps.DeleteFunc(o.brokers, func(id int32, _ brokerQueries) bool {
			return !slices.ContainsFunc(meta.brokers, func(b Broker) bool { return b.ID == id })
		})
	})
	led := meta.byLeader()
	for _, b := range meta.brokers {
		c.startJob(jobKey{name: "broker", broker: b.ID}, func() { c.sampleBroker(b.ID, led[b.ID]) })
	}
}

// sampleBroker sends its requests one after another, with the ping first, so that a slow
// disk cannot make the broker look unresponsive.
func (c *cycle) sampleBroker(id int32, led []side.Partition) {
	broker := c.brokers.Broker(id)
	before := c.before.brokers[id]
	record := func(change func(*brokerQueries)) {
		c.update(func(o *observations) {
			queries := o.brokers[id]
			change(&queries)
			o.brokers[id] = queries
		})
	}

	err := ping(c.ctx, broker)
	record(func(q *brokerQueries) { q.ping.record(&struct{}{}, err, c.began, c.interval) })
	if err != nil {
		return
	}
	if c.force || before.release.due(c.began, 0) {
		running, err := requestRelease(c.ctx, broker)
		record(func(q *brokerQueries) { q.release.record(running, err, c.began, c.interval) })
	}
	writesDue := c.force || before.writes.due(c.began, 0)
	if writesDue && len(led) > 0 {
		ends, err := c.readWrites(broker, led, before.writes.fresh(c.began))
		record(func(q *brokerQueries) { q.writes.record(ends, err, c.began, c.interval) })
	}
	if c.force || before.logs.due(c.began, c.costlyPause()) {
		dirs, err := describeLogDirs(c.ctx, broker)
		record(func(q *brokerQueries) { q.logs.record(dirs, err, c.began, costlyEvery*c.interval) })
	}
}

// readWrites asks for the starts first, so that none can lie past the end of its log.
func (c *cycle) readWrites(leader kmsg.Requestor, led []side.Partition, earlier *writes) (*writes, error) {
	var starts map[side.Partition]side.Offset
	if c.partitionReaders.Load() > 0 {
		starts = side.ListOffsets(c.ctx, leader, led, side.Start)
	}
	minRateSpan := min(c.interval/2, time.Second)
	w, err := listLogEnds(c.ctx, leader, led, earlier, minRateSpan)
	if err != nil {
		return nil, err
	}
	w.starts = starts
	return w, nil
}

func (c *cycle) startJob(key jobKey, work func()) {
	c.mu.Lock()
	wanted := c.force || c.activeJobs[key] == 0
	if wanted {
		c.activeJobs[key]++
	}
	c.mu.Unlock()
	if !wanted {
		return
	}
	c.jobs.Add(1)
	c.spawn(work, func() { c.endJob(key) })
}

func (c *cycle) endJob(key jobKey) {
	defer c.jobs.Done()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.activeJobs[key]--
	if c.activeJobs[key] == 0 {
		delete(c.activeJobs, key)
	}
}

// publishSoon publishes when the jobs have ended. If some are slow, it also publishes
// before that, without their results.
func (c *cycle) publishSoon() {
	published := make(chan struct{})
	c.spawn(func() {
		c.jobs.Wait()
		c.publish()
	}, func() { close(published) })

	overdue := time.NewTimer(min(publishTimeout, c.interval))
	defer overdue.Stop()
	select {
	case <-published:
	case <-overdue.C:
		c.publish()
	}
}

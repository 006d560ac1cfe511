package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/assign"
	"example.com/kmon/kmon"
)

const (
	// maxPollRecords is how far one poll can take a partition's backlog past its limit.
	maxPollRecords = 1000
	// pollTimeout keeps marks and resumes going while polls return nothing.
	pollTimeout = 100 * time.Millisecond
	// drainTimeout is how long a revoke or a shutdown waits for the records in flight. With
	// cancelTimeout and commitTimeout, it must be well under kgo.RebalanceTimeout, 60 s by default.
	drainTimeout  = 25 * time.Second
	commitTimeout = 10 * time.Second
)

// A pool shares its workers among the partitions that the member has.
type pool struct {
	client  *kgo.Client
	tracker *kmon.JobTracker
	handle  handler
	workers semaphore

	// partitions needs no lock, because no callback runs between a poll and AllowRebalance.
	partitions map[partitionID]*partition
}

type partitionID struct {
	topic string
	index int32
}

func (id partitionID) asMap() map[string][]int32 { return map[string][]int32{id.topic: {id.index}} }

// consume handles records until ctx ends. It then finishes those in flight, commits and leaves the group.
func consume(ctx context.Context, cfg config, monitor *kmon.Monitor, handle handler, opts ...kgo.Opt) (err error) {
	p := &pool{handle: handle, workers: make(semaphore, cfg.workers), partitions: map[partitionID]*partition{}}
	p.client, err = monitor.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(cfg.brokers...),
		kgo.ClientID("order-pool"),
		kgo.ConsumerGroup(cfg.group),
		// List the balancer that the group uses today second. A running group refuses
		// a member that has no balancer in common with the others.
		kgo.Balancers(assign.Fair(), kgo.CooperativeStickyBalancer()),
		// Otherwise a poll's records could be handed to a partition after its revoke.
		kgo.BlockRebalanceOnPoll(),
		kgo.AutoCommitMarks(),
		kgo.OnPartitionsRevoked(p.revoked),
		kgo.OnPartitionsLost(p.lost),
		// A resumed partition waits for its broker's fetch in flight, and its backlog must outlast that.
		kgo.FetchMaxWait(500 * time.Millisecond),
	}, opts...)...)
	if err != nil {
		return err
	}
	defer p.client.Close()
	p.tracker, err = monitor.Track(p.client)
	if err != nil {
		return err
	}
	// The member joins only now, because its callbacks need the tracker.
	p.client.AddConsumeTopics(cfg.topic)

	p.poll(ctx)
	for ctx.Err() == nil {
		p.client.AllowRebalance()
		p.poll(ctx)
	}
	all := slices.Collect(maps.Values(p.partitions))
	// Heartbeats and callbacks go on during the drain, so that a loss still cancels the handlers.
	p.client.AllowRebalance()
	stop(all, drainTimeout)
	// Leaving the group also commits, but it would not report a failure. During
	// a rebalance the commit has to wait for the other members' drains.
	return p.commit(drainTimeout + commitTimeout)
}

// poll never waits for a worker, so a full partition holds up neither the others nor a rebalance.
func (p *pool) poll(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	fetches := p.client.PollRecords(ctx, maxPollRecords)

	// franz-go carries on after these, and other partitions may have records.
	fetches.EachError(func(topic string, partition int32, err error) {
		if !errors.Is(err, ctx.Err()) {
			slog.Warn("a fetch failed", "topic", topic, "partition", partition, "error", err)
		}
	})

	for record := range fetches.RecordsAll() {
		id := partitionID{record.Topic, record.Partition}
		if p.partitions[id] == nil {
			p.partitions[id] = startPartition(p.workers, p.handle)
		}
		p.partitions[id].backlog <- task{record, p.tracker.Add(record)}
	}
	for id, partition := range p.partitions {
		if partition.isFull() {
			p.client.PauseFetchPartitions(id.asMap())
		} else {
			p.client.ResumeFetchPartitions(id.asMap())
		}
	}
	p.client.MarkCommitOffsets(p.tracker.Finished())
}

func (p *pool) revoked(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
	p.release(revoked, drainTimeout)
	if err := p.commit(commitTimeout); err != nil {
		slog.Warn("the next owner will repeat records", "error", err)
	}
}

// lost neither drains nor commits, since the partitions may already have another owner.
func (p *pool) lost(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
	p.release(lost, 0)
}

func (p *pool) release(topics map[string][]int32, drain time.Duration) {
	var released []*partition
	for id, partition := range p.partitions {
		if slices.Contains(topics[id.topic], id.index) {
			released = append(released, partition)
			delete(p.partitions, id)
		}
	}
	stop(released, drain)
	// A pause would outlast the rebalance, and the partition may come back.
	p.client.ResumeFetchPartitions(topics)
}

func (p *pool) commit(timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	p.client.MarkCommitOffsets(p.tracker.Finished())
	if err := p.client.CommitMarkedOffsets(ctx); err != nil {
		return fmt.Errorf("committing: %w", err)
	}
	return nil
}

package lag

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/side"
	"example.com/kmon/internal/task"
	"example.com/kmon/internal/text"
	"example.com/kmon/internal/timing"
)

const (
	// askProducerAfter is early enough for the answer to be there when the transaction is reported.
	askProducerAfter = minStallThreshold - time.Minute
	// askProducerEvery keeps denied requests from filling the broker's authorizer log.
	askProducerEvery = 5 * time.Minute
)

// A Producer is the writer of an open transaction.
type Producer struct {
	// ID is its producer ID.
	ID int64 `json:"id"`
	// TransactionalID is empty if no coordinator tells it, as for a hanging transaction.
	TransactionalID string `json:"transactional_id,omitempty"`
}

// An openTransaction is the one that keeps a partition's last stable offset where it is.
type openTransaction struct {
	firstOffset int64
	since       time.Time // when its first record was first seen
	askedAt     time.Time // zero until the brokers have been asked for its producer
	producer    *Producer // nil if they have not told
}

// learnIsolation completes a sample that has not been observed yet.
func (p *watchedPartition) learnIsolation(sample *offsetSample) {
	if sample.showsUncommittedRead(&p.sample) {
		sample.member.readsUncommitted = true
	}
	sample.readsUncommitted = sample.member.readsUncommitted
}

// observeTransaction must be called once the timeline has the sample.
func (p *watchedPartition) observeTransaction() {
	sample := &p.sample
	switch {
	case !p.jumps.shorterSince.IsZero(): // the bounds may be out of date
	case sample.held() == 0 || sample.ownership.topicIsUnwanted():
		p.transaction = nil
	case p.transaction == nil || p.transaction.firstOffset != sample.stableEnd:
		// It may have been open for long, behind another that has just ended.
		firstSeen, _ := p.timeline.Window(sample.stableEnd).FirstSeen()
		p.transaction = &openTransaction{firstOffset: sample.stableEnd, since: timing.Earliest(firstSeen, sample.at)}
	}
}

// blockedFor returns the age of the transaction if the group has read all that lies before it, and otherwise 0.
func (p *watchedPartition) blockedFor() time.Duration {
	if p.transaction == nil || !p.wait.since.IsZero() {
		return 0
	}
	return p.sample.at.Sub(p.transaction.since)
}

// takeProducerQuestion reports whether to ask now whose the transaction is.
func (p *watchedPartition) takeProducerQuestion() bool {
	if p.blockedFor() < askProducerAfter {
		return false
	}
	t := p.transaction
	known := t.producer != nil && t.producer.TransactionalID != ""
	if known || p.sample.at.Sub(t.askedAt) < askProducerEvery {
		return false
	}
	t.askedAt = p.sample.at
	return true
}

// findProducers asks whose transactions block groups in a leader's partitions.
func (c *cycle) findProducers(ctx context.Context, leader kmsg.Requestor, sampled measurements) {
	asked := map[side.Partition][]*openTransaction{}
	c.update(func() {
		for name, ofPartition := range sampled {
			for _, m := range ofPartition {
				if m.partition.takeProducerQuestion() {
					asked[name] = append(asked[name], m.partition.transaction)
				}
			}
		}
	})
	if len(asked) == 0 {
		return
	}
	found := side.OldestTransactions(ctx, leader, slices.Collect(maps.Keys(asked)))
	names := c.findTransactionalIDs(ctx, found)
	c.update(func() {
		for name, answer := range found {
			producer := &Producer{ID: answer.ProducerID, TransactionalID: text.Clean(names[answer.ProducerID])}
			for _, t := range asked[name] {
				if t.firstOffset == answer.FirstOffset {
					t.producer = producer
				}
			}
		}
	})
}

// findTransactionalIDs asks every broker, since a producer ID does not tell its coordinator.
func (c *cycle) findTransactionalIDs(ctx context.Context, transactions map[side.Partition]side.Transaction) map[int64]string {
	var producers []int64
	for _, t := range transactions {
		producers = append(producers, t.ProducerID)
	}
	if len(producers) == 0 {
		return nil
	}
	var mu sync.Mutex
	names := map[int64]string{}
	asking := task.Group{Doing: watchingGroups}
	for _, broker := range c.brokers {
		asking.Go(func() {
			answer := side.TransactionalIDs(ctx, c.cluster.Broker(broker), producers)
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(names, answer)
		})
	}
	asking.Wait()
	return names
}

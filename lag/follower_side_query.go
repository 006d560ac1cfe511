package lag

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/side"
	"example.com/kmon/internal/task"
)

const (
	sideQueryTimeout = 10 * time.Second
	// askingForOffsets names a side query in the report of a panic.
	askingForOffsets = "asking for offsets"
)

// A sideQuery opens a side client, asks for the offsets of partitions that a consumer
// is not fetching, and closes the client.
type sideQuery struct {
	follower *Follower
	consumer *followedConsumer
	// partitions never changes. The Follower's lock guards what its values point to.
	partitions map[side.Partition]*followedPartition
	// attempt says where the side client starts. It stays the same for as long as that works.
	attempt int
	// anyAnswered is whether some partition's bounds have come. The Follower's lock guards it.
	anyAnswered bool
}

func (q *sideQuery) run() {
	defer task.Recover(askingForOffsets)
	defer q.finish()
	ctx, cancel := context.WithTimeout(q.follower.ctx, sideQueryTimeout)
	defer cancel()
	// The query also ends when the application closes the consumer.
	stopWatchingConsumer := context.AfterFunc(q.consumer.client.Context(), cancel)
	defer stopWatchingConsumer()

	all := slices.Collect(maps.Keys(q.partitions))
	cl, err := side.NewClient(ctx, q.consumer.client, q.firstBrokers()...)
	if err != nil {
		q.fail(side.Cause(err), all...)
		return
	}
	defer cl.Close()

	layout, err := side.Locate(ctx, cl, side.Topics(all))
	if err != nil {
		q.fail(side.Cause(cmp.Or(ctx.Err(), err)), all...)
		return
	}
	byLeader, leaderless := layout.ByLeader(all)
	for _, l := range leaderless {
		q.fail(l.Cause, l.Partition)
	}
	byLeader.Ask(askingForOffsets, func(leader int32, led []side.Partition) {
		q.askLeader(ctx, cl.Broker(int(leader)), layout, led)
	})
}

// firstBrokers returns one of the brokers that the consumer knows, or none for its seeds. Any
// of them may be down or replaced, and one that is silent would use up the time of all.
func (q *sideQuery) firstBrokers() []string {
	const mostTried = 3
	known := q.consumer.brokers()
	tried := min(len(known), mostTried)
	turn := q.attempt % (tried + 1)
	if turn == tried {
		return nil
	}
	return known[turn : turn+1]
}

// askLeader gets the bounds of one broker's partitions, and then reads the batch
// headers at the oldest unread offset of those that need it.
func (q *sideQuery) askLeader(ctx context.Context, leader *kgo.Broker, layout side.Layout, led []side.Partition) {
	readableEnd := side.End
	if q.consumer.readCommitted {
		readableEnd = side.StableEnd
	}
	starts := side.ListOffsets(ctx, leader, led, side.Start)
	ends := side.ListOffsets(ctx, leader, led, readableEnd)
	highWatermarks := ends
	if q.consumer.readCommitted {
		highWatermarks = side.ListOffsets(ctx, leader, led, side.End)
	}

	toPeek := map[side.Partition]int64{}
	q.locked(func() {
		for _, name := range led {
			if !q.recordBounds(name, starts[name], ends[name], highWatermarks[name]) {
				continue
			}
			if offset, needed := q.partitions[name].needsPeek(); needed {
				toPeek[name] = offset
			}
		}
	})
	if len(toPeek) == 0 {
		return
	}

	answers := side.Peek(ctx, leader, layout, toPeek, readableEnd)
	q.locked(func() {
		for name, offset := range toPeek {
			if answer := answers[name]; answer.Cause == "" && answer.Count > 0 {
				q.partitions[name].ensureSideResult().peek = newPeekResult(offset, &answer.Batches)
			}
		}
	})
}

// recordBounds stores a partition's bounds or why they are missing, and reports
// whether all came. The caller holds the Follower's lock.
func (q *sideQuery) recordBounds(name side.Partition, start, end, highWatermark side.Offset) (answered bool) {
	result := q.partitions[name].ensureSideResult()
	cause := cmp.Or(start.Cause, end.Cause, highWatermark.Cause)
	if cause == causes.Closed { // the side client is closed when sideQueryTimeout is up
		cause = causes.NoResponse
	}
	if cause != "" {
		result.cause = cause
		return false
	}
	result.sideBounds = sideBounds{start: start.Offset, end: end.Offset, held: position.Held(end.Offset, highWatermark.Offset), at: end.At}
	q.anyAnswered = true
	return true
}

func (q *sideQuery) fail(cause string, partitions ...side.Partition) {
	q.locked(func() {
		for _, name := range partitions {
			q.partitions[name].ensureSideResult().cause = cause
		}
	})
}

func (q *sideQuery) finish() {
	q.locked(func() {
		q.consumer.sideSchedule.finish(q.anyAnswered, q.anyFailed(), q.consumer.sideWait(), time.Now())
	})
}

// anyFailed reports whether the query failed for some partition. The caller holds the
// Follower's lock.
func (q *sideQuery) anyFailed() bool {
	for _, p := range q.partitions {
		if p.sideResultOrZero().cause != "" {
			return true
		}
	}
	return false
}

func (q *sideQuery) locked(change func()) {
	q.follower.mu.Lock()
	defer q.follower.mu.Unlock()
	change()
}

// Package loops has the consume loops that applications are made of, for kmon's own tests.
// Each of them handles every record at least once, also across rebalances.
package loops

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Shape says how a loop gets records to the handler, and how it retries one that fails.
// All but Seeking and Transactional call the handler again until it succeeds.
type Shape string

const (
	// Inline handles records on the goroutine that polls.
	Inline Shape = "inline"
	// Seeking is inline, but seeks back to a record that fails and polls again.
	Seeking Shape = "seeking"
	// Transactional handles each poll in a transaction of a GroupTransactSession, and aborts it if a record fails.
	Transactional Shape = "transactional"
	// BoundedQueues has a goroutine for each partition. The poll loop blocks when the queue of one is full.
	BoundedQueues Shape = "bounded queues"
	// UnboundedQueues has a goroutine for each partition, and the poll loop never waits for one.
	UnboundedQueues Shape = "unbounded queues"
	// Pausing has a goroutine for each partition, and pauses a partition whose queue is full.
	Pausing Shape = "pausing"
	// Pool handles records in any order, and saves each partition's contiguous prefix of finished ones.
	Pool Shape = "pool"
)

// Shapes lists every Shape.
var Shapes = []Shape{Inline, Seeking, Transactional, BoundedQueues, UnboundedQueues, Pausing, Pool}

// Concurrent reports whether the handler runs on other goroutines than the one that polls.
func (s Shape) Concurrent() bool { return s != Inline && s != Seeking && s != Transactional }

// Commits says how a loop saves its progress.
type Commits string

const (
	// Autocommit is franz-go's default. With a concurrent shape, a process that dies loses its queued records.
	Autocommit Commits = "autocommit"
	// Marks marks each finished record for kgo.AutoCommitMarks.
	Marks Commits = "marks"
	// Manual commits after each batch of records.
	Manual Commits = "manual"
	// AtRotation commits all partitions together, as a sink does when it closes a file. It suits only Inline.
	AtRotation Commits = "at rotation"
	// Elsewhere never commits. A member of a group keeps its offsets in a Store.
	Elsewhere Commits = "elsewhere"
	// InTransaction is the only choice for Transactional, and suits no other shape.
	InTransaction Commits = "in transaction"
)

// A Style is one way to write a consumer.
type Style struct {
	Shape   Shape
	Commits Commits
	// CommitEvery is the time between rotations, or between autocommits. For those, zero means franz-go's default.
	CommitEvery time.Duration
	// QueueLength is how many batches may wait for a partition's goroutine under BoundedQueues and Pausing.
	QueueLength int
	// RetryAfter is the wait after a failure. It must be positive, or a virtual clock could stand still.
	RetryAfter time.Duration
}

func (s Style) String() string {
	return fmt.Sprintf("%s loop (commits: %s, every %v; queues of %d; retries after %v)", s.Shape, s.Commits, s.CommitEvery, s.QueueLength, s.RetryAfter)
}

// A Config describes one consumer. Its functions may be nil, except for Handle.
type Config struct {
	Style
	// Direct is set if the client is in no group. Commits must then be Elsewhere.
	Direct bool
	// Store is shared by the members of a group whose Commits is Elsewhere.
	Store *Store
	// TransactionalID and Output, which is the topic that results go to, are for Transactional.
	TransactionalID string
	Output          string

	// Handle does the work for a record. If it blocks, it must return when ctx ends.
	Handle func(ctx context.Context, r *kgo.Record) error
	// Done is told of the records that the loop has finished with, in their order in each partition.
	// A loop that saves its progress by the batch finishes with them by the batch.
	Done func(records []*kgo.Record)
	// BeforePoll returns the most records that the next poll may take, where 0 means all. That is the default.
	BeforePoll func() int
	// AfterPoll is told of each poll's records before they are handled.
	AfterPoll func(ctx context.Context, records []*kgo.Record)
	// BeforeRevoke runs first in the revoke callback. A Transactional loop has none.
	BeforeRevoke func(ctx context.Context, cl *kgo.Client)
	// Log is told of the errors of commits and transactions, after which the loop goes on.
	Log func(error)
}

package lag

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/side"
	"example.com/kmon/internal/task"
)

const (
	roundTimeout = 10 * time.Second
	maxBackoff   = 5 * time.Minute
)

// sideState paces one consumer's side client.
type sideState struct {
	busy         bool
	notBefore    time.Time
	failures     int // rounds in a row that learned nothing
	failingSince time.Time
}

// A round is one life of a side client.
type round struct {
	follower *Follower
	consumer *consumer
	wanted   map[side.Partition]*progress
	learned  bool // guarded by the Follower's lock, as are consumer and wanted's values
}

// plan returns a round if a partition has gone unfetched and unasked for too long.
// A partition whose fetches fail is left alone: the cluster is in trouble, and
// every pod asking again would add to it.
func (f *Follower) plan(c *consumer, now time.Time) *round {
	if f.noSideClient || c.side.busy {
		return nil
	}
	wanted := map[side.Partition]*progress{}
	due := false
	for _, p := range c.partitions {
		if p.Fetching || p.Failing || momentOf(now).since(cmp.Or(momentOf(p.FetchedAt), p.ownedAt)) < f.grace {
			if p.hearsay != nil {
				p.hearsay.cause = ""
			}
			continue
		}
		wanted[side.Partition{Topic: p.Topic, Index: p.Index}] = p
		due = due || now.Sub(p.heard().at) >= f.grace
	}
	switch {
	case !due:
		return nil
	case now.Sub(c.side.notBefore) > 2*f.period():
		// Pods that stop together must not all ask together.
		c.side.notBefore = now.Add(rand.N(f.grace/6 + 1))
		return nil
	case now.Before(c.side.notBefore):
		return nil
	}
	c.side.busy = true
	return &round{follower: f, consumer: c, wanted: wanted}
}

func (r *round) run() {
	defer task.Recover("asking for offsets")
	defer r.finish()
	ctx, cancel := context.WithTimeout(r.follower.ctx, roundTimeout)
	defer cancel()
	defer context.AfterFunc(r.consumer.client.Context(), cancel)()

	all := slices.Collect(maps.Keys(r.wanted))
	cl, err := side.NewClient(ctx, r.consumer.client)
	if err != nil {
		r.fail(side.Cause(err), all...)
		return
	}
	defer cl.Close()

	topics := map[string]bool{}
	for _, p := range all {
		topics[p.Topic] = true
	}
	layout, err := side.Locate(ctx, cl, slices.Sorted(maps.Keys(topics)))
	if err != nil {
		r.fail(side.Cause(cmp.Or(ctx.Err(), err)), all...)
		return
	}
	byLeader := map[int32][]side.Partition{}
	for _, p := range all {
		if leader, cause := layout.Leader(p); cause != "" {
			r.fail(cause, p)
		} else {
			byLeader[leader] = append(byLeader[leader], p)
		}
	}
	var asking sync.WaitGroup
	for leader, partitions := range byLeader {
		asking.Go(func() { r.ask(ctx, cl.Broker(int(leader)), layout, partitions) })
	}
	asking.Wait()
}

// ask learns the bounds of one broker's partitions, and then peeks where needed.
func (r *round) ask(ctx context.Context, leader *kgo.Broker, layout side.Layout, partitions []side.Partition) {
	defer task.Recover("asking for offsets")
	edge := side.End
	if r.consumer.readCommitted {
		edge = side.StableEnd
	}
	starts := side.List(ctx, leader, partitions, side.Start)
	ends := side.List(ctx, leader, partitions, edge)

	unread := map[side.Partition]int64{}
	r.locked(func() {
		for _, name := range partitions {
			p := r.wanted[name]
			start := starts[name]
			end := ends[name]
			if cause := cmp.Or(start.Cause, end.Cause); cause != "" {
				if cause == causes.Closed { // by the round's deadline
					cause = causes.NoResponse
				}
				p.hear().cause = cause
				continue
			}
			p.hear().bounds = bounds{start: start.Offset, end: end.Offset, at: end.At}
			r.learned = true
			if offset, needed := p.needsPeek(); needed {
				unread[name] = offset
			}
		}
	})
	if len(unread) == 0 {
		return
	}
	peeked := side.Peek(ctx, leader, layout, unread)
	r.locked(func() {
		for name, offset := range unread {
			if found := peeked[name]; found.Cause == "" && found.Count > 0 {
				r.wanted[name].hear().peeked = newPeek(offset, &found.Batches)
			}
		}
	})
}

func (r *round) fail(cause string, partitions ...side.Partition) {
	r.locked(func() {
		for _, name := range partitions {
			r.wanted[name].hear().cause = cause
		}
	})
}

// finish backs off if nothing was learned, and otherwise keeps a partition that
// fails by itself from being asked for more often than the others.
func (r *round) finish() {
	r.locked(func() {
		s := &r.consumer.side
		now := time.Now()
		grace := r.follower.grace
		failed := false
		for _, p := range r.wanted {
			failed = failed || p.heard().cause != ""
		}
		hold(&s.failingSince, failed, now)
		pause := grace / 6
		s.failures++
		if r.learned {
			s.failures = 0
			if failed {
				pause = grace
			}
		} else {
			pause = min(pause<<min(s.failures-1, 10), maxBackoff)
		}
		s.busy = false
		s.notBefore = now.Add(pause + rand.N(pause/6+1))
	})
}

func (r *round) locked(f func()) {
	r.follower.mu.Lock()
	defer r.follower.mu.Unlock()
	f()
}

//go:build synctests

package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon/health"
)

func TestLongBacklogIsHandledInOrderWithinTheBounds(t *testing.T) {
	withGroup(t, partitionCount, func(t *testing.T, g *group) {
		g.produce(randomOrders(1, 40_000)) // which outlasts the stuck threshold
		a := g.join("a", work)
		g.awaitWorking("a")
		require.Len(t, a.paused(), partitionCount)
		for range 300 {
			time.Sleep(time.Second)
			require.LessOrEqual(t, g.unfinished("a"), int64(partitionCount*(testBacklog+testInFlight)))
		}
		assert.GreaterOrEqual(t, len(g.journal().of(finished)), 300*testWorkers*10*99/100, "the workers never starve")
		g.requireHealthyRun()
		assert.Equal(t, testWorkers, g.journal().mostRunning())
		g.RequireQuiet(6 * time.Minute)
	})
}

func TestOnlyRecordsWithAKeyWaitForEachOther(t *testing.T) {
	for name, c := range map[string]struct {
		key         []byte
		mostRunning int
	}{
		"no key":       {nil, testWorkers},
		"an empty key": {[]byte{}, 1},
		"one key":      {[]byte("hot"), 1},
	} {
		t.Run(name, func(t *testing.T) {
			withGroup(t, 1, func(t *testing.T, g *group) {
				g.produceKeys(0, 300, func(int) []byte { return c.key })
				g.join("a", work)
				g.requireHealthyRun()
				assert.Equal(t, c.mostRunning, g.journal().mostRunning())
			})
		})
	}
}

func TestBusyKeysLeaveWorkersToOtherPartitions(t *testing.T) {
	withGroup(t, 2, func(t *testing.T, g *group) {
		g.produceKeys(0, 3000, func(i int) []byte { return fmt.Append(nil, i%testWorkers) })
		g.join("a", work)
		g.awaitWorking("a")
		require.Equal(t, testWorkers, g.journal().mostRunning())
		g.produceKeys(1, 100, distinctKeys)
		time.Sleep(10 * time.Second)
		assert.Len(t, g.journal().in(1).of(finished), 100)
		g.requireHealthyRun()
	})
}

func TestResumedPartitionKeepsTheWorkersBusyBesideIdleOnes(t *testing.T) {
	withGroup(t, partitionCount, func(t *testing.T, g *group) {
		g.produceKeys(0, 8000, distinctKeys) // its broker also leads partition 3
		a := g.join("a", work)
		g.awaitWorking("a")
		require.Equal(t, []int32{0}, a.paused())
		time.Sleep(time.Minute)
		assert.GreaterOrEqual(t, len(g.journal().of(finished)), 60*testWorkers*10)
	})
}

func TestRetriesBackOffWithoutAWorker(t *testing.T) {
	withGroup(t, 1, func(t *testing.T, g *group) {
		g.cfg.workers = 1
		g.produceKeys(0, 2, oneKey)
		g.produceKeys(0, 50, distinctKeys)
		var attempts []time.Time
		g.join("a", func(_ context.Context, record *kgo.Record) error {
			if record.Offset > 0 {
				return nil
			}
			attempts = append(attempts, time.Now())
			if len(attempts) < 10 {
				return errRefused
			}
			return nil
		})
		g.awaitWorking("a")
		assert.Len(t, g.journal().of(finished), 50)
		g.requireHealthyRun()
		require.Len(t, g.journal().of(failed), 9)
		assert.Equal(t, firstBackoff, attempts[1].Sub(attempts[0]))
		assert.Equal(t, maxBackoff, attempts[9].Sub(attempts[8]))
	})
}

func TestOutageTakesOnNoMoreThanTheLimit(t *testing.T) {
	withGroup(t, 1, func(t *testing.T, g *group) {
		g.produceKeys(0, 3000, func(int) []byte { return nil })
		g.join("a", func(context.Context, *kgo.Record) error { return errRefused })
		time.Sleep(time.Minute)
		tried := map[place]bool{}
		for _, e := range g.journal().of(failed) {
			tried[e.Place] = true
		}
		assert.Len(t, tried, testInFlight)
		assert.LessOrEqual(t, g.unfinished("a"), int64(testBacklog+testInFlight))
	})
}

// badOffset is that of the record in each partition that poisoned cannot finish.
const badOffset = 5

// badRecords are the ways in which a handler can do that, by the cause that record_stuck gives.
var badRecords = map[string]func(context.Context) error{
	"failing": func(context.Context) error { return errRefused },
	"running": func(ctx context.Context) error {
		sleep(ctx, 10*time.Minute)
		return errRefused
	},
}

func poisoned(bad func(context.Context) error) handler {
	return func(ctx context.Context, record *kgo.Record) error {
		if record.Offset == badOffset {
			return bad(ctx)
		}
		return work(ctx, record)
	}
}

func TestBadRecordHoldsUpItsKeyAndThenOnlyItsPartition(t *testing.T) {
	for cause, bad := range badRecords {
		t.Run(cause, func(t *testing.T) {
			withGroup(t, partitionCount, func(t *testing.T, g *group) {
				var mended atomic.Bool
				g.produceKeys(0, 20, oneKey)
				g.produceKeys(0, 500, distinctKeys)
				a := g.join("a", func(ctx context.Context, record *kgo.Record) error {
					if record.Partition != 0 || mended.Load() {
						return work(ctx, record)
					}
					return poisoned(bad)(ctx, record)
				})
				stuck := g.WaitFinding(health.RecordStuck)
				require.Equal(t, cause, stuck.Cause)
				require.Equal(t, new(int64(badOffset)), stuck.Offset)
				assert.Len(t, g.journal().of(finished), badOffset+500)
				assert.Empty(t, a.paused())

				g.produceKeys(0, 1500, oneKey)
				g.produceKeys(3, 2000, distinctKeys) // on the same broker
				time.Sleep(time.Minute)
				assert.Equal(t, []int32{0}, a.paused())
				assert.Equal(t, map[int32]int64{0: badOffset, 3: 2000}, g.committed())

				mended.Store(true)
				g.requireAllDone()
				assert.Zero(t, g.journal().repeats())
				g.WaitCleared(health.RecordStuck)
			})
		})
	}
}

//go:build synctests

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestPausedPartitionsLeaveAndComeBackWithoutRepeats(t *testing.T) {
	withGroup(t, partitionCount, func(t *testing.T, g *group) {
		g.produce(randomOrders(1, 12_000))
		a := g.join("a", work)
		g.awaitWorking("a")
		require.Len(t, a.paused(), partitionCount)
		b := g.join("b", work)
		g.awaitWorking("b")
		require.NoError(t, b.shutDown())
		require.NotEqual(t, endOffsets(g.produced), g.committed())
		g.requireHealthyRun()
	})
}

func TestRevokeFinishesAHotKeyThatOthersHavePassed(t *testing.T) {
	withGroup(t, 2, func(t *testing.T, g *group) {
		g.cfg.workers = 1000 // one key could never finish this many in time
		for partition := range int32(2) {
			g.produceKeys(partition, 2000, func(i int) []byte { return fmt.Append(nil, i%2*i) })
		}
		g.join("a", work)
		g.awaitWorking("a")
		require.Greater(t, len(g.journal().of(finished)), 2*maxQueued, "the other keys are as far ahead as they can be")
		g.join("b", work)
		g.awaitWorking("b")
		g.requireHealthyRun()
	})
}

func TestBadRecordDelaysARevokeByTheDrainTimeout(t *testing.T) {
	for cause, bad := range badRecords {
		t.Run(cause, func(t *testing.T) {
			withGroup(t, 2, func(t *testing.T, g *group) {
				g.produceKeys(0, 50, distinctKeys)
				g.produceKeys(1, 50, distinctKeys)
				a := g.join("a", poisoned(bad))
				g.await("all but the bad records are finished", func() bool { return len(g.journal().of(finished)) == 98 })

				joined := time.Now()
				g.join("b", work)
				g.awaitWorking("b")
				assert.InDelta(t, drainTimeout.Seconds()+4, time.Since(joined).Seconds(), 4)

				signalled := time.Now()
				require.NoError(t, a.shutDown())
				assert.InDelta(t, drainTimeout.Seconds(), time.Since(signalled).Seconds(), 2)
				g.requireAllDone()
				assert.Equal(t, 2*(50-badOffset-1), g.journal().repeats())
			})
		})
	}
}

func TestHandlerThatIgnoresItsContextEndsTheProcess(t *testing.T) {
	withGroup(t, 2, func(t *testing.T, g *group) {
		exited := make(chan struct{})
		var atExit journal
		exit = func(int) {
			atExit = g.journal()
			close(exited)
		}
		t.Cleanup(func() { exit = os.Exit })
		g.produceKeys(0, 50, distinctKeys)
		g.produceKeys(1, 50, distinctKeys)
		g.join("a", poisoned(func(context.Context) error {
			<-exited
			return nil
		}))
		g.awaitWorking("a")

		joined := time.Now()
		g.join("b", work)
		<-exited
		assert.InDelta(t, (drainTimeout+cancelTimeout).Seconds()+2, time.Since(joined).Seconds(), 2)
		assert.Equal(t, 2, atExit.running())
		assert.Empty(t, atExit.by("b"))
	})
}

func TestShutdownCommitsExactlyWhatWasHandled(t *testing.T) {
	withGroup(t, partitionCount, func(t *testing.T, g *group) {
		g.produce(randomOrders(1, 6000))
		a := g.join("a", work)
		g.awaitWorking("a")
		time.Sleep(7*time.Second + handlerTime/2)
		require.Equal(t, testWorkers, g.journal().running())

		signalled := time.Now()
		require.NoError(t, a.shutDown())
		assert.Less(t, time.Since(signalled), 2*time.Second)
		assert.Empty(t, g.journal().of(failed))
		committed := g.committed()
		require.Len(t, committed, partitionCount)
		for partition, offset := range committed {
			assert.Len(t, g.journal().in(partition).of(began), int(offset))
		}
		g.join("b", work)
		g.requireHealthyRun()
	})
}

func TestShutdownDuringAnotherMembersSlowRevokeRepeatsNothing(t *testing.T) {
	withGroup(t, 4, func(t *testing.T, g *group) {
		slowOnce := poisoned(func(ctx context.Context) error {
			sleep(ctx, 23*time.Second)
			return nil
		})
		a := g.join("a", work)
		g.join("b", slowOnce)
		g.WaitSettled(g.cfg.group, 2)
		for partition := range int32(4) {
			g.produceKeys(partition, 2000, distinctKeys)
		}
		g.awaitWorking("b")
		g.join("c", work)
		g.join("d", work)
		time.Sleep(7 * time.Second)
		require.Equal(t, "PreparingRebalance", g.Kfake().GroupInfo(g.cfg.group).State)
		require.NoError(t, a.shutDown())
		g.requireAllDone()
		assert.Zero(t, g.journal().repeats())
	})
}

func TestShutdownReportsAFailedCommit(t *testing.T) {
	withGroup(t, 1, func(t *testing.T, g *group) {
		g.produceKeys(0, 500, distinctKeys)
		a := g.join("a", work)
		g.awaitWorking("a")
		g.FailCommits(g.cfg.group, kerr.GroupAuthorizationFailed)
		require.ErrorIs(t, a.shutDown(), kerr.GroupAuthorizationFailed)
	})
}

func TestLostPartitionsAreCancelledAtOnceAndCanComeBack(t *testing.T) {
	withGroup(t, 1, func(t *testing.T, g *group) {
		g.produceKeys(0, 3000, distinctKeys)
		var hasHung atomic.Bool
		a := g.join("a", poisoned(func(ctx context.Context) error {
			if hasHung.Swap(true) {
				return nil
			}
			return badRecords["running"](ctx)
		}))
		g.awaitWorking("a")
		require.Equal(t, []int32{0}, a.paused())

		fault := g.FailHeartbeats(g.cfg.group, kerr.UnknownMemberID)
		for fault.Hits() == 0 {
			time.Sleep(10 * time.Millisecond)
		}
		fault.Undo()
		time.Sleep(10 * time.Millisecond)
		assert.Contains(t, g.journal(), event{failed, "a", place{0, badOffset}})
		assert.Zero(t, g.journal().running())
		g.requireAllDone()
		assert.Positive(t, g.journal().repeats())
	})
}

// churn adds a member and removes another, again and again, while records arrive and some attempts fail.
func churn(g *group, seed uint64, remove func(member)) {
	random := rand.New(rand.NewPCG(seed, 1))
	uneven := func(ctx context.Context, record *kgo.Record) error {
		noise := uint64(time.Now().UnixMilli()+record.Offset) * 0x9e3779b97f4a7c15 >> 40
		if !sleep(ctx, time.Duration(noise%400)*time.Millisecond) || noise%23 == 0 {
			return errRefused
		}
		return nil
	}
	pause := func() { time.Sleep(time.Duration(500+random.IntN(8000)) * time.Millisecond) }
	// With the default session of 45 s, all the kills would fall within one rebalance.
	session := kgo.SessionTimeout(6 * time.Second)
	heartbeat := kgo.HeartbeatInterval(time.Second)
	members := []member{g.join("first", uneven, session, heartbeat)}
	for round := range uint64(6) {
		g.produce(randomOrders(seed<<8+round, 1500))
		pause()
		members = append(members, g.join(fmt.Sprint("member-", round), uneven, session, heartbeat))
		pause()
		if round > 0 {
			i := random.IntN(len(members))
			remove(members[i])
			members = slices.Delete(members, i, i+1)
		}
	}
}

func TestChurn(t *testing.T) {
	seeds := uint64(2)
	if os.Getenv("KMON_TEST_LONG") != "" {
		seeds = 20
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("clean, seed ", seed), func(t *testing.T) {
			withGroup(t, partitionCount, func(t *testing.T, g *group) {
				churn(g, seed, func(m member) { require.NoError(t, m.shutDown()) })
				require.NotEmpty(t, g.journal().of(failed))
				g.requireAllDone()
				assert.Zero(t, g.journal().repeats())
			})
		})
		t.Run(fmt.Sprint("killed, seed ", seed), func(t *testing.T) {
			withGroup(t, partitionCount, func(t *testing.T, g *group) {
				churn(g, seed, g.kill)
				g.requireAllDone()
				assert.Positive(t, g.journal().repeats(), "a member died with work that it had not committed")
			})
		})
	}
}

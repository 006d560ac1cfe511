package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	handlerTime    = 100 * time.Millisecond
	partitionCount = 6
	keyCount       = 5000
)

func TestMain(m *testing.M) {
	if name := os.Getenv(memberVariable); name != "" {
		os.Exit(runMemberProcess(name))
	}
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

type eventKind string

const (
	began    eventKind = "began"
	finished eventKind = "finished"
	failed   eventKind = "failed"
	killed   eventKind = "killed" // about a member, and no record
)

type place struct {
	Partition int32
	Offset    int64
}

func placeOf(record *kgo.Record) place { return place{record.Partition, record.Offset} }

type event struct {
	Kind   eventKind
	Member string
	Place  place
}

// A journal is what the handlers of all members did, in the order in which they did it.
type journal []event

// noting returns a handler that notes the start and the end of each call of another.
func noting(member string, note func(event), handle handler) handler {
	return func(ctx context.Context, record *kgo.Record) error {
		note(event{began, member, placeOf(record)})
		if err := handle(ctx, record); err != nil {
			note(event{failed, member, placeOf(record)})
			return err
		}
		note(event{finished, member, placeOf(record)})
		return nil
	}
}

func work(ctx context.Context, _ *kgo.Record) error {
	if !sleep(ctx, handlerTime) {
		return ctx.Err()
	}
	return nil
}

func (j journal) where(keep func(event) bool) journal {
	return slices.DeleteFunc(slices.Clone(j), func(e event) bool { return !keep(e) })
}

func (j journal) of(kind eventKind) journal {
	return j.where(func(e event) bool { return e.Kind == kind })
}

func (j journal) by(member string) journal {
	return j.where(func(e event) bool { return e.Member == member })
}

func (j journal) in(partition int32) journal {
	return j.where(func(e event) bool { return e.Place.Partition == partition })
}

func (j journal) running() int { return len(j.of(began)) - len(j.of(finished)) - len(j.of(failed)) }

func (j journal) mostRunning() (most int) {
	var running int
	for _, e := range j {
		if e.Kind == began {
			running++
		} else {
			running--
		}
		most = max(most, running)
	}
	return most
}

// repeats counts the times that a record was finished after its first.
func (j journal) repeats() int {
	places := map[place]bool{}
	for _, e := range j.of(finished) {
		places[e.Place] = true
	}
	return len(j.of(finished)) - len(places)
}

// requireCompleteAndInOrder allows a key to go back to an earlier record, as it does after a crash. From
// there it must pass over none, and end on its last. No two members may work on a partition at once.
func (j journal) requireCompleteAndInOrder(t *testing.T, produced []*kgo.Record) {
	t.Helper()
	type turn struct {
		key   string
		index int
	}
	turns := map[place]turn{}
	counts := map[string]int{}
	for _, record := range produced {
		key := fmt.Sprintf("%d/%s", record.Partition, record.Key)
		if record.Key == nil {
			key = fmt.Sprint(placeOf(record))
		}
		turns[placeOf(record)] = turn{key, counts[key]}
		counts[key]++
	}

	next := map[string]int{}
	running := map[string]event{}
	for _, e := range j {
		turn := turns[e.Place]
		switch e.Kind {
		case began:
			require.LessOrEqual(t, turn.index, next[turn.key], "%v is ahead of its turn", e)
			for key, other := range running {
				isRival := other.Place.Partition == e.Place.Partition && other.Member != e.Member
				if isRival || key == turn.key {
					require.Failf(t, "handlers overlap", "%v, beside %v", e, other)
				}
			}
			running[turn.key] = e
		case finished:
			next[turn.key] = turn.index + 1
			delete(running, turn.key)
		case failed:
			delete(running, turn.key)
		case killed:
			for key, other := range running {
				if other.Member == e.Member {
					delete(running, key)
				}
			}
		}
	}
	for key, count := range counts {
		require.Equal(t, count, next[key], "the records of key %s that are finished", key)
	}
}

// randomOrders draws each record's key from keyCount of them, and keeps a key to one partition.
func randomOrders(seed uint64, count int) []*kgo.Record {
	random := rand.New(rand.NewPCG(seed, 0))
	orders := make([]*kgo.Record, count)
	for i := range orders {
		key := random.IntN(keyCount)
		orders[i] = &kgo.Record{Partition: int32(key % partitionCount), Key: fmt.Append(nil, key), Value: fmt.Appendf(nil, "%0100d", random.Uint64())}
	}
	return orders
}

// committedOffsets has an offset for each partition that the group has committed.
func committedOffsets(t require.TestingT, client *kgo.Client, cfg config) map[int32]int64 {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	response, err := kadm.NewClient(client).FetchOffsets(ctx, cfg.group)
	if !errors.Is(err, kerr.GroupIDNotFound) {
		require.NoError(t, err)
	}
	offsets := map[int32]int64{}
	for partition, offset := range response[cfg.topic] {
		offsets[partition] = offset.At
	}
	return offsets
}

func endOffsets(produced []*kgo.Record) map[int32]int64 {
	ends := map[int32]int64{}
	for _, record := range produced {
		ends[record.Partition] = record.Offset + 1
	}
	return ends
}

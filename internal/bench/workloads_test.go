//go:build unix

package bench_test

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	wide = 100 // partitions
	// storedRecords is how many a consumer reads before it starts over.
	storedRecords = 500_000
)

var value = make([]byte, recordSize)

// A slice is a few milliseconds of work that leaves nothing running. It returns
// the number of records that it moved.
type slice func(t testing.TB, cl *kgo.Client, topic string) int

// A load is a kind of traffic.
type load struct {
	name  string
	fake  fake
	opts  func(topic string) []kgo.Opt
	slice slice
	// alsoTLSAndKafka repeats the benchmark with TLS, and on real Kafka.
	alsoTLSAndKafka bool
	// freshClients makes new clients for each turn, instead of going round the same ones.
	freshClients bool
}

func loads() []load {
	defaults := func(string) []kgo.Opt { return nil }
	flushed := func(string) []kgo.Opt { return []kgo.Opt{kgo.ManualFlushing()} }
	return []load{
		{name: "ProduceSync", fake: fake{Partitions: 1}, opts: defaults, slice: produceSync(40), alsoTLSAndKafka: true},
		{name: "ProduceSync_fresh_clients", fake: fake{Partitions: 1}, opts: defaults, slice: produceSync(40), freshClients: true},
		{name: "ProduceSync_16_goroutines", fake: fake{Partitions: 1}, opts: defaults, slice: onSixteenGoroutines(produceSync(20))},
		{name: "produce_large", fake: fake{Partitions: 1}, opts: defaults, slice: produce(5000), alsoTLSAndKafka: true},
		{name: "produce_large_16_goroutines", fake: fake{Partitions: 1}, opts: defaults, slice: onSixteenGoroutines(produce(400))},
		{name: "produce_wide", fake: fake{Partitions: wide}, opts: flushed, slice: produceWide(10)},
		{name: "consume_large", fake: fake{Partitions: 1, RecordsPerBatch: 1000}, opts: consuming(1, 1<<20), slice: poll(1), alsoTLSAndKafka: true},
		{name: "consume_one_per_batch", fake: fake{Partitions: 1, RecordsPerBatch: 1}, opts: consuming(1, 1<<19), slice: poll(1)},
		{name: "consume_wide", fake: fake{Partitions: wide, RecordsPerBatch: 1}, opts: consuming(wide, 200), slice: poll(10)},
	}
}

// check is used in place of testify, whose own cost would make the overhead look smaller.
func check(t testing.TB, err error) {
	if err != nil {
		t.Error(err)
	}
}

func produceSync(requests int) slice {
	return func(t testing.TB, cl *kgo.Client, topic string) int {
		for range requests {
			check(t, cl.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: value}).FirstErr())
		}
		return requests
	}
}

func produce(records int) slice {
	return func(t testing.TB, cl *kgo.Client, topic string) int {
		ctx := t.Context()
		promise := func(_ *kgo.Record, err error) { check(t, err) }
		for range records {
			cl.Produce(ctx, &kgo.Record{Topic: topic, Value: value}, promise)
		}
		check(t, cl.Flush(ctx))
		return records
	}
}

func produceWide(requests int) slice {
	return func(t testing.TB, cl *kgo.Client, topic string) int {
		ctx := t.Context()
		promise := func(_ *kgo.Record, err error) { check(t, err) }
		for range requests {
			for p := range int32(wide) {
				cl.Produce(ctx, &kgo.Record{Topic: topic, Partition: p, Value: value}, promise)
			}
			check(t, cl.Flush(ctx))
		}
		return requests * wide
	}
}

func onSixteenGoroutines(each slice) slice {
	return func(t testing.TB, cl *kgo.Client, topic string) int {
		var wg sync.WaitGroup
		var records atomic.Int64
		for range 16 {
			wg.Go(func() { records.Add(int64(each(t, cl, topic))) })
		}
		wg.Wait()
		return int(records.Load())
	}
}

// consuming fetches only during a poll, which keeps a client's work in its own slice.
func consuming(partitions, bytesEach int32) func(string) []kgo.Opt {
	return func(topic string) []kgo.Opt {
		offsets := map[int32]kgo.Offset{}
		for p := range partitions {
			offsets[p] = kgo.NewOffset().At(0)
		}
		return []kgo.Opt{
			kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: offsets}),
			kgo.FetchMaxPartitionBytes(bytesEach), kgo.MaxConcurrentFetches(0),
		}
	}
}

func poll(times int) slice {
	return func(t testing.TB, cl *kgo.Client, topic string) (records int) {
		for range times {
			fetches := cl.PollFetches(t.Context())
			check(t, fetches.Err())
			records += fetches.NumRecords()
			if p := fetches[0].Topics[0].Partitions[0]; p.Records[len(p.Records)-1].Offset+1 == p.HighWatermark {
				cl.SetOffsets(map[string]map[int32]kgo.EpochOffset{topic: {0: {Epoch: -1}}})
			}
		}
		return records
	}
}

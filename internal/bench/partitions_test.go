//go:build unix && synctests

package bench_test

import (
	"regexp"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/test/collected"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/kmontest"
)

var (
	libraryCode = regexp.MustCompile(`^example\.com/kmon/(kmon|kmon/internal/\w+|hooks|lag|internal/(wire|metrics))\.`)
	otherCode   = regexp.MustCompile(`^(example\.com/kmon/kmon/kmontest|github\.com/twmb/franz-go/pkg/kgo)\.`)
)

// libraryHeap returns the live bytes that kmon allocated, or the SDK on its behalf.
// The broker shares the process, as virtual time requires, so the heap's size
// would not tell.
func libraryHeap() (bytes int64) {
	workload.Heap() // for its collections, which bring the profile up to date
	n, _ := runtime.MemProfile(nil, false)
	records := make([]runtime.MemProfileRecord, 2*n)
	n, _ = runtime.MemProfile(records, false)
	for _, record := range records[:n] {
		for frames, more := runtime.CallersFrames(record.Stack()), true; more; {
			var frame runtime.Frame
			frame, more = frames.Next()
			if libraryCode.MatchString(frame.Function) {
				bytes += record.InUseBytes()
				break
			} else if otherCode.MatchString(frame.Function) {
				break
			}
		}
	}
	return bytes
}

// TestPartitionMemory gives each partition a record every 5 s, while retention
// advances, for long enough to fill every history.
func TestPartitionMemory(t *testing.T) {
	if runtime.MemProfileRate != 1 {
		t.Skip("run with -memprofilerate 1")
	}
	const topic, partitions, period = "wide", 1000, 5 * time.Second
	for name, perPoll := range map[string]int{"keeping up": -1, "lagging": partitions / 25} {
		t.Run(name, func(t *testing.T) {
			kmontest.Virtual(t, func(t *testing.T) {
				kit := kmontest.New(t, kmontest.WithTopic(topic, partitions))
				producer, err := kgo.NewClient(append(kit.ClientOptions(), workload.Manual(), kgo.ProducerBatchCompression(kgo.NoCompression()))...)
				require.NoError(t, err)
				defer producer.Close()

				before := libraryHeap()
				workload.PollSlowly(t, kit.NewClient(kgo.ConsumerGroup("billing"), kgo.ConsumeTopics(topic)), perPoll, time.Second)
				for step := range int64(150) {
					for p := range int32(partitions) {
						producer.Produce(t.Context(), workload.Record(topic, p), nil)
						if step%40 == 39 {
							require.NoError(t, kit.Kfake().DeleteRecords(topic, p, step/20))
						}
					}
					time.Sleep(period)
				}
				followedHeap := libraryHeap()
				for range 2 { // the SDK alternates between two sets of points
					collected.From(t, kit.Reader)
				}
				t.Logf("%d bytes per partition; exporting it adds %d", (followedHeap-before)/partitions, (libraryHeap()-followedHeap)/partitions)

				followed := kit.Monitor.Report().Clients[0].Lag.Partitions
				require.Len(t, followed, partitions)
				assert.Equal(t, perPoll > 0, *followed[0].Lag > 10, "it lags")
			})
		})
	}
}

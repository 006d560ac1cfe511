package kmon_test

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon/kmontest"
)

const (
	// Each batch is one Produce and one Fetch request.
	allocsBatches       = 300
	allocsWarmUpBatches = 50
	allocsBatchRecords  = 5
	// What happens once, such as a first heartbeat, falls in one window. An
	// allocation per request is in all.
	allocsWindows = 3

	// Pools and caches allocate now and then, whatever the traffic. One
	// allocation per request would be at least one per batch.
	allocsNoiseInKmon  = 0.05
	allocsNoiseAtASite = 0.5
)

// allocsTimers matches the goroutines that go by the clock, whatever the traffic.
var allocsTimers = regexp.MustCompile(`(task\.Every|\(\*Monitor\)\.everyPeriod|\(\*client\)\.sample)$`)

// allocsPerBatch leaves out the broker, which shares the process.
type allocsPerBatch struct {
	inKmon float64 // with kmon on the stack
	// bySite is by the innermost line of franz-go on the stack, since a hook can
	// make franz-go allocate. In a total, a saving elsewhere could hide that.
	bySite map[string]float64
}

// mostAbove returns the greatest excess at any one site.
func (a allocsPerBatch) mostAbove(bare allocsPerBatch) (excess float64, where string) {
	for site, n := range a.bySite {
		if n-bare.bySite[site] > excess {
			excess = n - bare.bySite[site]
			where = site
		}
	}
	return excess, where
}

// addProfile adds the memory profile, which is exact at a rate of 1, times weight.
func (a *allocsPerBatch) addProfile(weight float64) {
	runtime.GC() // publishes the profile
	runtime.GC()
	n, _ := runtime.MemProfile(nil, true)
	records := make([]runtime.MemProfileRecord, 2*n+100)
	n, _ = runtime.MemProfile(records, true)

	for _, record := range records[:n] {
		var kmon, timer bool
		var site string
		for frames, more := runtime.CallersFrames(record.Stack()), true; more; {
			var frame runtime.Frame
			frame, more = frames.Next()
			name := frame.Function
			if allocsTimers.MatchString(name) {
				timer = true
			}
			if site == "" && strings.HasPrefix(name, "github.com/twmb/franz-go/pkg/kgo.") {
				site = fmt.Sprint(name, ":", frame.Line)
			}
			isTestCode := strings.Contains(name, "_test.") || strings.Contains(name, "/kmontest.")
			if strings.HasPrefix(name, "example.com/kmon/") && !isTestCode {
				kmon = true
			}
		}
		if kmon && !timer {
			a.inKmon += weight * float64(record.AllocObjects)
		}
		if site != "" {
			a.bySite[site] += weight * float64(record.AllocObjects)
		}
	}
}

// measureAllocs has one client write records and a group member read them.
func measureAllocs(t *testing.T, watched bool, extra ...kgo.Opt) allocsPerBatch {
	// On one processor, franz-go's goroutines interleave alike in every run.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	kit := kmontest.New(t, kmontest.WithBrokers(1), kmontest.WithTopic("orders", 1))
	build := kgo.NewClient
	if watched {
		build = kit.Monitor.NewClient
	}
	// Group requests are decoded, and do allocate: keep them out of the batches.
	cl, err := build(slices.Concat(kit.ClientOptions(), []kgo.Opt{
		kgo.DefaultProduceTopic("orders"), kgo.ManualFlushing(), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit(),
		kgo.HeartbeatInterval(time.Minute), kgo.SessionTimeout(4 * time.Minute),
	}, extra)...)
	require.NoError(t, err)
	defer cl.Close()

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	exchange := func(batches int) {
		for range batches {
			for range allocsBatchRecords {
				cl.Produce(ctx, kgo.StringRecord("value"), nil)
			}
			require.NoError(t, cl.Flush(ctx))
			require.Equal(t, allocsBatchRecords, cl.PollFetches(ctx).NumRecords())
		}
	}
	exchange(allocsWarmUpBatches)

	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a collection empties the pools
	defer func(rate int) { runtime.MemProfileRate = rate }(runtime.MemProfileRate)
	runtime.MemProfileRate = 0
	var windows []allocsPerBatch
	for range allocsWindows {
		allocs := allocsPerBatch{bySite: map[string]float64{}}
		allocs.addProfile(-1.0 / allocsBatches)
		exchange(allocsWarmUpBatches) // fills the pools again
		runtime.MemProfileRate = 1
		exchange(allocsBatches)
		runtime.MemProfileRate = 0
		allocs.addProfile(1.0 / allocsBatches)
		windows = append(windows, allocs)
	}

	if watched {
		const records = (allocsWarmUpBatches + allocsWindows*(allocsWarmUpBatches+allocsBatches)) * allocsBatchRecords
		kit.WaitMetric("messaging.client.sent.messages", records)
		kit.WaitMetric("messaging.client.consumed.messages", records)
	}
	return slices.MinFunc(windows, func(a, b allocsPerBatch) int { return cmp.Compare(a.inKmon, b.inKmon) })
}

// An allocsConn allocates once per write, where kmon is on the stack.
type allocsConn struct {
	net.Conn
	kept atomic.Pointer[[32]byte]
}

func (c *allocsConn) Write(p []byte) (int, error) {
	c.kept.Store(new([32]byte))
	return c.Conn.Write(p)
}

// An allocsHook does nothing, but franz-go allocates in order to call it.
type allocsHook struct{}

func (allocsHook) OnProduceBatchWritten(kgo.BrokerMetadata, string, int32, kgo.ProduceBatchMetrics) {}

func TestNoAllocationPerRecordOrRequest(t *testing.T) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector makes pools drop what they hold at random")
	}
	bare, watched := measureAllocs(t, false), measureAllocs(t, true)
	excess, where := watched.mostAbove(bare)
	t.Logf("allocations per batch: %.2f in kmon, and at most %.2f more at a site in franz-go", watched.inKmon, excess)
	assert.Less(t, watched.inKmon, allocsNoiseInKmon)
	assert.Less(t, excess, allocsNoiseAtASite, where)

	t.Run("an allocation under kmon would show", func(t *testing.T) {
		costly := measureAllocs(t, true, kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			return &allocsConn{Conn: conn}, err
		}))
		assert.InDelta(t, 2, costly.inKmon, allocsNoiseInKmon)
	})
	t.Run("an allocation that a hook causes in franz-go would show", func(t *testing.T) {
		excess, where := measureAllocs(t, true, kgo.WithHooks(allocsHook{})).mostAbove(bare)
		assert.Greater(t, excess, allocsNoiseAtASite)
		assert.Contains(t, where, "hook")
	})
}

//go:build unix

package bench_test

import (
	"log/slog"
	"math/rand/v2"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/plugin/kotel"
	"github.com/twmb/franz-go/plugin/kprom"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
)

// A variant is a way to build a client.
type variant struct {
	name  string
	build builder
}

type builder func(opts ...kgo.Opt) (*kgo.Client, error)

func newMonitor(t testing.TB, provider metric.MeterProvider) *kmon.Monitor {
	mon, err := kmon.New(kmon.WithMeterProvider(provider), kmon.WithLogger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	t.Cleanup(mon.Close)
	return mon
}

// variants returns the ways to build a client. The first is the baseline for the others.
func variants(t testing.TB) []variant {
	hooked := func(hook kgo.Hook) builder {
		return func(opts ...kgo.Opt) (*kgo.Client, error) { return kgo.NewClient(append(opts, kgo.WithHooks(hook))...) }
	}
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader()))
	return []variant{
		{"bare", kgo.NewClient},
		{"bare", kgo.NewClient},
		{"kotel", hooked(kotel.NewMeter(kotel.MeterProvider(provider)))},
		{"kprom", hooked(kprom.NewMetrics("bench"))},
		{"kmon", newMonitor(t, provider).NewClient},
	}
}

func processCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// warmedUp returns a function that runs one slice on a client of its own.
func (l load) warmedUp(t testing.TB, v variant, on broker) func() int {
	cl, err := v.build(slices.Concat(on.opts, l.opts(on.topic), []kgo.Opt{workload.Manual()})...)
	require.NoError(t, err)
	t.Cleanup(cl.Close)
	run := func() int { return l.slice(t, cl, on.topic) }
	for range 3 {
		require.Positive(t, run())
	}
	return run
}

// allocations returns how many a slice makes per record. The median leaves out
// the slices in which a collection emptied the pools.
func allocations(run func() int) float64 {
	each := make([]float64, 21)
	for i := range each {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		records := run()
		runtime.ReadMemStats(&after)
		each[i] = float64(after.Mallocs-before.Mallocs) / float64(records)
	}
	return median(each)
}

// compare runs one slice of each variant in every iteration, in a new random order, so
// that drift in the machine's speed affects them alike. For each variant it reports the
// median of its extra CPU time over the baseline's. The second bare client shows the noise.
func (l load) compare(b *testing.B, on broker) {
	// With a heap the size of a service's, few slices include a garbage collection.
	// With a tiny heap all of them would.
	heap := make([]byte, 64<<20)
	defer runtime.KeepAlive(heap)

	// Some connections stay faster than others because of their socket buffers,
	// so several sets of clients take turns.
	var sets [8][]func() int
	var all []variant
	for s := range sets {
		all = variants(b)
		for _, v := range all {
			sets[s] = append(sets[s], l.warmedUp(b, v, on))
		}
	}

	rng := rand.New(rand.NewPCG(1, 1))
	perRecord := make([]float64, len(all))
	ratios := make([][]float64, len(all))
	for iteration := 0; b.Loop(); iteration++ {
		runs := sets[iteration/10%len(sets)]
		for _, i := range rng.Perm(len(all)) {
			before := processCPU()
			records := runs[i]()
			perRecord[i] = float64(processCPU()-before) / float64(records)
		}
		for i := range all {
			ratios[i] = append(ratios[i], perRecord[i]/perRecord[0])
		}
	}

	b.ReportMetric(0, "ns/op") // hides the figure, since an iteration covers every variant
	bare := allocations(sets[0][0])
	for i := 1; i < len(all); i++ {
		b.ReportMetric(100*(median(ratios[i])-1), "%cpu-"+all[i].name)
		b.ReportMetric(allocations(sets[0][i])-bare, "allocs-"+all[i].name)
	}
}

func BenchmarkOverhead(b *testing.B) {
	for _, l := range loads() {
		b.Run(l.name, func(b *testing.B) { l.compare(b, l.fake.start(b)) })
		if l.alsoTLSAndKafka {
			b.Run(l.name+"_Kafka", func(b *testing.B) { l.compare(b, l.fake.startOnKafka(b)) })
			l.fake.TLS = true
			b.Run(l.name+"_TLS", func(b *testing.B) { l.compare(b, l.fake.start(b)) })
		}
	}
}

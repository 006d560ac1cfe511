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

// A client runs slices of one load.
type client struct {
	run   func() int
	close func()
}

// warmedUp returns a new client of each variant.
func (l load) warmedUp(t testing.TB, all []variant, on broker) []client {
	var clients []client
	for _, v := range all {
		cl, err := v.build(slices.Concat(on.opts, l.opts(on.topic), []kgo.Opt{workload.Manual()})...)
		require.NoError(t, err)
		run := func() int { return l.slice(t, cl, on.topic) }
		for range 3 {
			require.Positive(t, run())
		}
		clients = append(clients, client{run: run, close: cl.Close})
	}
	return clients
}

func closeAll(clients []client) {
	for _, cl := range clients {
		cl.close()
	}
}

// passesPerTurn is how many passes one set of clients runs before the next.
const passesPerTurn = 10

// turns returns a function that gives the clients for the next turn. Some connections stay
// faster than others because of their socket buffers, so no one set runs every pass.
func (l load) turns(b *testing.B, on broker) func() []client {
	if l.freshClients {
		all := variants(b)
		var clients []client
		b.Cleanup(func() { closeAll(clients) })
		return func() []client {
			closeAll(clients)
			clients = l.warmedUp(b, all, on)
			return clients
		}
	}
	var sets [8][]client
	for s := range sets {
		sets[s] = l.warmedUp(b, variants(b), on)
		b.Cleanup(func() { closeAll(sets[s]) })
	}
	turn := 0
	return func() []client {
		turn++
		return sets[turn%len(sets)]
	}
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

	all := variants(b)
	nextTurn := l.turns(b, on)
	var clients []client
	rng := rand.New(rand.NewPCG(1, 1))
	perRecord := make([]float64, len(all))
	ratios := make([][]float64, len(all))
	for pass := 0; b.Loop(); pass++ {
		if pass%passesPerTurn == 0 {
			clients = nextTurn()
		}
		for _, i := range rng.Perm(len(all)) {
			before := processCPU()
			records := clients[i].run()
			perRecord[i] = float64(processCPU()-before) / float64(records)
		}
		for i := range all {
			ratios[i] = append(ratios[i], perRecord[i]/perRecord[0])
		}
	}

	b.ReportMetric(0, "ns/op") // hides the figure, since an iteration covers every variant
	bare := allocations(clients[0].run)
	for i := 1; i < len(all); i++ {
		b.ReportMetric(100*(median(ratios[i])-1), "%cpu-"+all[i].name)
		b.ReportMetric(allocations(clients[i].run)-bare, "allocs-"+all[i].name)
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

//go:build synctests

package kmon_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/test/loops"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

var (
	historyHours = flag.Int("hours", 16, "simulated hours of healthy histories, two for each seed")
	historySeed  = flag.Int("seed", 0, "the seed of the first healthy history")
)

const (
	historyLength = 2 * time.Hour
	retention     = 90 * time.Minute // beyond retention_near's hour
	invoices      = "invoices"       // written by the consumers
	longestOutage = grace / 2        // the rest is for the client's back-off and a metadata refresh
	// longestTransaction is the longest that a healthy upstream producer keeps one open.
	longestTransaction = 4 * time.Minute
)

func TestHealthyHistories(t *testing.T) {
	require.Positive(t, *historyHours)
	for i := range (*historyHours + 1) / 2 {
		t.Run(fmt.Sprint("seed=", *historySeed+i), func(t *testing.T) {
			workload.OneIn(t, 8)
			t.Parallel()
			kmontest.Virtual(t, func(t *testing.T) {
				h := newHistory(t, *historySeed+i)
				h.run()
				h.runSlowEvents()
				require.Zero(t, strings.Count(h.alarms.read(), "\n"), "false alarms, listed below")
			})
		})
	}
}

func TestUnhealthyHistoryRaisesAlarms(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		h := newHistory(t, 0)
		outage := h.RefuseDials()
		time.Sleep(2 * grace)
		outage.Undo()
		time.Sleep(2 * clearIn)
		assert.Contains(t, h.alarms.read(), health.BrokerUnreachable, "an alarm is kept after it clears")
		assert.NotContains(t, h.alarms.read(), "/livez")

		h.producer.client.Produce(t.Context(), workload.Record(orders, 0), func(*kgo.Record, error) { <-t.Context().Done() })
		time.Sleep(2 * stuck)
		assert.Contains(t, h.alarms.read(), "/livez")
		assert.Contains(t, h.alarms.read(), "/readyz")
	})
}

// A history is a random sequence of events in a healthy service. Its seed fixes the settings and the
// events, but not the order of goroutines at one instant or the client's jitter.
type history struct {
	*kmontest.Kit
	t      *testing.T
	rand   *rand.Rand // for the test's own goroutine
	events eventLog
	alarms eventLog

	consuming string        // the kind of consumer
	producing string        // the kind of producer
	marks     bool          // consumers use AutoCommitMarks
	blocks    bool          // consumers use BlockRebalanceOnPoll
	isolated  bool          // consumers use read_committed
	flushes   bool          // consumers flush on revoke
	pace      time.Duration // between the producer's sends
	work      time.Duration // for each poll
	linger    time.Duration
	fetchWait time.Duration
	// transactions is how long the producer keeps each one open. If it is zero, each send has its own.
	transactions time.Duration

	// style is empty if the consumers run the history's own loop, which needs neither store nor flaky.
	style loops.Style
	store loops.Store
	flaky loops.Flaky

	producer  *pod
	consumers []*pod
	watcher   *pod // nil if no Watcher can judge the consumers
	started   int
	idle      atomic.Bool
	bursts    chan int
	// warningsAllowed is set while warnings may be right.
	warningsAllowed atomic.Bool

	delivered        atomic.Int64
	trimmed          atomic.Int64
	longTransactions atomic.Int64
	mu               sync.Mutex
	// polled is by partition and offset. With a style, a record counts only when the loop has finished with it.
	polled map[[2]int64]bool
}

type eventLog struct {
	start time.Time
	mu    sync.Mutex
	lines strings.Builder
}

func (l *eventLog) add(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	fmt.Fprintf(&l.lines, "%9v %s\n", time.Since(l.start).Round(time.Second), line)
}

func (l *eventLog) read() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lines.String()
}

func newHistory(t *testing.T, seed int) *history {
	h := &history{t: t, rand: rand.New(rand.NewPCG(uint64(seed), 0)), bursts: make(chan int), polled: map[[2]int64]bool{}}
	h.events.start = time.Now()
	h.alarms.start = time.Now()
	// Any 8 seeds in a row have every kind of consumer, and any 32 every pairing.
	h.consuming = []string{"sticky", "range", "fair", "KIP-848", "static", "static KIP-848", "share", "direct"}[uint(seed)%8]
	h.producing = []string{"plain", "transactional", "acks=0", "linger"}[uint(seed+seed/8)%4]
	h.marks = h.coin()
	h.blocks = h.coin()
	h.isolated = h.coin()
	h.flushes = h.coin()
	h.pace = h.seconds(4, 20)
	h.work = h.seconds(0, 4)
	h.linger = h.seconds(1, 60)
	h.fetchWait = h.seconds(20, 60)
	h.chooseStyle(seed)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("rerun with -seed %d -hours 2\n%s\nalarms:\n%s", seed, h.events.read(), h.alarms.read())
		}
	})
	h.events.add(fmt.Sprintf("%s consumers (marks %t, blocking rebalances %t, read_committed %t, flushing on revoke %t, %v a poll, fetch wait %v), "+
		"%s producer (every %v, linger %v, transactions of %v)",
		h.consuming, h.marks, h.blocks, h.isolated, h.flushes, h.work, h.fetchWait, h.producing, h.pace, h.linger, h.transactions))
	if !h.ownLoop() {
		h.events.add(h.style.String() + ", which decides whether rebalances are blocked")
	}

	h.Kit = kmontest.New(t, kmontest.WithTopic(orders, 6), kmontest.WithTopic(invoices, 1))
	h.Monitor.Close() // each pod has its own
	h.Kfake().SetGroupConfigs(billing, map[string]string{"share.auto.offset.reset": "earliest"})
	h.consumers = []*pod{h.startConsumer(0), h.startConsumer(1)}
	h.requireDeployed()
	h.producer = h.startProducer()
	h.startRetention()
	h.startWatcher()
	return h
}

func (h *history) coin() bool { return h.rand.IntN(2) == 0 }

func (h *history) seconds(least, most int) time.Duration {
	return time.Duration(1000*least+h.rand.IntN(1000*(most-least))) * time.Millisecond
}

func (h *history) grouped() bool { return h.consuming != "direct" }

func (h *history) commits() bool { return h.grouped() && h.consuming != "share" }

type event struct {
	name   string
	happen func()
}

// run shuffles the events, so that a history has every one. Each event
// requires proof that it took effect.
func (h *history) run() {
	deck := []event{
		{"burst", h.burst}, {"idle spell", h.idlePeriod},
		{"rolling restart", h.rollingRestart}, {"scale out and in", h.scale}, {"killed member", h.kill},
		{"leaders move", h.moveLeaders}, {"coordinator moves", h.moveCoordinator},
		{"refused dials", func() { h.outage(func(id int32) *kmontest.Fault { return h.RefuseDials(id) }) }},
		{"silence", func() { h.outage(func(id int32) *kmontest.Fault { return h.SilenceBroker(id) }) }},
	}
	var dealt int
	for ; time.Since(h.events.start) < historyLength; dealt++ {
		if dealt%len(deck) == 0 {
			h.rand.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		time.Sleep(h.seconds(45, 200))
		h.events.add(deck[dealt%len(deck)].name)
		deck[dealt%len(deck)].happen()
	}
	require.GreaterOrEqual(h.t, dealt, len(deck), "events")
	require.Positive(h.t, h.trimmed.Load(), "offsets deleted by retention")
	if !h.ownLoop() {
		require.Positive(h.t, h.flaky.Failures(), "failed attempts at records")
	}
	if h.transactions > 0 {
		require.Positive(h.t, h.longTransactions.Load(), "transactions that lasted")
	}

	h.requireAllPolled()
}

func (h *history) requireAllPolled() {
	h.idle.Store(true)
	defer h.idle.Store(false)
	time.Sleep(stuck + time.Minute) // for whatever the last event left behind to show
	want := h.delivered.Load()
	if h.producing == "acks=0" { // an outage can lose what such a producer counts as sent
		want = 0
		for _, p := range h.Kfake().PartitionInfos(orders) {
			want += p.HighWatermark
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	require.Greater(h.t, want, int64(100), "records delivered")
	require.GreaterOrEqual(h.t, int64(len(h.polled)), want, "distinct records polled")
}

func (h *history) burst() {
	n, before := 500+h.rand.IntN(2500), h.delivered.Load()
	h.bursts <- n
	time.Sleep(2*h.linger + 10*time.Second) // a batch that finds its leader gone lingers again
	require.GreaterOrEqual(h.t, h.delivered.Load()-before, int64(n))
}

func (h *history) idlePeriod() {
	h.idle.Store(true)
	defer h.idle.Store(false)
	time.Sleep(3 * time.Minute) // for the producer to drain
	before := h.delivered.Load()
	time.Sleep(h.seconds(180, 1440))
	require.Equal(h.t, before, h.delivered.Load())
}

func (h *history) rollingRestart() {
	for slot, old := range h.consumers {
		old.stop()
		time.Sleep(h.seconds(0, 15))
		h.consumers[slot] = h.startConsumer(slot)
		time.Sleep(h.seconds(5, 40))
	}
	h.producer.stop()
	h.producer = h.startProducer()
	h.requireDeployed()
}

// scale may leave more members than partitions for a while.
func (h *history) scale() {
	for range 1 + h.rand.IntN(5) {
		h.consumers = append(h.consumers, h.startConsumer(len(h.consumers)))
		time.Sleep(h.seconds(0, 5))
	}
	h.requireDeployed()
	time.Sleep(h.seconds(30, 120))
	keep := 2 + h.rand.IntN(2)
	for _, p := range h.consumers[keep:] {
		if h.consuming == "static KIP-848" {
			h.disconnect(p) // Kafka expires such a member after it leaves; kfake only if it dies
		}
		p.stop()
	}
	h.consumers = h.consumers[:keep]
	h.requireDeployed()
}

func (h *history) kill() {
	slot := h.rand.IntN(len(h.consumers))
	h.disconnect(h.consumers[slot])
	h.consumers[slot].stop()
	time.Sleep(h.seconds(1, 60))
	h.consumers[slot] = h.startConsumer(slot)
	h.requireDeployed()
}

// disconnect ends the pod's Monitor first, since a dead process reports nothing.
func (h *history) disconnect(p *pod) {
	p.unwatch()
	require.Positive(h.t, h.KillMember(p.name).Hits())
	p.abandon()
}

func (h *history) moveLeaders() {
	before := h.Kfake().LeaderFor(orders, 0)
	h.MoveLeaders()
	require.NotEqual(h.t, before, h.Kfake().LeaderFor(orders, 0))
}

func (h *history) moveCoordinator() { moveCoordinator(h.t, h.Kit) }

// outage is repeated if it fell between two requests.
func (h *history) outage(stage func(broker int32) *kmontest.Fault) {
	id, length := []int32{0, 1, 2, kmontest.AllBrokers}[h.rand.IntN(4)], h.seconds(2, int(longestOutage.Seconds()))
	h.events.add(fmt.Sprintf("  of broker %d (-1 is all) for %v", max(id, -1), length))
	for range 100 {
		fault := stage(id)
		time.Sleep(length)
		fault.Undo()
		if fault.Hits() > 0 {
			h.events.add("  ends")
			return
		}
	}
	require.FailNow(h.t, "the outage struck nothing")
}

// requireDeployed waits until the group consists of just the running pods.
func (h *history) requireDeployed() {
	time.Sleep(5 * time.Second)
	if !h.grouped() {
		return
	}
	for start := time.Now(); ; time.Sleep(time.Second) {
		members := h.WaitSettled(billing, len(h.consumers)).Members
		if !slices.ContainsFunc(h.consumers, func(p *pod) bool {
			return !slices.ContainsFunc(members, func(m kfake.GroupMember) bool { return m.ClientID == p.name })
		}) {
			return
		}
		require.Less(h.t, time.Since(start), 2*time.Minute, "a pod is not among %+v", members)
	}
}

func (h *history) startRetention() {
	const checkInterval = 5 * time.Minute // Kafka's default
	var ends [][]*kfake.PartitionInfo
	workload.Repeat(h.t, checkInterval, func(context.Context, *workload.Loop) {
		ends = append(ends, h.Kfake().PartitionInfos(orders))
		if len(ends) > int(retention/checkInterval) {
			for _, p := range ends[0] {
				h.trimmed.Add(int64(h.AdvanceRetention(orders, p.Partition, p.HighWatermark).Hits()))
			}
			ends = ends[1:]
		}
	})
}

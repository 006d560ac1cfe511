//go:build synctests

package hooks_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/kmontest"
)

const (
	secondTopic  = "refunds"
	historySteps = 600
)

var (
	historySeeds = flag.Uint64("consumed.seeds", 2, "how many seeds TestConsumedEqualsWhatPollsReturn runs for each kind of consumer")
	historyRaces = flag.Bool("consumed.races", false, "runs that test on all processors, and lets each step race with what the one before has set off")
)

// A history is a consumer that does random things, and keeps its own count of what its polls return.
type history struct {
	fixture
	random *rand.Rand
	opts   []kgo.Opt
	writer *kgo.Client
	reader *kgo.Client
	other  func() // makes the second member leave; nil while there is none

	polled  map[string]int     // by topic
	counted map[string]float64 // at the last collection
	latest  *kgo.Record        // of the last poll that had any
	// happened counts the events by kind. One that acts on the buffer counts only if that held records.
	happened map[string]int
	worst    float64 // the greatest difference between the two counts
}

func (h *history) anyTopic() string { return []string{topic, secondTopic}[h.random.IntN(2)] }

func (h *history) noteIfBuffered(event string) {
	if h.reader.BufferedFetchRecords() > 0 {
		h.happened[event]++
	}
}

func (h *history) write() {
	require.NoError(h.t, h.writer.BeginTransaction())
	for range 4 {
		workload.Send(h.t, h.writer, h.anyTopic(), h.random.Int32N(6), 1+h.random.IntN(150))
	}
	end := kgo.TryCommit
	if h.random.IntN(4) == 0 {
		end = kgo.TryAbort
		h.happened["abort"]++
	}
	require.NoError(h.t, h.writer.EndTransaction(h.t.Context(), end))
}

func (h *history) poll() {
	ctx, cancel := context.WithTimeout(h.t.Context(), 300*time.Millisecond)
	defer cancel()
	var fetches kgo.Fetches
	if h.random.IntN(6) == 0 {
		fetches = h.reader.PollFetches(ctx)
	} else {
		fetches = h.reader.PollRecords(ctx, 1+h.random.IntN(120))
	}
	for record := range fetches.RecordsAll() {
		h.polled[record.Topic]++
		h.latest = record
	}
	h.noteIfBuffered("partial poll")
	h.reader.AllowRebalance()
}

func (h *history) seek() {
	if h.latest == nil {
		return
	}
	h.noteIfBuffered("seek")
	offset := max(h.latest.Offset+h.random.Int64N(200)-150, 0)
	h.reader.SetOffsets(map[string]map[int32]kgo.EpochOffset{h.latest.Topic: {h.latest.Partition: {Epoch: -1, Offset: offset}}})
}

func (h *history) pauseOrResume() {
	switch h.random.IntN(5) {
	case 0:
		h.noteIfBuffered("pause")
		h.reader.PauseFetchTopics(h.anyTopic())
	case 1, 2:
		h.noteIfBuffered("pause")
		h.reader.PauseFetchPartitions(map[string][]int32{h.anyTopic(): {h.random.Int32N(6), h.random.Int32N(6)}})
	default:
		h.reader.ResumeFetchTopics(topic, secondTopic)
		h.reader.ResumeFetchPartitions(h.reader.PauseFetchPartitions(nil))
	}
}

func (h *history) purge() {
	h.noteIfBuffered("purge")
	name := h.anyTopic()
	h.reader.PurgeTopicsFromConsuming(name)
	h.reader.AddConsumeTopics(name)
}

func (h *history) moveLeaders() {
	h.noteIfBuffered("new leaders")
	h.MoveLeaders()
}

func (h *history) joinOrLeave() {
	if h.other != nil {
		h.other()
		h.other = nil
		return
	}
	cl := h.NewClient(append(h.opts, kgo.ClientID("other"))...)
	polls := workload.Poll(h.t, cl)
	h.other = func() {
		polls.Stop()
		cl.CloseAllowingRebalance()
	}
}

func (h *history) wait() { time.Sleep(time.Duration(h.random.IntN(1500)) * time.Millisecond) }

func (h *history) collect() {
	for name, polled := range h.polled {
		counted := h.Metric(metrics.ConsumedMessages.Name, of("reader"), metrics.KeyTopic.String(name))
		require.GreaterOrEqual(h.t, counted, h.counted[name], "the count of %s fell", name)
		assert.InEpsilon(h.t, polled, counted, 0.01, "%s: %d polled and %.0f counted", name, polled, counted)
		h.counted[name] = counted
		h.worst = max(h.worst, counted-float64(polled), float64(polled)-counted)
	}
}

// actions returns each action as often as it is likely. Collections are rare, since each one shows kmon the buffer.
func (h *history) actions(events []string) []func() {
	actions := slices.Concat(
		slices.Repeat([]func(){h.poll}, 20),
		slices.Repeat([]func(){h.write, h.wait}, 6),
		[]func(){h.pauseOrResume, h.pauseOrResume, h.pauseOrResume, h.moveLeaders, h.collect},
	)
	for _, event := range events {
		switch event {
		case "seek":
			actions = append(actions, h.seek, h.seek)
		case "purge":
			actions = append(actions, h.purge)
		case "rebalance":
			actions = append(actions, h.joinOrLeave)
		}
	}
	return actions
}

func TestConsumedEqualsWhatPollsReturn(t *testing.T) {
	if !*historyRaces {
		// On several processors, answers that are decoded together enter the buffer in an order that no seed decides.
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	}
	inGroup := kgo.ConsumerGroup(group)
	for name, c := range map[string]struct {
		opts   []kgo.Opt
		events []string // beyond those that all kinds have
	}{
		"direct":      {nil, []string{"seek", "purge"}},
		"on demand":   {[]kgo.Opt{kgo.MaxConcurrentFetches(0), kgo.FetchMaxWait(100 * time.Millisecond)}, []string{"seek"}},
		"cooperative": {[]kgo.Opt{inGroup}, []string{"seek", "rebalance"}},
		"eager":       {[]kgo.Opt{inGroup, kgo.Balancers(kgo.RangeBalancer())}, []string{"seek", "rebalance"}},
		"blocking":    {[]kgo.Opt{inGroup, kgo.BlockRebalanceOnPoll()}, []string{"seek", "rebalance"}},
		"KIP-848":     {[]kgo.Opt{inGroup, kgo.ServerSideBalancer()}, []string{"seek", "rebalance"}},
		"share":       {[]kgo.Opt{kgo.ShareGroup(group)}, []string{"rebalance"}},
	} {
		for seed := range *historySeeds {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				run := func(t *testing.T, r fixture) { runHistory(t, r, seed, c.opts, c.events) }
				virtual(t, run, kmontest.WithTopic(secondTopic, 6))
			})
		}
	}
}

func runHistory(t *testing.T, r fixture, seed uint64, opts []kgo.Opt, events []string) {
	h := &history{
		fixture:  r,
		random:   rand.New(rand.NewPCG(seed, 17)),
		opts:     slices.Concat(opts, []kgo.Opt{kgo.ConsumeTopics(topic, secondTopic), kgo.FetchIsolationLevel(kgo.ReadCommitted())}),
		writer:   r.producer(kgo.TransactionalID("txn")),
		polled:   map[string]int{},
		counted:  map[string]float64{},
		happened: map[string]int{},
	}
	h.reader = r.reader(h.opts...)
	actions := h.actions(events)
	for range historySteps {
		actions[h.random.IntN(len(actions))]()
		if !*historyRaces {
			synctest.Wait() // otherwise the scheduler, and not the seed, decides what happens
		}
	}
	if slices.Contains(events, "rebalance") {
		h.happened["rebalance"] = int(r.Metric(metrics.RebalanceEpisodes.Name, of("reader"))) - 1 // the first join
	}
	h.write()
	h.poll()
	h.reader.CloseAllowingRebalance()
	h.collect()

	t.Logf("polled %v, counted %v, and the count was off by at most %.0f; %v", h.polled, h.counted, h.worst, h.happened)
	assert.Len(t, h.polled, 2)
	for _, event := range append(events, "abort", "pause", "partial poll", "new leaders") {
		assert.Positive(t, h.happened[event], event)
	}
}

//go:build synctests

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

const (
	testWorkers = 10
	// testInFlight and testBacklog are the limits of each partition with that many workers.
	testInFlight = testWorkers + maxQueued
	testBacklog  = testWorkers*backlogPerWorker + maxPollRecords
)

var errRefused = errors.New("the database refused the order")

// A group is some members of the example on a fake cluster, in virtual time.
type group struct {
	*kmontest.Kit
	t        *testing.T
	cfg      config
	client   *kgo.Client
	produced []*kgo.Record

	mu     sync.Mutex // guards the fields below
	events journal
	dead   map[string]bool
	alarms []health.Finding // every warning or critical finding so far
}

func withGroup(t *testing.T, partitions int32, test func(*testing.T, *group)) {
	kmontest.Virtual(t, func(t *testing.T) {
		kit := kmontest.New(t, kmontest.WithTopic("orders", partitions))
		client, err := kgo.NewClient(append(kit.ClientOptions(), kgo.DefaultProduceTopic("orders"), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
		require.NoError(t, err)
		t.Cleanup(client.Close)
		g := &group{Kit: kit, t: t, client: client, dead: map[string]bool{}, cfg: config{topic: "orders", group: "billing", workers: testWorkers}}
		t.Cleanup(kit.Monitor.Subscribe(g.noteFinding))
		test(t, g)
	})
}

func (g *group) noteFinding(change health.Change) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if change.Finding.Severity > health.Info {
		g.alarms = append(g.alarms, change.Finding)
	}
}

func (g *group) note(e event) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.dead[e.Member] {
		g.events = append(g.events, e)
		g.dead[e.Member] = e.Kind == killed
	}
}

func (g *group) journal() journal {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.events)
}

func (g *group) produce(records []*kgo.Record) {
	require.NoError(g.t, g.client.ProduceSync(g.t.Context(), records...).FirstErr())
	g.produced = append(g.produced, records...)
}

// produceKeys writes count records to a partition, each with the key that keyOf gives for its index.
func (g *group) produceKeys(partition int32, count int, keyOf func(int) []byte) {
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = &kgo.Record{Partition: partition, Key: keyOf(i)}
	}
	g.produce(records)
}

func distinctKeys(i int) []byte { return fmt.Append(nil, i) }

func oneKey(int) []byte { return []byte("hot") }

type member struct {
	name   string
	client *kgo.Client
	// shutDown returns what consume did, and may be called more than once.
	shutDown func() error
}

// A clientHook receives the client that consume builds.
type clientHook chan *kgo.Client

func (h clientHook) OnNewClient(client *kgo.Client) { h <- client }

func (g *group) join(name string, handle handler, extra ...kgo.Opt) member {
	ctx, signal := context.WithCancel(g.t.Context())
	built := make(clientHook, 1)
	opts := append(g.ClientOptions(), kgo.ClientID(name), kgo.WithHooks(built))
	opts = append(opts, extra...)
	ended := make(chan error, 1)
	go func() { ended <- consume(ctx, g.cfg, g.Monitor, noting(name, g.note, handle), opts...) }()
	result := sync.OnceValue(func() error { return <-ended })
	m := member{name: name, client: <-built, shutDown: func() error {
		signal()
		return result()
	}}
	g.t.Cleanup(func() { _ = m.shutDown() })
	return m
}

func (m member) paused() []int32 { return m.client.PauseFetchPartitions(nil)["orders"] }

// kill cuts a member off, and ignores what its handlers do from then on.
func (g *group) kill(m member) {
	fault := g.KillMember(m.name)
	g.note(event{Kind: killed, Member: m.name})
	require.Positive(g.t, fault.Hits())
}

func (g *group) unfinished(name string) int64 {
	clients := g.Monitor.Report().Clients
	i := slices.IndexFunc(clients, func(c kmon.Client) bool { return c.Name == name })
	require.GreaterOrEqual(g.t, i, 0)
	return clients[i].Jobs.Unfinished
}

func (g *group) await(what string, condition func() bool) {
	g.t.Helper()
	for deadline := time.Now().Add(15 * time.Minute); !condition(); time.Sleep(time.Second) {
		require.True(g.t, time.Now().Before(deadline), "waiting until %s", what)
	}
}

func (g *group) awaitWorking(name string) {
	g.t.Helper()
	g.await(name+" works", func() bool { return len(g.journal().by(name)) > 0 })
}

func (g *group) committed() map[int32]int64 { return committedOffsets(g.t, g.client, g.cfg) }

// requireAllDone waits until the members have committed everything, and then checks the journal.
func (g *group) requireAllDone() {
	g.t.Helper()
	g.await("everything is committed", func() bool { return assert.ObjectsAreEqual(endOffsets(g.produced), g.committed()) })
	g.journal().requireCompleteAndInOrder(g.t, g.produced)
}

// requireHealthyRun is requireAllDone with no repeat and no alarm.
func (g *group) requireHealthyRun() {
	g.t.Helper()
	g.requireAllDone()
	assert.Zero(g.t, g.journal().repeats())
	g.mu.Lock()
	defer g.mu.Unlock()
	assert.Empty(g.t, g.alarms)
}

//go:build synctests

package kmon_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

// samplePeriod is the Watcher's default interval.
const samplePeriod = 15 * time.Second

// A watch is a fixture whose Monitor sees groups only through a Watcher.
type watch struct {
	*fixture
	writer *kgo.Client
	admin  *kadm.Client
}

func newWatch(s *fixture) *watch {
	w := &watch{fixture: s}
	w.writer = w.outsider(workload.Manual())
	w.admin = kadm.NewClient(w.writer)
	return w
}

func withWatch(t *testing.T, script func(*testing.T, *watch)) {
	withFixture(t, func(t *testing.T, s *fixture) { script(t, newWatch(s)) })
}

func withWatchOfBothProtocols(t *testing.T, script func(*testing.T, *watch)) {
	withBothProtocols(t, func(t *testing.T, s *fixture) { script(t, newWatch(s)) })
}

// start attaches a Watcher of all groups, and waits for its first sample.
func (w *watch) start(opts ...lag.WatcherOption) {
	watcher, err := lag.NewWatcher(w.ClientOptions(), append(opts, lag.WithMeterProvider(w.Provider))...)
	require.NoError(w.t, err)
	w.t.Cleanup(watcher.Close)
	w.Monitor.AttachWatcher(watcher)
	time.Sleep(2 * time.Second)
}

// outsider returns a client that the Monitor does not see.
func (w *watch) outsider(opts ...kgo.Opt) *kgo.Client {
	cl, err := kgo.NewClient(append(w.ClientOptions(), opts...)...)
	require.NoError(w.t, err)
	w.t.Cleanup(cl.Close)
	return cl
}

// join adds a member to billing, which reads orders unless opts say otherwise.
func (w *watch) join(opts ...kgo.Opt) *kgo.Client {
	return w.outsider(append([]kgo.Opt{kgo.ConsumerGroup(billing), kgo.ConsumeTopics(orders), w.protocol}, opts...)...)
}

func (w *watch) send(partition int32, n int) { workload.Send(w.t, w.writer, orders, partition, n) }

func (w *watch) createInvoices(partitions int32) {
	require.NoError(w.t, w.Kfake().CreateTopic(invoices, partitions, nil))
}

// commit sets billing's offsets in partitions 0, 1 and so on, as an operator would.
func (w *watch) commit(topic string, offsets ...int64) {
	var all kadm.Offsets
	for i, offset := range offsets {
		all.AddOffset(topic, int32(i), offset, -1)
	}
	require.NoError(w.t, w.admin.CommitAllOffsets(w.t.Context(), billing, all))
}

func (w *watch) group(name string) lag.Group {
	w.t.Helper()
	synctest.Wait()
	groups := w.Monitor.Report().Groups
	i := slices.IndexFunc(groups, func(g lag.Group) bool { return g.Name == name })
	require.GreaterOrEqual(w.t, i, 0, "no group %s in %v", name, groups)
	return groups[i]
}

// partition returns one of billing's partitions.
func (w *watch) partition(topic string, index int32) lag.Partition {
	w.t.Helper()
	partitions := w.group(billing).Partitions
	i := slices.IndexFunc(partitions, func(p lag.Partition) bool { return p.Topic == topic && p.Partition == index })
	require.GreaterOrEqual(w.t, i, 0, "no partition %d of %s in %v", index, topic, partitions)
	return partitions[i]
}

// requireStatus is about partition 0 of orders.
func (w *watch) requireStatus(status lag.Status, cause string) lag.Partition {
	w.t.Helper()
	p := w.partition(orders, 0)
	require.Equal(w.t, []string{string(status), cause}, []string{string(p.Status), p.Cause})
	return p
}

// await requires a finding to appear within d.
func (w *watch) await(code health.Code, d time.Duration) health.Finding {
	w.t.Helper()
	return w.requireFindingWithin("", code, 0, d)
}

func (w *watch) lasts(code health.Code, d time.Duration) health.Finding {
	w.t.Helper()
	return w.requireFindingLasts("", code, d)
}

func (w *watch) requireNo(code health.Code) {
	w.t.Helper()
	f, found := w.find("", code)
	require.False(w.t, found, "unexpected: %v", f)
}

// stopWithBacklog leaves billing stopped at offset 100 of 5,000.
func (w *watch) stopWithBacklog() {
	w.send(0, 5000)
	w.commit(orders, 100)
	member := w.join(kgo.DisableAutoCommit())
	w.WaitSettled(billing, 1)
	w.start()
	member.Close()
	w.await(health.GroupStopped, stuck+2*samplePeriod)
}

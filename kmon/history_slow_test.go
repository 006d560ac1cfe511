//go:build synctests

package kmon_test

import (
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

// longStep is how long a slow event holds a pod up, which is past the stuck threshold.
const longStep = stuck + time.Minute

// runSlowEvents does what a healthy application may do at some cost to its group.
// A warning may then be right, but a failed probe never is, and none may stay.
func (h *history) runSlowEvents() {
	slowEvents := []event{
		{"purge and add a topic", h.purgeAndAdd}, {"pause", h.pause}, {"unbounded polls", h.unboundedPolls},
		{"flush under a quota", h.flushUnderQuota}, {"leave and live on", h.leaveAndKeepRunning}, {"suspension", h.suspension},
		{"leaders move", h.moveLeaders}, {"coordinator moves", h.moveCoordinator},
	}
	h.rand.Shuffle(len(slowEvents), func(i, j int) { slowEvents[i], slowEvents[j] = slowEvents[j], slowEvents[i] })
	h.warningsAllowed.Store(true)
	for _, slow := range slowEvents {
		time.Sleep(h.seconds(5, 60))
		h.events.add(slow.name)
		slow.happen()
	}
	h.requireAllPolled()
	pods := append(slices.Clone(h.consumers), h.producer)
	if h.watcher != nil {
		require.Len(h.t, h.watcher.monitor.Report().Groups, 1)
		pods = append(pods, h.watcher)
	}
	for _, p := range pods {
		for _, f := range p.monitor.Report().Findings {
			require.Equal(h.t, health.Info, f.Severity, "left behind: %v", f)
		}
	}
}

func (h *history) anyConsumer() *pod { return h.consumers[h.rand.IntN(len(h.consumers))] }

// purgeAndAdd takes up a second topic, and again after it is recreated in another size.
func (h *history) purgeAndAdd() {
	const refunds = "refunds"
	for _, partitions := range []int32{6, 1 + h.rand.Int32N(9)} {
		require.NoError(h.t, h.Kfake().CreateTopic(refunds, partitions, nil))
		for _, p := range h.consumers {
			p.client.PurgeTopicsFromClient(refunds)
			time.Sleep(h.seconds(0, 2))
			p.client.AddConsumeTopics(refunds)
			time.Sleep(h.seconds(0, 20))
		}
		time.Sleep(longStep)
		if h.commits() {
			var owned int
			for _, p := range h.consumers {
				owned += len(p.monitor.Report().Clients[0].Member.Owned[refunds])
			}
			require.EqualValues(h.t, partitions, owned)
		}
		require.NoError(h.t, h.Kfake().DeleteTopic(refunds))
	}
	for _, p := range h.consumers {
		p.client.PurgeTopicsFromClient(refunds)
	}
}

func (h *history) pause() {
	p := h.anyConsumer()
	p.client.PauseFetchTopics(orders)
	h.addConsumer()
	time.Sleep(longStep)
	require.Equal(h.t, []string{orders}, p.client.PauseFetchTopics())
	p.client.ResumeFetchTopics(orders)
}

// addConsumer starts a rebalance.
func (h *history) addConsumer() {
	h.consumers = append(h.consumers, h.startConsumer(len(h.consumers)))
}

func (h *history) unboundedPolls() {
	if h.consuming == "share" { // the broker bounds what it hands out
		return
	}
	h.producer.client.ForceMetadataRefresh() // under acks=0, a former leader would swallow the backlog
	h.requireDeployed()
	pods := slices.Clone(h.consumers)
	for _, p := range pods {
		p.polling.Shut()
		p.longPoll.Store(true)
	}
	for range 3 {
		h.bursts <- 2000
	}
	time.Sleep(h.linger + 10*time.Second)
	for _, p := range pods {
		p.polling.Open()
	}
	time.Sleep(20 * time.Second)
	h.addConsumer()
	time.Sleep(longStep + time.Minute)
	var long int
	for _, p := range pods {
		if !p.longPoll.Swap(false) {
			long++
		}
	}
	require.Positive(h.t, long, "long polls")
	h.requireDeployed()
}

func (h *history) flushUnderQuota() {
	const pause = 2 * time.Second
	h.requireDeployed()
	invoice := make([]byte, 600)
	for i := range invoice {
		invoice[i] = byte(h.rand.Uint32()) // so that compression cannot fit two into a batch
	}
	fault := h.Throttle(kmontest.AllBrokers, pause, kmsg.Produce)
	pods := slices.Clone(h.consumers)
	for _, p := range pods {
		if h.transacts() { // Such a client produces only in its loop's transactions.
			break
		}
		for range longStep / pause {
			p.client.Produce(h.t.Context(), &kgo.Record{Topic: invoices, Value: invoice}, nil)
		}
	}
	h.addConsumer()
	time.Sleep(longStep + time.Minute)
	fault.Undo()
	require.Positive(h.t, fault.Hits())
	if h.commits() && h.flushes {
		require.True(h.t, slices.ContainsFunc(pods, func(p *pod) bool { return time.Duration(p.longestFlush.Load()) > stuck }), "a long flush")
	}
	h.requireDeployed()
}

func (h *history) leaveAndKeepRunning() {
	if !h.grouped() {
		return
	}
	h.consumers[0].stop()
	p := h.startConsumer(0)
	h.consumers[0] = p
	p.client.PauseFetchTopics(orders)
	h.requireDeployed()
	time.Sleep(h.seconds(0, 20))
	p.client.LeaveGroup()
	time.Sleep(longStep)
	require.True(h.t, p.monitor.Report().Clients[0].Member.Left)
	p.stop()
	h.consumers[0] = h.startConsumer(0)
	h.requireDeployed()
}

func (h *history) suspension() {
	p := h.anyConsumer()
	if h.coin() && h.producing != "transactional" { // whose transaction would time out
		p = h.producer
	}
	h.events.add("  of " + p.name)
	p.suspend(longStep)
	time.Sleep(time.Minute)
	h.requireDeployed()
}

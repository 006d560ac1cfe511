//go:build synctests

package kmon_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/task"
	"example.com/kmon/internal/test/loops"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/kmontest"
)

// allowedDelay is how long after the stuck threshold a finding must be there.
const allowedDelay = 45 * time.Second

var errPoison = errors.New("the record can never be handled")

// An incident is a healthy stretch in a service's life, followed by one fault that lasts.
type incident struct {
	plan
	*kmontest.Kit
	t      *testing.T
	rand   *rand.Rand // for the test's own goroutine
	events eventLog
	alarms eventLog

	ledger   recordLedger
	store    loops.Store
	flaky    loops.Flaky
	upstream *upstream
	running  []*consumerProcess
	started  int

	// poisonHangs says whether the handler hangs on the poison or fails. It is set before that is sent.
	poisonHangs  atomic.Bool
	poisonedTime instant
}

// A consumerProcess is one of the service's members.
type consumerProcess struct {
	*process
	*loops.Consumer
	name    string
	polling *workload.Gate
	// returnedAt is when the last poll returned. It is nil during a poll.
	returnedAt atomic.Pointer[time.Time]
}

// An instant holds the first time that something happened.
type instant struct{ at atomic.Pointer[time.Time] }

func (i *instant) note() { i.at.CompareAndSwap(nil, new(time.Now())) }

func (i *instant) get() (time.Time, bool) {
	if at := i.at.Load(); at != nil {
		return *at, true
	}
	return time.Time{}, false
}

func newIncident(t *testing.T, seed int) *incident {
	in := &incident{t: t, rand: rand.New(rand.NewPCG(uint64(seed), 1))}
	in.plan = newPlan(seed, in.rand)
	in.events.start = time.Now()
	in.alarms.start = time.Now()
	in.flaky.Every = between(in.rand, time.Minute, 5*time.Minute)
	in.flaky.Times = in.rand.IntN(4)
	t.Cleanup(func() {
		if t.Failed() || *incidentCount == 1 {
			t.Logf("%v\n%s\nalarms:\n%s", in.plan, in.events.read(), in.alarms.read())
		}
	})

	in.Kit = kmontest.New(t, kmontest.WithTopic(orders, in.partitions), kmontest.WithTopic(invoices, 1))
	in.Monitor.Close() // Each member has its own.
	for slot := range in.members {
		in.running = append(in.running, in.startMember(slot))
	}
	in.waitSettled()
	in.upstream = in.startUpstream()
	return in
}

func (in *incident) run() *verdict {
	in.stayHealthy()
	in.events.add("the fault is staged")
	firstOwner := in.owner()
	staged := in.fault.stage(in)
	if in.driesUp {
		in.upstream.sendsLeft.Store(2)
	}

	falseAlarms := in.alarms.read()
	began := in.waitUntil("the fault strikes", func() (time.Time, bool) {
		at, ok := staged.began()
		if !ok {
			falseAlarms = in.alarms.read()
		}
		return at, ok
	})
	in.waitUntil("the time is up", func() (time.Time, bool) {
		since, ok := staged.waitingSince()
		deadline := slices.MaxFunc([]time.Time{began, since}, time.Time.Compare).Add(stuck + allowedDelay)
		if ok && time.Until(deadline) < time.Second {
			time.Sleep(time.Until(deadline))
			return deadline, true
		}
		return deadline, false
	})
	staged.prove()
	return in.judge(staged, []*consumerProcess{firstOwner, in.owner()}, falseAlarms)
}

// waitUntil asks each second whether something has happened, and returns when it did.
func (in *incident) waitUntil(what string, happened func() (time.Time, bool)) time.Time {
	for start := time.Now(); ; time.Sleep(time.Second) {
		if at, ok := happened(); ok {
			in.events.add(what)
			return at
		}
		require.Less(in.t, time.Since(start), time.Hour, "waiting until %s", what)
	}
}

func (in *incident) stayHealthy() {
	time.Sleep(in.healthy / 2)
	if in.rebalances && !in.direct() {
		in.replace(pick(in.rand, in.running...))
	}
	settledAt := time.Now()
	time.Sleep(in.healthy / 2)
	if in.style.Commits == loops.Manual {
		// Until its first commit, such a consumer looks like one that keeps its offsets elsewhere.
		in.waitUntil("a record is committed", func() (time.Time, bool) {
			return time.Now(), in.ledger.has(func(e entry) bool { return e.partition == in.target && e.sentAt.After(settledAt) && e.done })
		})
	}
	overdue := in.ledger.has(func(e entry) bool { return e.waiting() && time.Since(e.readableAt) > 2*time.Minute })
	require.False(in.t, overdue, "the service is sick before the fault")
	// The fault comes at an instant of its own, so that no send is under way.
	time.Sleep(time.Microsecond)
}

func (in *incident) replace(old *consumerProcess) {
	in.events.add(old.name + " stops")
	old.Stop()
	old.Client.CloseAllowingRebalance()
	old.unwatch()
	slot := slices.Index(in.running, old)
	in.running[slot] = in.startMember(slot)
	in.waitSettled()
}

func (in *incident) waitSettled() {
	time.Sleep(5 * time.Second)
	if !in.direct() {
		in.WaitSettled(billing, in.members)
	}
}

// owner returns the member that has the target partition, or nil if none does.
func (in *incident) owner() *consumerProcess {
	if in.direct() {
		return in.running[int(in.target)%in.members]
	}
	group := in.Kfake().GroupInfo(billing)
	if group == nil { // All members were evicted from a group without commits.
		return nil
	}
	for _, member := range group.Members {
		i := slices.IndexFunc(in.running, func(p *consumerProcess) bool { return p.name == member.ClientID })
		if i >= 0 && slices.Contains(member.Assignment[orders], in.target) {
			return in.running[i]
		}
	}
	return nil
}

func (in *incident) startMember(slot int) *consumerProcess {
	in.started++
	// Incidents that run at once share a meter, on which kmon would rename a second client of one name.
	p := &consumerProcess{name: fmt.Sprintf("seed%d-consumer%d", in.seed, in.started), polling: workload.NewGate(in.t)}
	in.events.add(p.name + " starts")
	p.process = startProcess(in.t, in.Cluster, time.Minute, in.alarms.add, in.alarms.add)
	cfg := loops.Config{
		Style: in.style, Direct: in.direct(), Store: &in.store, TransactionalID: p.name, Output: invoices,
		Handle: in.handle, Done: in.ledger.finished, Log: in.logError,
		BeforePoll: func() int {
			p.polling.Pass()
			p.returnedAt.Store(nil)
			return in.pollLimit
		},
		AfterPoll: func(context.Context, []*kgo.Record) { p.returnedAt.Store(new(time.Now())) },
	}
	p.Consumer = p.startLoop(cfg, append(in.memberOptions(slot), kgo.ClientID(p.name))...)
	return p
}

func (in *incident) memberOptions(slot int) []kgo.Opt {
	// The context spares a member that is cut off from waiting for its group when the test ends.
	opts := []kgo.Opt{kgo.FetchMaxWait(in.fetchWait), kgo.WithContext(in.t.Context())}
	if in.isolated {
		opts = append(opts, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	switch in.kind {
	case "direct":
		own := map[int32]kgo.Offset{}
		for partition := int32(slot); partition < in.partitions; partition += int32(in.members) {
			own[partition] = kgo.NewOffset().AtStart()
		}
		return append(opts, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{orders: own}))
	case "classic eager":
		opts = append(opts, kgo.Balancers(kgo.RangeBalancer()))
	case "KIP-848":
		opts = append(opts, kgo.ServerSideBalancer())
	}
	return append(opts, kgo.ConsumerGroup(billing), kgo.ConsumeTopics(orders))
}

func (in *incident) handle(ctx context.Context, r *kgo.Record) error {
	if string(r.Value) != poison {
		task.Sleep(ctx, time.Millisecond)
		return in.flaky.Handle(r)
	}
	in.poisonedTime.note()
	if in.poisonHangs.Load() {
		<-ctx.Done()
	}
	return errPoison
}

func (in *incident) logError(err error) {
	if err != nil && in.t.Context().Err() == nil {
		in.events.add("  " + err.Error())
	}
}

// blockedSince returns when the member last polled, if it has not polled for the grace period.
func (p *consumerProcess) blockedSince() (time.Time, bool) {
	at := p.returnedAt.Load()
	if at == nil {
		return time.Time{}, false
	}
	return *at, time.Since(*at) >= grace
}

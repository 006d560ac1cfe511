package level

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/options"
	"example.com/kmon/internal/side"
	"example.com/kmon/internal/task"
)

const sampleInterval = 5 * time.Second

// Run levels the client's group whenever this member leads it. It returns nil
// once ctx ends or the client closes. Run it on every member, since it also gives
// the leader the evidence that a rebalance is safe.
//
// A member that does not lead opens no connection. While it is busy, it reads one
// of its commits and stores it again with a note, after each of its own commits
// but about once a second at most. It also reads the commits of partitions that it
// has just given up.
//
// It returns an error at once if the client is in no group, lacks
// [kgo.BlockRebalanceOnPoll] or does not list b in [kgo.Balancers], and if b is
// running already or has run with another client.
func (b *Balancer) Run(ctx context.Context, cl *kgo.Client) error {
	if ctx == nil {
		return fmt.Errorf("level: %w", options.ErrNilContext)
	}
	settings, err := b.start(cl)
	if err != nil {
		return fmt.Errorf("level: %w", err)
	}
	defer b.stop()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(cl.Context(), cancel)()

	var notifying sync.WaitGroup
	defer notifying.Wait()
	if mayLeaveNotes(cl) {
		n := &notifier{client: groupClient{cl, settings.Group}, member: &b.member}
		notifying.Go(func() { n.run(ctx) })
	}

	l := leveler{Balancer: b, sampler: newSampler(cl, settings)}
	defer l.sampler.close()
	l.run(ctx, cl)
	return nil
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return true
	}
}

func (b *Balancer) start(cl *kgo.Client) (s options.Settings, err error) {
	if cl == nil {
		return s, errors.New("the client is nil")
	}
	s = options.Read(cl)
	if err := errors.Join(s.Require("ConsumerGroup", "BlockRebalanceOnPoll", "RebalanceTimeout"), side.CanConnect(s)); err != nil {
		return s, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.instruments.meter == nil:
		return s, errors.New("the Balancer was not made by New")
	case b.client.Client != nil && b.client.Client != cl:
		return s, errors.New("the Balancer belongs to another client; make one for each with New")
	case b.running:
		return s, errors.New("the Balancer is running already")
	case s.Group == "":
		return s, errors.New("the client is in no consumer group")
	case s.Knows("Balancers") && !slices.Contains(s.Balancers, kgo.GroupBalancer(b)):
		return s, errors.New("the client does not list this Balancer in kgo.Balancers")
	case !s.BlockRebalance:
		return s, errors.New("the client lacks kgo.BlockRebalanceOnPoll, so each move would repeat the records in hand")
	}
	if b.client.Client == nil { // The provider holds the Balancer only from now until the client closes.
		b.instruments.meter.Start(b.collect)
		context.AfterFunc(cl.Context(), b.instruments.meter.Stop)
	}
	b.client = groupClient{cl, s.Group}
	b.running = true
	b.status.Hold = Measuring
	b.lead.rebalanceTimeout = s.RebalanceTimeout
	b.instruments.bind(s.Group)
	return s, nil
}

func (b *Balancer) stop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.running = false
	b.lead.load = nil
}

// A leveler is the state that only Run's goroutine touches.
type leveler struct {
	*Balancer
	sampler *sampler
	history history
	ledAt   time.Time

	behind  bool // some member was, at the last step
	checked bool // the last rebalance came with a commitCheck
}

func (l *leveler) run(ctx context.Context, cl *kgo.Client) {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if l.step(ctx) {
			cl.ForceRebalance()
			// If rounds kept step with a member's autocommits, those could hide its
			// fault from every check.
			if l.checked && sleep(ctx, rand.N(sampleInterval)) {
				ticker.Reset(sampleInterval)
			}
		} else if l.behind && sleep(ctx, sampleInterval/2) {
			l.sampler.readNotes(ctx)
		}
	}
}

// step samples and plans, and reports whether to rebalance now.
func (l *leveler) step(ctx context.Context) (rebalance bool) {
	defer task.Recover("leveling")
	l.behind = false
	l.mu.Lock()
	led := l.lead.roster
	l.mu.Unlock()
	if led == nil {
		if time.Since(l.ledAt) > staleAfter { // not just a rebalance
			l.sampler.close()
			l.history = history{}
		}
		return false
	}
	l.ledAt = time.Now()

	s, cause := l.sampler.take(ctx, led)
	if cause != "" {
		return l.hold(SampleFailed, cause)
	}
	l.history.add(s)
	if s.owners == nil {
		return l.hold(Rebalancing, "")
	}
	measured := l.history.load()
	l.behind = measured != nil && measured.anyBehind()
	if reason := l.observe(s, measured); reason != "" {
		return l.hold(reason, "")
	}
	plan := level(measured.on(s.roster), s.owners)
	if !plan.worthwhile {
		return l.hold(NoGain, "")
	}
	check := l.history.commitCheck(s)
	if !l.adopt(led, s.roster, plan, check) {
		return l.hold(Rebalancing, "")
	}
	l.checked = len(check) > 0
	l.history.noteMoves(s, plan.target, measured)
	return true
}

func (b *Balancer) hold(reason Hold, cause string) (rebalance bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.status.Hold, b.status.Cause = reason, cause
	return false
}

func (b *Balancer) observe(s sample, measured *load) Hold {
	present := make(map[string]bool, len(s.ids))
	for _, id := range s.ids {
		present[id] = true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.lead.roster != nil && slices.Equal(b.lead.roster.keys, s.roster.keys) {
		b.lead.keepUncommitted(present)
	}
	return b.lead.observe(measured)
}

// adopt makes a plan the target, unless a rebalance has begun since led was read.
func (b *Balancer) adopt(led, planned *roster, plan proposal, check commitCheck) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if b.lead.roster != led || b.lead.awaitsRound(now) {
		return false
	}
	b.lead.pursue(planned, plan.target, now)
	b.lead.check = check
	b.status = Status{
		Hold:          CoolingDown,
		Rebalances:    b.status.Rebalances + 1,
		Moves:         b.status.Moves + plan.moves,
		LastRebalance: now,
		ExpectedGain:  time.Duration(min(plan.gain, longestGain.Seconds()) * float64(time.Second)),
	}
	b.instruments.rebalances.Add(1)
	b.instruments.moves.Add(int64(plan.moves))
	return true
}

// longestGain keeps a nearly stopped member's finish time from overflowing a Duration.
const longestGain = 1 << 62 * time.Nanosecond

package level

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/options"
	"example.com/kmon/internal/side"
)

const sampleInterval = 5 * time.Second

// Run levels the client's group whenever this member leads it. It returns nil
// once ctx ends or the client closes. A member that does not lead opens no
// connection and sends no request.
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

	l := leveler{Balancer: b, sampler: newSampler(cl, settings)}
	defer l.sampler.close()
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			if l.step(ctx) {
				cl.ForceRebalance()
			}
		}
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
	case b.client != nil && b.client != cl:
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
	if b.client == nil { // The provider holds the Balancer only from now until the client closes.
		b.instruments.meter.Start(b.collect)
		context.AfterFunc(cl.Context(), b.instruments.meter.Stop)
	}
	b.client, b.running, b.status.Hold = cl, true, Measuring
	b.lead.rebalanceTimeout = s.RebalanceTimeout
	b.instruments.bind(s.Group)
	return s, nil
}

func (b *Balancer) stop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.running, b.lead.load = false, nil
}

// A leveler is the state that only Run's goroutine touches.
type leveler struct {
	*Balancer
	sampler *sampler
	history history
	ledAt   time.Time
}

// step samples and plans, and reports whether to rebalance now.
func (l *leveler) step(ctx context.Context) (rebalance bool) {
	defer metrics.Contain("leveling")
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
	if reason := l.observe(measured); reason != "" {
		return l.hold(reason, "")
	}
	plan := level(measured.on(s.roster), s.owners)
	if !plan.worthwhile {
		return l.hold(NoGain, "")
	}
	if !l.adopt(led, s.roster, plan) {
		return l.hold(Rebalancing, "")
	}
	l.history.noteMoves(s, plan.target, measured)
	return true
}

func (b *Balancer) hold(reason Hold, cause string) (rebalance bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.status.Hold, b.status.Cause = reason, cause
	return false
}

func (b *Balancer) observe(measured *load) Hold {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lead.observe(measured)
}

// adopt makes a plan the target, unless a rebalance has begun since led was read.
func (b *Balancer) adopt(led, planned *roster, plan proposal) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if b.lead.roster != led || b.lead.awaitsRound(now) {
		return false
	}
	b.lead.pursue(planned, plan.target, now)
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

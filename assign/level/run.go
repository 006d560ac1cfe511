package level

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/options"
	"example.com/kmon/internal/side"
)

// Run levels the client's group whenever this member is its leader. It blocks
// until ctx ends or the client closes, and then returns nil. Call it on every
// member, because it also gives the leader the evidence that a rebalance is safe.
//
// The leader reads the group's offsets every 5 s through a separate client. Other
// members open no connection, but each member sends a few requests through cl.
// While records keep waiting in its buffer, it reads one of its commits and stores
// the same offset again, with a note for the leader in the commit's metadata. It
// does so after each of its own commits, or after 5 s without one, but about once a
// second at most. It also reads the commits of partitions that it has just given up.
//
// Run returns an error at once if the client is in no consumer group, lacks
// [kgo.BlockRebalanceOnPoll] or does not list b in [kgo.Balancers]. It also does
// so if b is running already, or has run with another client.
func (b *Balancer) Run(ctx context.Context, cl *kgo.Client) error {
	if ctx == nil {
		return fmt.Errorf("level: %w", options.ErrNilContext)
	}
	settings, err := readSettings(cl)
	if err != nil {
		return fmt.Errorf("level: %w", err)
	}
	client := groupClient{Client: cl, group: settings.Group}
	if err := b.start(client, settings); err != nil {
		return fmt.Errorf("level: %w", err)
	}
	defer b.stop()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stopWatchingClient := context.AfterFunc(cl.Context(), cancel)
	defer stopWatchingClient()

	var writingNotes sync.WaitGroup
	defer writingNotes.Wait()
	if mayWriteNotes(cl) {
		writer := &noteWriter{client: client, membership: &b.membership, leaderless: b.groupIsConverted}
		writingNotes.Go(func() { writer.run(ctx) })
	}

	loop := leaderLoop{balancer: b, client: cl, sampler: newSampler(cl, settings)}
	defer loop.sampler.close()
	loop.run(ctx)
	return nil
}

// readSettings returns the client's settings, or an error if one that leveling
// depends on cannot be read.
func readSettings(cl *kgo.Client) (options.Settings, error) {
	if cl == nil {
		return options.Settings{}, errors.New("the client is nil")
	}
	settings := options.Read(cl)
	err := errors.Join(
		settings.Require("ConsumerGroup", "BlockRebalanceOnPoll", "RebalanceTimeout"),
		side.CanConnect(settings),
	)
	return settings, err
}

// start marks the Balancer as running with a client, or returns why it cannot.
func (b *Balancer) start(client groupClient, settings options.Settings) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	firstRun := b.client.Client == nil
	switch {
	case b.instruments.meter == nil:
		return errors.New("the Balancer was not made by New")
	case !firstRun && b.client.Client != client.Client:
		return errors.New("the Balancer belongs to another client; make one for each with New")
	case b.running:
		return errors.New("the Balancer is running already")
	case settings.Group == "":
		return errors.New("the client is in no consumer group")
	case settings.Knows("Balancers") && !slices.Contains(settings.Balancers, kgo.GroupBalancer(b)):
		return errors.New("the client does not list this Balancer in kgo.Balancers")
	case !settings.BlockRebalance:
		return errors.New("the client lacks kgo.BlockRebalanceOnPoll, so each move would repeat the records in hand")
	}
	if firstRun {
		// The meter provider refers to the Balancer only from now until the client
		// closes, so that it does not keep an unused one from being collected.
		b.instruments.meter.Start(b.collect)
		context.AfterFunc(client.Context(), b.instruments.meter.Stop)
	}
	b.client = client
	b.running = true
	b.status.Hold = Measuring
	b.leadership.rebalanceTimeout = settings.RebalanceTimeout
	b.instruments.setGroup(settings.Group)
	return nil
}

func (b *Balancer) stop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.running = false
	b.leadership.load = nil
}

package hooks

import (
	"time"

	"example.com/kmon/hooks/internal/failure"
	"example.com/kmon/hooks/internal/fetcher"
	"example.com/kmon/hooks/internal/network"
	"example.com/kmon/internal/bridge/detail"
	"example.com/kmon/internal/wire"
)

// facts first brings the state machines up to the present, and then only reads them.
func (c *client) facts() Facts {
	f := Facts{Name: c.name, Sender: Sender{State: Unknown}} // what is left after a panic
	c.update(func(now time.Time) {
		c.advance(now)
		f = c.snapshot(now)
	})
	return f
}

// advance leaves the network to the ticks, so that its windows do not depend on who reads.
func (c *client) advance(now time.Time) {
	c.sampleBuffers(now)
	c.producer.Advance(now)
	if c.member != nil {
		c.member.Advance(now)
	}
	c.advanceFetcher(now)
}

func (c *client) advanceFetcher(now time.Time) {
	if c.member != nil {
		c.fetcher.GroupSampled(fetcher.Group(c.member.Group()))
	}
	c.fetcher.Advance(now)
}

// snapshot turns the machines' snapshots into the public types, which share no memory with them.
func (c *client) snapshot(now time.Time) Facts {
	var details detail.Client
	f := Facts{
		Name:      c.name,
		At:        now,
		ResumedAt: c.suspension.ResumedAt,
		Gaps:      c.gaps(),
		Brokers:   c.brokerFacts(now),
		Sender:    c.senderFacts(&details, now),
		Consumer:  c.consumerFacts(&details, now),
		Jobs:      c.jobFacts(now),
	}
	if c.member != nil {
		f.Member = c.memberFacts(&details, now)
	}
	*detail.Of(&f.detailField) = details
	return f
}

func (c *client) gaps() []Gap {
	var gaps []Gap
	add := func(g network.Gap) { gaps = append(gaps, Gap{Request: g.Request, Cause: g.Cause, Since: g.Since}) }
	for _, g := range c.network.Gaps.List() {
		add(g)
	}
	if overflow := c.topology.Overflow(); overflow != nil {
		add(*overflow)
	}
	return append(gaps, c.optionGaps...)
}

// brokerFacts leaves out the failures of brokers that the client has no work for.
// It also dials those, merely to ask for metadata.
func (c *client) brokerFacts(now time.Time) Brokers {
	s := c.network.Snapshot(now)
	f := Brokers{
		Throttled:  publicFailures(s.Throttled),
		RoundTrips: convertAll(s.RoundTrips, func(r network.RoundTrips) RoundTrips { return RoundTrips(r) }),
	}
	hasWork := c.producer.HasWork(now) || c.fetcher.HasWork()
	if s.Isolation != nil && hasWork {
		f.Isolated = true
		f.Unreachable = []Failure{Failure(*s.Isolation)}
	}
	if len(s.Unreachable) == 0 {
		return f
	}
	needed := c.neededBrokers()
	// Without the wire, it is not known which broker the work is for.
	mayNeedAny := hasWork && c.network.Gaps.LostAll()
	var unreachable failure.Set
	for _, u := range s.Unreachable {
		isSeed := u.Broker < 0
		if needed[u.Broker] || mayNeedAny && !isSeed {
			unreachable.Add("", failure.NoPartition, u.Broker, u.Cause, u.Since)
		}
	}
	f.Unreachable = publicFailures(unreachable.Sorted())
	return f
}

func (c *client) neededBrokers() map[int32]bool {
	needed := map[int32]bool{}
	c.producer.AddNeededBrokers(needed)
	c.fetcher.AddNeededBrokers(needed)
	if c.member != nil {
		c.member.AddNeededBrokers(needed)
	}
	delete(needed, wire.NoBroker)
	return needed
}

func (c *client) consumerFacts(details *detail.Client, now time.Time) *Consumer {
	isConsumer := c.member != nil || c.fetcher.Consumes()
	if !isConsumer || c.mayBeUnseenMember() {
		return nil
	}
	polls := c.progress.Snapshot()
	fetches := c.fetcher.Snapshot(now)
	details.AwaySince = polls.AwaySince
	details.MarksUnseenUntil = polls.MarksUnseenUntil
	details.RecordsInHand = fetches.RecordsInHand
	return &Consumer{
		BufferedRecords: polls.BufferedRecords,
		PolledAt:        polls.PolledAt,
		OverdueSince:    polls.OverdueSince,
		FetchesOnPoll:   c.settings.MaxConcurrentFetches == 0,
		Failing:         publicFailures(fetches.Failing),
		Jumps:           convertAll(fetches.Jumps, func(j fetcher.Jump) Jump { return Jump(j) }),
	}
}

func publicFailures(list []failure.Failure) []Failure {
	return convertAll(list, func(f failure.Failure) Failure { return Failure(f) })
}

// convertAll returns nil for an empty list.
func convertAll[From, To any](list []From, convert func(From) To) []To {
	if len(list) == 0 {
		return nil
	}
	converted := make([]To, len(list))
	for i := range list {
		converted[i] = convert(list[i])
	}
	return converted
}

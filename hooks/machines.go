package hooks

import (
	"maps"
	"slices"
	"time"

	"example.com/kmon/hooks/internal/fetcher"
	"example.com/kmon/hooks/internal/membership"
	"example.com/kmon/hooks/internal/network"
	"example.com/kmon/hooks/internal/producer"
	"example.com/kmon/hooks/internal/progress"
	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/options"
)

// buildMachines gives each state machine the options that it needs. A machine
// may hold those that are built before it, and none holds the client.
func (c *client) buildMachines(hasShareHook bool, now time.Time) {
	s := &c.settings
	grace := c.tracker.grace
	period := c.tracker.period()
	group := s.Group + s.ShareGroup // franz-go allows at most one of them

	c.recorder = newRecorder(c.tracker, c.name, group, s.MaxPartitionBytes)
	c.network = network.New(network.Config{
		Grace:    grace,
		Seeds:    len(slices.Compact(slices.Sorted(slices.Values(s.Seeds)))),
		UsesSASL: len(s.SASL) > 0,
	})
	c.topology = topology.New(topology.Subscription{
		Topics:      s.Topics,
		Regex:       s.Regex,
		Partitioned: slices.Sorted(maps.Keys(s.Partitions)),
		Current:     c.kgo.GetConsumeTopics,
	}, c.network)
	c.producer = producer.New(producer.Config{
		Grace:              grace,
		Period:             period,
		Linger:             s.Linger,
		ManualFlushing:     s.ManualFlushing,
		MaxBufferedRecords: s.MaxBufferedRecords,
		MaxBufferedBytes:   s.MaxBufferedBytes,
		Transactional:      s.Transactional,
	}, c.network, c.topology, c.recorder)
	c.progress = progress.New(progress.Config{
		Grace:          grace,
		Period:         period,
		CommitsMarks:   s.CommitsMarks,
		GreedyCommits:  s.GreedyCommits,
		BlockRebalance: s.BlockRebalance,
	}, now)
	c.fetcher = fetcher.New(fetcher.Config{
		Client:               newBufferView(c.kgo),
		Grace:                grace,
		Period:               period,
		InGroup:              group != "",
		ShareGroup:           s.ShareGroup != "",
		TopicsUnreadable:     !s.Knows("ConsumeTopics", "ConsumePartitions"),
		OffsetCallbacks:      s.OffsetCallbacks,
		Autocommits:          s.Autocommits(),
		KeepsTimestamps:      position.MaxTimeLag(c.tracker) > 0 && s.ShareGroup == "",
		KeepsMarkers:         s.KeepsControlRecords,
		SeesShareRecords:     hasShareHook,
		Starts:               s.Partitions,
		FetchMaxWait:         s.FetchMaxWait,
		MaxConcurrentFetches: s.MaxConcurrentFetches,
	}, c.network, c.topology, c.progress, c.recorder)
	if group != "" {
		parts := membership.Parts{Network: c.network, Topology: c.topology, Progress: c.progress, Fetcher: c.fetcher}
		c.member = membership.New(c.memberConfig(group), parts, c.recorder)
	}
}

func (c *client) memberConfig(group string) membership.Config {
	s := &c.settings
	var balancers []membership.Balancer
	for _, b := range s.Balancers {
		balancers = append(balancers, membership.Balancer{Name: b.ProtocolName(), Cooperative: b.IsCooperative()})
	}
	return membership.Config{
		Grace:               c.tracker.grace,
		Period:              c.tracker.period(),
		Group:               group,
		Static:              s.Static,
		Balancers:           balancers,
		BalancersUnreadable: !s.Knows("Balancers"),
		HeartbeatInterval:   s.HeartbeatInterval,
		SessionTimeout:      s.SessionTimeout,
		RebalanceTimeout:    s.RebalanceTimeout,
		BlockRebalance:      s.BlockRebalance,
		CommitsMarks:        s.CommitsMarks,
		OffsetCallbacks:     s.OffsetCallbacks,
		RevokeCallback:      s.RevokeCallback,
		RevokeMustCommit:    s.RevokeCallback && s.Autocommits() && s.Knows("AutoCommitMarks", "BlockRebalanceOnPoll"),
		ListsMoves:          c.tracker.spans != nil,
	}
}

// optionGaps names the options that could not be read.
func optionGaps(s *options.Settings, now time.Time) []Gap {
	var gaps []Gap
	for _, option := range s.Unreadable {
		gaps = append(gaps, Gap{Cause: causes.UnreadableOptions, Option: "kgo." + option, Since: now})
	}
	return gaps
}

// mayBeUnseenMember reports whether the client could be in a group that kmon does not
// know of. Its marks, commits and revocations would then go unnoticed, and it would
// be blamed for standing still.
func (c *client) mayBeUnseenMember() bool {
	return c.member == nil && !c.settings.Knows("ConsumerGroup", "ShareGroup")
}

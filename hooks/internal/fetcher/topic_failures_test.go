package fetcher_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/hooks/internal/failure"
	"example.com/kmon/hooks/internal/fetcher"
	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/timing"
	"example.com/kmon/internal/wire"
)

func TestTopicFailures(t *testing.T) {
	inGroup := fetcher.Config{InGroup: true}
	consumes := func(topics ...string) event {
		return func(s *script) { s.topology.Subscription.Current = func() []string { return topics } }
	}
	sampled := func(group fetcher.Group) event { return func(s *script) { s.GroupSampled(group) } }
	joined := sampled(fetcher.Group{Active: true, TriedToJoin: true})
	refused := func(s *script) {
		refusals := map[topology.TopicPartition]timing.Streak{{Topic: s.orders(), Index: 1}: {Cause: "UNKNOWN_SERVER_ERROR", First: start}}
		s.GroupSampled(fetcher.Group{Active: true, RefusedOffsets: refusals, OffsetFetchBroker: 2})
	}
	missing := describe(wire.Topic{Name: []byte("refunds"), Err: kerr.UnknownTopicOrPartition.Code})
	staysMissing := all(consumes("refunds", "orders"), missing, wait(30), missing)
	named := []failure.Failure{{Cause: "UNKNOWN_TOPIC_OR_PARTITION", Since: start, Topic: "refunds"}}

	for name, c := range map[string]struct {
		config fetcher.Config
		events []event
		want   []failure.Failure
	}{
		"a member's topic is missing":           {config: inGroup, events: []event{joined, staysMissing}, want: named},
		"and is seldom asked about":             {config: inGroup, events: []event{joined, staysMissing, wait(300)}, want: named},
		"for less than the grace period":        {config: inGroup, events: []event{joined, consumes("refunds"), missing, wait(29), missing}},
		"until it is created":                   {config: inGroup, events: []event{joined, staysMissing, describe(wire.Topic{Name: []byte("refunds")})}},
		"until it is purged":                    {config: inGroup, events: []event{joined, staysMissing, consumes("orders")}},
		"the member has never tried to join":    {config: inGroup, events: []event{sampled(fetcher.Group{}), staysMissing}},
		"a direct consumer added the topic":     {events: []event{staysMissing}, want: named},
		"and purged it":                         {events: []event{staysMissing, consumes("orders")}},
		"an offset has just been refused":       {config: inGroup, events: []event{refused, wait(29)}},
		"its partition is fetched all the same": {config: inGroup, events: []event{fetch(1, 0), refused, wait(300)}},
		"an offset was refused a while ago": {
			config: inGroup,
			events: []event{refused, wait(300)},
			want:   []failure.Failure{{Cause: "UNKNOWN_SERVER_ERROR", Since: start, Topic: "orders", Partitions: []int32{1}, Broker: new(int32(2))}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(c.config)
			all(c.events...)(s)
			s.Advance(s.now)
			assert.Equal(t, c.want, s.Snapshot(s.now).Failing)
		})
	}
}

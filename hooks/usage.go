package hooks

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/bridge/usage"
)

// A usageFeed is how a Monitor reads what it gives advice on.
type usageFeed = usage.Feed

func (t *Tracker) readUsage() (clients []usage.Client) {
	for _, c := range t.open() {
		c.update(func(now time.Time) {
			c.look(now)
			clients = append(clients, c.usage())
		})
	}
	return clients
}

// traffic is what a client has moved, over all topics.
type traffic struct {
	produced, fetched usage.Traffic
	fullFetches       int64
	brokerVersions    map[kmsg.Key]int16 // replaced, never changed
}

func (t *traffic) learnVersions(answer *kmsg.ApiVersionsResponse) {
	t.brokerVersions = map[kmsg.Key]int16{}
	for _, api := range answer.ApiKeys {
		if key := kmsg.Key(api.ApiKey); key == kmsg.Produce || key == kmsg.Fetch || key == kmsg.Metadata {
			t.brokerVersions[key] = api.MaxVersion
		}
	}
}

func (c *client) usage() usage.Client {
	u := usage.Client{
		Name: c.name, Settings: c.settings,
		Produced: c.traffic.produced, Fetched: c.traffic.fetched, FullFetches: c.traffic.fullFetches,
		LongestWork: c.polls.longestWork, BrokerVersions: c.traffic.brokerVersions,
		ServerSide: c.member != nil && c.member.protocol != "" && c.member.protocol != ClassicProtocol,
	}
	for t := range c.topics.all() {
		tooLarge := t.rejects != nil && t.rejects.counts[kerr.MessageTooLarge.Message] != nil
		if t.produced || t.fetched != nil || tooLarge {
			u.Topics = append(u.Topics, usage.Topic{Name: t.name, Produced: t.produced, LargestRecord: t.largestRecord, TooLarge: tooLarge})
		}
	}
	slices.SortFunc(u.Topics, func(a, b usage.Topic) int { return cmp.Compare(a.Name, b.Name) })
	return u
}

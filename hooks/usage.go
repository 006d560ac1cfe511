package hooks

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/membership"
	"example.com/kmon/internal/bridge/usage"
)

// A usageFeed is how a Monitor reads what it gives advice on.
type usageFeed = usage.Feed

func (t *Tracker) readUsage() []usage.Client {
	var clients []usage.Client
	for _, c := range t.open() {
		c.update(func(now time.Time) {
			c.sampleBuffers(now)
			clients = append(clients, c.usage())
		})
	}
	return clients
}

// traffic is what a client has moved, over all topics.
type traffic struct {
	maxPartitionBytes int32 // the client's option

	produced       usage.Traffic
	fetched        usage.Traffic
	fullFetches    int64
	brokerVersions map[kmsg.Key]int16 // replaced, never changed
}

// addFetch takes an answer with records, and the size of its largest partition.
func (t *traffic) addFetch(records, bytes, largest int64, now time.Time) {
	t.fetched.Add(1, records, bytes, now)
	// The batch that would not have fitted may be as large as all before it.
	if largest > int64(t.maxPartitionBytes/2) {
		t.fullFetches++
	}
}

func (t *traffic) learnVersions(answer *kmsg.ApiVersionsResponse) {
	t.brokerVersions = map[kmsg.Key]int16{}
	for _, api := range answer.ApiKeys {
		switch key := kmsg.Key(api.ApiKey); key {
		case kmsg.Produce, kmsg.Fetch, kmsg.Metadata:
			t.brokerVersions[key] = api.MaxVersion
		}
	}
}

// usage needs the lock.
func (c *client) usage() usage.Client {
	traffic := &c.recorder.traffic
	u := usage.Client{
		Name:           c.name,
		Settings:       c.settings,
		Produced:       traffic.produced,
		Fetched:        traffic.fetched,
		FullFetches:    traffic.fullFetches,
		BrokerVersions: traffic.brokerVersions,
		LongestWork:    c.progress.Snapshot().LongestWork,
	}
	if c.member != nil {
		protocol := c.member.Protocol()
		u.ServerSide = protocol == membership.Consumer || protocol == membership.Share
	}
	for t := range c.topology.All() {
		use := c.producer.Use(t)
		if use.Produced || use.TooLarge || t.Fetched {
			u.Topics = append(u.Topics, usage.Topic{Name: t.Name, Produced: use.Produced, LargestRecord: use.LargestRecord, TooLarge: use.TooLarge})
		}
	}
	slices.SortFunc(u.Topics, func(a, b usage.Topic) int { return cmp.Compare(a.Name, b.Name) })
	return u
}

package hooks

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/options"
	"example.com/kmon/internal/wire"
)

// This file has what a client loses with an option that cannot be read, where the
// stand-in that package options gives is not enough.

func optionGaps(s options.Settings, now time.Time) (gaps []Gap) {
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

// fetchesUnreadableTopics tells a consumer by its fetches, if its options cannot.
func (c *client) fetchesUnreadableTopics() bool {
	return c.traffic.fetched.Count > 0 && !c.settings.Knows("ConsumeTopics", "ConsumePartitions")
}

// applyUnreadable names the unreadable options, and takes out what cannot be known without them.
func (c *client) applyUnreadable(f *Facts) {
	f.Gaps = append(f.Gaps, c.optionGaps...)
	if c.mayBeUnseenMember() {
		f.Consumer = nil
	}
}

// learnTransactional goes by the search for a transaction's coordinator, which comes
// before all other steps. No stand-in would do: a callback that waits for a
// transaction must be excused, and a plain producer must not be blamed for one.
func (c *client) learnTransactional(r *wire.Request) {
	const transactionCoordinator = 1
	find, ok := r.Message.(*kmsg.FindCoordinatorRequest)
	if ok && find.CoordinatorType == transactionCoordinator && !c.settings.Knows("TransactionalID") {
		c.settings.Transactional = true
	}
}

// learnBalancers goes by a join, which lists them. Only a cooperative one claims
// partitions there, and until it has had some the two kinds behave alike.
func (m *member) learnBalancers(r *wire.Request) {
	join, ok := r.Message.(*kmsg.JoinGroupRequest)
	if !ok || join.Group != m.group || m.c.settings.Knows("Balancers") {
		return
	}
	m.classic.offered = nil
	for _, protocol := range join.Protocols {
		m.classic.offered = append(m.classic.offered, protocol.Name)
		if _, claimed := decodeSubscription(protocol.Metadata); len(claimed) > 0 {
			m.classic.cooperative[protocol.Name] = true
		}
	}
}

package finding

import (
	"cmp"
	"slices"

	"example.com/kmon/kmon/health"
)

// A Key identifies a finding. The cause, severity and partitions are not part of
// it, since they can change while the finding lasts.
type Key struct {
	code    health.Code
	cluster string
	client  string
	group   string
	topic   string
	broker  int64 // or noBroker
}

// noBroker sorts before every ID, including the negative ones of seed brokers.
const noBroker = -1 << 32

// KeyOf returns a finding's key.
func KeyOf(f health.Finding) Key {
	key := Key{code: f.Code, cluster: f.Cluster, client: f.Client, group: f.Group, topic: f.Topic, broker: noBroker}
	if f.Broker != nil {
		key.broker = int64(*f.Broker)
	}
	return key
}

func (k Key) compare(other Key) int {
	return cmp.Or(
		cmp.Compare(k.client, other.client),
		cmp.Compare(k.cluster, other.cluster),
		cmp.Compare(k.code, other.code),
		cmp.Compare(k.group, other.group),
		cmp.Compare(k.topic, other.topic),
		cmp.Compare(k.broker, other.broker),
	)
}

// Distinct drops each finding that has the key of one before it. It works in place.
func Distinct(findings []health.Finding) []health.Finding {
	seen := make(map[Key]bool, len(findings))
	return slices.DeleteFunc(findings, func(f health.Finding) bool {
		repeated := seen[KeyOf(f)]
		seen[KeyOf(f)] = true
		return repeated
	})
}

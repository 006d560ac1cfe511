package topology

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/hooks/internal/network"
	"example.com/kmon/internal/timing"
)

// PartitionCause returns why a partition cannot be reached, as Metadata and
// failed connections show it, and since when. The cause is "" if they show no reason.
//
// franz-go keeps asking for metadata that it needs and cannot use, so an error
// in an old answer no longer holds anything up.
func (top *Topology) PartitionCause(t *Topic, index int32, now time.Time) (cause string, since time.Time) {
	fresh := now.Sub(t.describedAt) <= timing.FailureTTL
	if fresh && t.Errors.Active() {
		return t.Errors.Cause, t.Errors.First
	}
	p := t.Partition(index)
	if p == nil {
		return "", time.Time{}
	}
	if fresh && !p.offlineSince.IsZero() {
		return kerr.LeaderNotAvailable.Message, p.offlineSince
	}
	if connects := top.network.ConnectFailures(p.Leader, now); connects != nil {
		return connects.Cause, connects.First
	}
	return "", time.Time{}
}

// UnusableCause returns why franz-go keeps asking about a topic: Metadata has
// just given an error for it, or a partition without a leader. Otherwise the cause is "".
func (t *Topic) UnusableCause(now time.Time) (cause string, since time.Time) {
	if now.Sub(t.describedAt) > network.RetryWindow {
		return "", time.Time{}
	}
	if t.Errors.Active() {
		return t.Errors.Cause, t.Errors.First
	}
	for i := range t.Partitions {
		if offlineSince := t.Partitions[i].offlineSince; !offlineSince.IsZero() {
			return kerr.LeaderNotAvailable.Message, offlineSince
		}
	}
	return "", time.Time{}
}

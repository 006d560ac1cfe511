package lag

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/side"
)

// A busy log that loses its last records grows past its old end before two samples can show the
// fall. But such a loss takes a new leader, and that leader knows where the old one's records
// end in its own log (KIP-320). If that is below a high watermark that the old one gave, the
// records between the two are lost.

// An endedEpoch is a leader epoch that has yet to be checked against the new leader's log.
type endedEpoch struct {
	epoch int32
	end   int64     // the last high watermark that was read in it
	since time.Time // when a later epoch was first seen
}

// observeEpoch is called for each sample but the first.
func (p *watchedPartition) observeEpoch(previous *offsetSample) {
	sample := &p.sample
	p.highestEpoch = max(p.highestEpoch, previous.leaderEpoch)
	switch {
	case sample.isOfAnotherTopic(previous):
		p.endedEpochs = nil
		p.highestEpoch = 0
	case sample.leaderEpoch < previous.leaderEpoch:
		p.endedEpochs = nil
	case previous.leaderEpoch < p.highestEpoch:
		// That answer had no epoch or came from a deposed leader, so its end proves nothing.
	case sample.leaderEpoch > previous.leaderEpoch:
		p.endedEpochs = append(p.endedEpochs, endedEpoch{epoch: previous.leaderEpoch, end: previous.end, since: sample.at})
	}
	// A broker that keeps refusing the request is not asked for ever.
	p.endedEpochs = slices.DeleteFunc(p.endedEpochs, func(e endedEpoch) bool { return sample.at.Sub(e.since) > jumpTTL })
}

// checkEpoch takes the offset at which an epoch ends in the leader's log. It is negative if the
// leader does not know.
func (p *watchedPartition) checkEpoch(epoch int32, end int64) {
	i := slices.IndexFunc(p.endedEpochs, func(e endedEpoch) bool { return e.epoch == epoch })
	if i < 0 {
		return
	}
	ended := p.endedEpochs[i]
	p.endedEpochs = slices.Delete(p.endedEpochs, i, i+1)
	// A leader need not know the epochs of what retention has deleted.
	if end >= 0 && max(end, p.sample.start) < ended.end {
		p.jumps.noteFall(ended.end, end, ended.since, &p.sample)
	}
}

// checkEpochs asks a leader about its partitions that have had another. A request can name a
// partition only once, so any further epochs wait for the next cycle.
func (c *cycle) checkEpochs(ctx context.Context, leader kmsg.Requestor, sampled measurements) {
	queries := map[side.Partition]side.EpochQuery{}
	c.update(func() {
		for name, ofPartition := range sampled {
			for _, m := range ofPartition {
				if ended := m.partition.endedEpochs; len(ended) > 0 {
					queries[name] = side.EpochQuery{Epoch: ended[0].epoch, Current: m.partition.sample.leaderEpoch}
				}
			}
		}
	})
	if len(queries) == 0 {
		return
	}
	ends := side.EpochEnds(ctx, leader, queries)
	c.update(func() {
		for name, end := range ends {
			for _, m := range sampled[name] {
				m.partition.checkEpoch(queries[name].Epoch, end)
			}
		}
	})
}

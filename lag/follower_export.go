package lag

import (
	"time"

	"example.com/kmon/internal/metrics"
)

// collect takes a sample, and gives the values of the kmon.consumer.* gauges.
func (f *Follower) collect(out *metrics.Collection) {
	f.sample(func(now time.Time) {
		for _, c := range f.consumers {
			for _, p := range c.partitions {
				c.exportPartition(out, p, now)
			}
		}
	})
}

func (c *followedConsumer) exportPartition(out *metrics.Collection, p *followedPartition, now time.Time) {
	lag, lagKnown := p.lag(now)
	committedLag, committedLagKnown := p.committedLag(now)
	// Judging takes time, and a partition in which nothing waits has no lag to show.
	var trouble metrics.Trouble
	if lag > 0 || committedLag > 0 {
		j := c.judge(p, now)
		trouble.Own = troubleOf(j.status, j.cause)
	}

	if lagKnown {
		out.Ranked(metrics.ConsumerLag, p.series, float64(lag), trouble)
	}
	if committedLagKnown {
		out.Ranked(metrics.ConsumerCommittedLag, p.series, float64(committedLag), trouble)
	}
	if lead, known := p.lead(now); known {
		out.Ranked(metrics.ConsumerLead, p.series, float64(lead), trouble)
	}
	if waited, known := p.timeLag(now); known {
		out.Ranked(metrics.ConsumerTimeLag, p.series, waited.Seconds(), trouble)
	}
}

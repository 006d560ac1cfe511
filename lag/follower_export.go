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
				p.export(out, now)
			}
		}
	})
}

func (p *followedPartition) export(out *metrics.Collection, now time.Time) {
	if lag, known := p.lag(now); known {
		out.Int(metrics.ConsumerLag, p.series, lag)
	}
	if lag, known := p.committedLag(now); known {
		out.Int(metrics.ConsumerCommittedLag, p.series, lag)
	}
	if lead, known := p.lead(now); known {
		out.Int(metrics.ConsumerLead, p.series, lead)
	}
	if waited, known := p.timeLag(now); known {
		out.Float(metrics.ConsumerTimeLag, p.series, waited.Seconds())
	}
}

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
				j := c.judge(p, now)
				p.export(out, metrics.Trouble{Own: troubleOf(j.status, j.cause)}, now)
			}
		}
	})
}

func (p *followedPartition) export(out *metrics.Collection, trouble metrics.Trouble, now time.Time) {
	if lag, known := p.lag(now); known {
		out.Ranked(metrics.ConsumerLag, p.series, float64(lag), trouble)
	}
	if lag, known := p.committedLag(now); known {
		out.Ranked(metrics.ConsumerCommittedLag, p.series, float64(lag), trouble)
	}
	if lead, known := p.lead(now); known {
		out.Ranked(metrics.ConsumerLead, p.series, float64(lead), trouble)
	}
	if waited, known := p.timeLag(now); known {
		out.Ranked(metrics.ConsumerTimeLag, p.series, waited.Seconds(), trouble)
	}
}

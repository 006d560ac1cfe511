package level

import (
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/text"
)

// instruments are a Balancer's metrics.
type instruments struct {
	meter *metrics.Meter // nil only in a Balancer that New did not make

	// These are nil until Run learns the group's name from the client.
	groupSeries *metrics.Series
	rebalances  *metrics.Count
	moves       *metrics.Count
}

func (in *instruments) setGroup(name string) {
	in.groupSeries = metrics.NewSeries(metrics.KeyGroup.String(text.Clean(name)))
	in.rebalances = in.meter.Count(metrics.LevelRebalances, in.groupSeries)
	in.moves = in.meter.Count(metrics.LevelMoves, in.groupSeries)
}

// collect reports the metrics that describe the present status.
func (b *Balancer) collect(c *metrics.Collection) {
	status := b.Status()
	b.mu.Lock()
	groupSeries := b.instruments.groupSeries
	b.mu.Unlock()
	if status.Hold == NotRunning {
		return
	}
	c.Int(metrics.LevelHolding, groupSeries.With(metrics.KeyHold.String(string(status.Hold))), 1)
	leads := status.Hold != NotLeader && status.Hold != GroupConverted
	if leads && status.Rebalances > 0 {
		c.Float(metrics.LevelGain, groupSeries, status.ExpectedGain.Seconds())
	}
}

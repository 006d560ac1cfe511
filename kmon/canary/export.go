package canary

import (
	"strconv"
	"time"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/text"
)

// maxTimedBrokers is how many brokers get histogram series of their own. The rest share one,
// because OpenTelemetry can never remove such a series.
const maxTimedBrokers = 32

func (c *Canary) newMeter() (*metrics.Meter, error) {
	meter, err := metrics.NewMeter(c.provider, metrics.Canary, nil)
	if err != nil {
		return nil, err
	}
	c.clusterName = meter.NameCluster(c.clusterName, c.cluster.Name())
	meter.Start(c.collect)
	return meter, nil
}

// ClusterName returns the name of the cluster in the Canary's findings and series, which
// [WithClusterName] describes. Close frees the name, and it is empty from then on.
func (c *Canary) ClusterName() string { return c.meter.ClusterName() }

// instrument prepares a broker's series. A broker that leaves and returns keeps its counts.
func (c *Canary) instrument(b *broker) {
	id := metrics.KeyBroker.String(strconv.Itoa(int(b.id)))
	b.series = metrics.NewSeries(
		metrics.KeyCluster.String(c.clusterName),
		metrics.KeyTopic.String(c.topic),
		id,
	)
	b.lost = c.meter.Count(metrics.CanaryLost, b.series)
	b.repeated = c.meter.Count(metrics.CanaryRepeated, b.series)
	b.outOfOrder = c.meter.Count(metrics.CanaryOutOfOrder, b.series)

	timed := b.series
	if c.timed[b.id] || len(c.timed) < maxTimedBrokers {
		c.timed[b.id] = true
	} else {
		timed = timed.WithOther(id)
	}
	for s := range stages {
		name := metrics.KeyStage.String(s.String())
		b.stageSeries[s] = b.series.With(name)
		b.timers[s] = c.meter.Timer(metrics.CanaryDuration, timed.With(name))
	}
}

func (c *Canary) export(b *broker, o outcome) {
	series := b.stageSeries[o.stage]
	if o.cause == "" {
		b.timers[o.stage].Record(o.took)
	} else {
		series = series.With(metrics.KeyError.String(text.Clean(o.cause)))
	}
	c.meter.Count(metrics.CanaryProbes, series).Add(1)
}

func (c *Canary) collect(out *metrics.Collection) {
	c.mu.Lock()
	defer c.mu.Unlock()
	oldest := time.Now().Add(-c.span())
	for _, b := range c.sortedBrokers() {
		out.Int(metrics.CanaryPartitions, b.series, int64(len(b.leads)))
		if share := b.recent[fullAck].since(oldest).availability(); share != nil {
			out.Float(metrics.CanaryAvailability, b.series, *share)
		}
	}
}

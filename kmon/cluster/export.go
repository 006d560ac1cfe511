package cluster

import (
	"strconv"

	"example.com/kmon/internal/metrics"
)

// summaryMetrics are the instruments of a Summary: the cluster's, or a topic's.
type summaryMetrics struct {
	partitions, affected, preferred, spread, skewed, dataSkew metrics.Reading
}

func (v *verdict) export(out *metrics.Collection) {
	s := &v.snapshot
	whole := metrics.NewSeries()
	s.Checks.export(out)
	if s.Controller != nil || v.controllerMissing {
		out.Bool(metrics.ClusterController, whole, s.Controller != nil)
	}
	if s.Quorum != nil {
		for _, voter := range s.Quorum.Voters {
			setKnown(out, metrics.ClusterVoterLag, brokerSeries(voter.ID), voter.Lag)
		}
	}
	if s.Totals != nil {
		s.Totals.export(out, whole, summaryMetrics{
			metrics.ClusterPartitions, metrics.ClusterAffected, metrics.ClusterPreferred,
			metrics.ClusterSpread, metrics.ClusterSkewed, metrics.ClusterDataSkew,
		})
	}
	for _, b := range s.Brokers {
		b.export(out)
	}
	for _, t := range s.Topics {
		series := metrics.NewSeries(metrics.KeyTopic.String(t.Name))
		setKnown(out, metrics.ClusterTopicSize, series, t.SizeBytes)
		t.export(out, series, summaryMetrics{
			metrics.ClusterTopicPartitions, metrics.ClusterTopicAffected, metrics.ClusterTopicPreferred,
			metrics.ClusterTopicSpread, metrics.ClusterTopicSkewed, metrics.ClusterTopicDataSkew,
		})
	}
}

func (c Checks) export(out *metrics.Collection) {
	for name, check := range map[string]Check{
		"metadata": c.Metadata, "quorum": c.Quorum, "reassignments": c.Reassignments,
		"topic_configs": c.TopicConfigs, "log_dirs": c.LogDirs, "offsets": c.Offsets,
	} {
		if check.Availability != Unknown {
			out.Bool(metrics.ClusterCheckAvailable, metrics.NewSeries(metrics.KeyCheck.String(name)), check.Availability == Available)
		}
	}
}

func (b Broker) export(out *metrics.Collection) {
	series := brokerSeries(b.ID)
	out.Bool(metrics.ClusterBrokerListed, series, b.Listed)
	if b.Answers != nil {
		out.Bool(metrics.ClusterBrokerAnswers, series, *b.Answers)
	}
	out.Int(metrics.ClusterBrokerLeaders, series, int64(b.Leaders))
	out.Int(metrics.ClusterBrokerReplicas, series, int64(b.Replicas))
	setKnown(out, metrics.ClusterBrokerSize, series, b.SizeBytes)
	setKnown(out, metrics.ClusterBrokerDiskUsed, series, b.DiskUsed)
}

func (s *Summary) export(out *metrics.Collection, series *metrics.Series, of summaryMetrics) {
	in := func(condition string) *metrics.Series { return series.With(metrics.KeyCondition.String(condition)) }
	by := func(measure string) *metrics.Series { return series.With(metrics.KeyMeasure.String(measure)) }

	out.Int(of.partitions, series, int64(s.Partitions))
	out.Int(of.affected, in("offline"), int64(s.Offline))
	out.Int(of.affected, in("under_replicated"), int64(s.UnderReplicated))
	setKnown(out, of.affected, in("under_min_isr"), s.UnderMinISR)
	setKnown(out, of.affected, in("reassigning"), s.Reassigning)
	setKnown(out, of.preferred, series, s.PreferredLeaders)
	setKnown(out, of.spread, series, s.BrokerSpread)
	setKnown(out, of.skewed, by("leaders"), s.LeaderSkew)
	setKnown(out, of.skewed, by("replicas"), s.ReplicaSkew)
	setKnown(out, of.dataSkew, by("size"), s.SizeSkew)
	setKnown(out, of.dataSkew, by("write_rate"), s.RateSkew)
}

func brokerSeries(id int32) *metrics.Series {
	return metrics.NewSeries(metrics.KeyBroker.String(strconv.Itoa(int(id))))
}

func setKnown[T int | int64 | float64](out *metrics.Collection, reading metrics.Reading, series *metrics.Series, value *T) {
	if value != nil {
		out.Float(reading, series, float64(*value))
	}
}

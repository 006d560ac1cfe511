package cluster

import (
	"strconv"

	"example.com/kmon/internal/metrics"
)

// summaryMetrics are the instruments of a Summary: the cluster's, or a topic's.
type summaryMetrics struct {
	partitions metrics.Reading
	affected   metrics.Reading
	preferred  metrics.Reading
	spread     metrics.Reading
	skewed     metrics.Reading
	dataSkew   metrics.Reading
}

func (p *publication) export(out *metrics.Collection) {
	snapshot := &p.snapshot
	wholeCluster := metrics.NewSeries(metrics.KeyCluster.String(snapshot.Cluster))
	snapshot.Checks.export(out, wholeCluster)
	if snapshot.Controller != nil || p.controllerMissing {
		out.Bool(metrics.ClusterController, wholeCluster, snapshot.Controller != nil)
	}
	if snapshot.Quorum != nil {
		for _, voter := range snapshot.Quorum.Voters {
			setKnown(out, metrics.ClusterVoterLag, brokerSeries(wholeCluster, voter.ID), voter.Lag)
		}
	}
	if snapshot.Totals != nil {
		snapshot.Totals.export(out, wholeCluster, summaryMetrics{
			partitions: metrics.ClusterPartitions,
			affected:   metrics.ClusterAffected,
			preferred:  metrics.ClusterPreferred,
			spread:     metrics.ClusterSpread,
			skewed:     metrics.ClusterSkewed,
			dataSkew:   metrics.ClusterDataSkew,
		})
	}
	for _, b := range snapshot.Brokers {
		b.export(out, wholeCluster)
	}
	for _, t := range snapshot.Topics {
		series := wholeCluster.With(metrics.KeyTopic.String(t.Name))
		setKnown(out, metrics.ClusterTopicSize, series, t.SizeBytes)
		t.export(out, series, summaryMetrics{
			partitions: metrics.ClusterTopicPartitions,
			affected:   metrics.ClusterTopicAffected,
			preferred:  metrics.ClusterTopicPreferred,
			spread:     metrics.ClusterTopicSpread,
			skewed:     metrics.ClusterTopicSkewed,
			dataSkew:   metrics.ClusterTopicDataSkew,
		})
	}
}

func (c Checks) export(out *metrics.Collection, cluster *metrics.Series) {
	c.Metadata.export(out, cluster, "metadata")
	c.Quorum.export(out, cluster, "quorum")
	c.Reassignments.export(out, cluster, "reassignments")
	c.TopicConfigs.export(out, cluster, "topic_configs")
	c.LogDirs.export(out, cluster, "log_dirs")
	c.Offsets.export(out, cluster, "offsets")
}

func (c Check) export(out *metrics.Collection, cluster *metrics.Series, name string) {
	if c.Availability != Unknown {
		out.Bool(metrics.ClusterCheckAvailable, cluster.With(metrics.KeyCheck.String(name)), c.Availability == Available)
	}
}

func (b Broker) export(out *metrics.Collection, cluster *metrics.Series) {
	series := brokerSeries(cluster, b.ID)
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
	withCondition := func(condition string) *metrics.Series { return series.With(metrics.KeyCondition.String(condition)) }
	withMeasure := func(measure string) *metrics.Series { return series.With(metrics.KeyMeasure.String(measure)) }

	out.Int(of.partitions, series, int64(s.Partitions))
	out.Int(of.affected, withCondition("offline"), int64(s.Offline))
	out.Int(of.affected, withCondition("under_replicated"), int64(s.UnderReplicated))
	setKnown(out, of.affected, withCondition("under_min_isr"), s.UnderMinISR)
	setKnown(out, of.affected, withCondition("reassigning"), s.Reassigning)
	setKnown(out, of.preferred, series, s.PreferredLeaders)
	setKnown(out, of.spread, series, s.BrokerSpread)
	setKnown(out, of.skewed, withMeasure("leaders"), s.LeaderSkew)
	setKnown(out, of.skewed, withMeasure("replicas"), s.ReplicaSkew)
	setKnown(out, of.dataSkew, withMeasure("size"), s.SizeSkew)
	setKnown(out, of.dataSkew, withMeasure("write_rate"), s.RateSkew)
}

func brokerSeries(cluster *metrics.Series, id int32) *metrics.Series {
	return cluster.With(metrics.KeyBroker.String(strconv.Itoa(int(id))))
}

// setKnown exports a value unless it is nil, which means unknown.
func setKnown[T int | int64 | float64](out *metrics.Collection, reading metrics.Reading, series *metrics.Series, value *T) {
	if value != nil {
		out.Float(reading, series, float64(*value))
	}
}

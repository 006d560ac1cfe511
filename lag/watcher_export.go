package lag

import (
	"slices"
	"time"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/text"
)

// collect gives the values of the kmon.group.* gauges, as last sampled.
func (w *Watcher) collect(out *metrics.Collection) {
	w.mu.Lock()
	defer w.mu.Unlock()
	staleBefore := w.staleBefore()
	for _, g := range w.reportedGroups() {
		g.prepareSeries(w.clusterName)
		g.export(out, staleBefore)
	}
}

// groupSeries are the series of a group as a whole. They are zero until its first export.
type groupSeries struct {
	group    *metrics.Series
	byStatus []*metrics.Series // in the order of statusesBestFirst
}

// prepareSeries makes the series that the group and its partitions do not have yet.
func (g *watchedGroup) prepareSeries(cluster string) {
	if g.series.group == nil {
		g.series.group = metrics.NewSeries(metrics.KeyCluster.String(cluster), metrics.KeyGroup.String(text.Clean(g.description.Name)))
		for _, status := range statusesBestFirst() {
			g.series.byStatus = append(g.series.byStatus, g.series.group.With(metrics.KeyStatus.String(string(status))))
		}
	}
	topicSeries := map[string]*metrics.Series{}
	for _, p := range g.reportedPartitions() {
		if p.series != nil {
			continue
		}
		if topicSeries[p.name.Topic] == nil {
			topicSeries[p.name.Topic] = g.series.group.With(metrics.KeyTopic.String(text.Clean(p.name.Topic)))
		}
		p.series = topicSeries[p.name.Topic].Partition(p.name.Index)
	}
}

// export takes its values from the report, so that the two never disagree.
func (g *watchedGroup) export(out *metrics.Collection, staleBefore time.Time) {
	r := g.report(staleBefore)
	worst := r.trouble()
	watched := g.reportedPartitions()
	for i := range r.Partitions {
		p := &r.Partitions[i]
		series := watched[i].series
		trouble := metrics.Trouble{Own: troubleOf(p.Status, p.Cause), Group: worst}
		exportKnown(out, metrics.GroupLag, series, p.Lag, trouble)
		exportKnown(out, metrics.GroupLead, series, p.Lead, trouble)
		exportKnown(out, metrics.GroupTimeLag, series, p.TimeLag, trouble)
	}
	if len(r.Partitions) > 0 {
		g.exportStatuses(out, r.Partitions, worst)
	}

	trouble := metrics.Trouble{Own: worst, Group: worst}
	if r.State != "" && r.MembersCause == "" && g.description.Consumes() {
		out.Ranked(metrics.GroupMembers, g.series.group, float64(len(r.Members)), trouble)
	}
	exportKnown(out, metrics.GroupIdle, g.series.group, r.IdleMembers, trouble)
	exportKnown(out, metrics.GroupSkew, g.series.group, r.Skew, trouble)
}

// exportStatuses also takes the trouble of the whole group.
func (g *watchedGroup) exportStatuses(out *metrics.Collection, partitions []Partition, worst uint8) {
	statuses := statusesBestFirst()
	counts := make([]int, len(statuses))
	troubles := make([]uint8, len(statuses))
	for i := range partitions {
		p := &partitions[i]
		status := slices.Index(statuses, p.Status)
		counts[status]++
		troubles[status] = max(troubles[status], troubleOf(p.Status, p.Cause))
	}
	for i := range statuses {
		trouble := metrics.Trouble{Own: troubles[i], Group: worst}
		out.Ranked(metrics.GroupPartitions, g.series.byStatus[i], float64(counts[i]), trouble)
	}
}

// exportKnown exports a value unless it is nil, which means unknown.
func exportKnown[T int | int64 | Seconds](out *metrics.Collection, reading metrics.Reading, series *metrics.Series, value *T, trouble metrics.Trouble) {
	if value != nil {
		out.Ranked(reading, series, float64(*value), trouble)
	}
}

package lag

import (
	"maps"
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
	for _, name := range slices.Sorted(maps.Keys(w.groups)) {
		w.groups[name].export(out, staleBefore)
	}
}

// groupSeries are the series of a group as a whole. They are zero until its first export.
type groupSeries struct {
	group    *metrics.Series
	byStatus map[Status]*metrics.Series // has every Status
}

// prepareSeries makes the series that the group and its partitions do not have yet.
func (g *watchedGroup) prepareSeries() {
	if g.series.group == nil {
		g.series.group = metrics.NewSeries(metrics.KeyGroup.String(text.Clean(g.description.Name)))
		g.series.byStatus = map[Status]*metrics.Series{}
		for _, status := range statusesBestFirst() {
			g.series.byStatus[status] = g.series.group.With(metrics.KeyStatus.String(string(status)))
		}
	}
	topicSeries := map[string]*metrics.Series{}
	for _, p := range g.partitions {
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
	g.prepareSeries()
	r := g.report(staleBefore)
	counts := map[Status]int64{}
	for i, p := range r.Partitions {
		series := g.partitions[i].series
		counts[p.Status]++
		if p.Lag != nil {
			out.Int(metrics.GroupLag, series, *p.Lag)
		}
		if p.Lead != nil {
			out.Int(metrics.GroupLead, series, *p.Lead)
		}
		if p.TimeLag != nil {
			out.Float(metrics.GroupTimeLag, series, float64(*p.TimeLag))
		}
	}
	if len(r.Partitions) > 0 {
		for _, status := range statusesBestFirst() {
			out.Int(metrics.GroupPartitions, g.series.byStatus[status], counts[status])
		}
	}
	if r.State != "" && r.MembersCause == "" && g.description.Consumes() {
		out.Int(metrics.GroupMembers, g.series.group, int64(len(r.Members)))
	}
	if r.IdleMembers != nil {
		out.Int(metrics.GroupIdle, g.series.group, int64(*r.IdleMembers))
	}
	if r.Skew != nil {
		out.Int(metrics.GroupSkew, g.series.group, int64(*r.Skew))
	}
}

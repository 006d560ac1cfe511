package lag

import (
	"maps"
	"slices"
	"time"

	"example.com/kmon/internal/metrics"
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

// export takes its values from the report, so that the two never disagree.
func (g *watchedGroup) export(out *metrics.Collection, staleBefore time.Time) {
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
			out.Int(metrics.GroupPartitions, g.statusSeries[status], counts[status])
		}
	}
	if r.State != "" && g.description.Consumes() {
		out.Int(metrics.GroupMembers, g.series, int64(len(r.Members)))
	}
	if r.IdleMembers != nil {
		out.Int(metrics.GroupIdle, g.series, int64(*r.IdleMembers))
	}
	if r.Skew != nil {
		out.Int(metrics.GroupSkew, g.series, int64(*r.Skew))
	}
}

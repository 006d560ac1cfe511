package kmon

import (
	"time"

	"go.opentelemetry.io/otel"

	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/rules"
	"example.com/kmon/lag"
)

// AttachWatcher adds a Watcher's groups to the Report. It reports the findings
// about them in the way that [Monitor.Attach] reports those of a Source, until detach
// is called or the Monitor closes. The Monitor does not close the Watcher.
//
// Each finding names the Watcher's cluster.
func (m *Monitor) AttachWatcher(w *lag.Watcher) (detach func()) {
	if w == nil {
		otel.Handle(errNilSource)
		return func() {}
	}
	var kinds []findingKind
	rules.EachPossibleGroupFinding(func(code health.Code, severity health.Severity) {
		kinds = append(kinds, findingKind{code: code, severity: severity})
	})
	source := &watcherSource{watcher: w, evaluator: rules.NewGroupEvaluator(m.thresholds)}
	return m.attach(newAttachedSource(source, kinds))
}

// A watcherSource makes a Source of a Watcher. Only one goroutine calls its Findings. They
// get their cluster from the attachedSource.
type watcherSource struct {
	watcher   *lag.Watcher
	evaluator *rules.GroupEvaluator

	// groups are the Watcher's as of revision. They are copied only when that changes.
	revision uint64
	groups   []lag.Group
}

func (s *watcherSource) Findings() []health.Finding {
	if revision := s.watcher.Revision(); revision != s.revision {
		s.revision = revision
		s.groups = s.watcher.Groups()
	}
	return s.evaluator.Evaluate(s.groups, s.watcher.Failure(), time.Now())
}

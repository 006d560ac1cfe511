package kmon

import (
	"time"

	"go.opentelemetry.io/otel"

	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/rules"
	"example.com/kmon/lag"
)

// AttachWatcher adds a Watcher's groups to the Report, and the group_* findings
// about them as [Monitor.Attach] does. The Monitor does not close the Watcher.
func (m *Monitor) AttachWatcher(w *lag.Watcher) (detach func()) {
	if w == nil {
		otel.Handle(errNilSource)
		return func() {}
	}
	var kinds []findingKind
	for _, rule := range rules.GroupCatalogue() {
		kinds = append(kinds, findingKind{code: rule.Code, severity: rule.Severities[0]})
	}
	return m.attach(newAttached(&watcherSource{watcher: w, judge: rules.GroupJudge{Grace: m.settings.Grace}}, kinds))
}

// A watcherSource is asked by one goroutine at a time.
type watcherSource struct {
	watcher *lag.Watcher
	judge   rules.GroupJudge

	revision uint64
	groups   []lag.Group
}

func (s *watcherSource) Findings() []health.Finding {
	if revision := s.watcher.Revision(); revision != s.revision {
		s.revision = revision
		s.groups = s.watcher.Groups()
	}
	return s.judge.Judge(s.groups, s.watcher.Failure(), time.Now())
}

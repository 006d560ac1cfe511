package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"example.com/kmon/kmon/health"
)

const lineWidth = 80

// journal remembers the Monitor's findings for the summary, cleared ones too.
// Those with one code share an entry, or an outage would overflow the screen.
type journal struct {
	began time.Time

	mu      sync.Mutex
	entries []*entry
}

type entry struct {
	finding        health.Finding // the first to show, at its worst severity
	active         int
	shown, cleared time.Duration
}

func (j *journal) note(change health.Change) {
	j.mu.Lock()
	defer j.mu.Unlock()
	f := change.Finding
	now := time.Since(j.began).Round(time.Second)
	i := slices.IndexFunc(j.entries, func(e *entry) bool { return e.finding.Code == f.Code })
	if i < 0 {
		i = len(j.entries)
		j.entries = append(j.entries, &entry{})
	}
	switch e := j.entries[i]; change.Kind {
	case health.Started:
		e.active++
		if e.active == 1 {
			e.finding = f
			e.shown = now
		}
	case health.Updated:
		e.finding.Severity = max(e.finding.Severity, f.Severity)
	case health.Cleared:
		e.active--
		e.cleared = now
	}
}

// summarize lists the entries, and explains the first active cause.
func (j *journal) summarize() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.entries) == 0 {
		return "No findings\n"
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row(table, "FINDING", "SEVERITY", "CAUSE", "SHOWN", "CLEARED")
	var explanation string
	for _, e := range j.entries {
		f := e.finding
		cleared := e.cleared.String()
		if e.active > 0 {
			cleared = "not yet"
			if explanation == "" && f.Severity > health.Info && f.SymptomOf == "" {
				explanation = wrap(fmt.Sprintf("%s: %s %s", f.Client, f.Message, f.Advice))
			}
		}
		row(table, string(f.Code), f.Severity.String(), f.Cause, e.shown.String(), cleared)
	}
	_ = table.Flush() // a strings.Builder cannot fail
	return text.String() + printable(explanation)
}

// wrap breaks a paragraph into indented lines.
func wrap(paragraph string) string {
	text := ""
	line := " "
	for word := range strings.FieldsSeq(paragraph) {
		if len(line)+1+len(word) >= lineWidth {
			text = text + line + "\n"
			line = " "
		}
		line += " " + word
	}
	return text + line + "\n"
}

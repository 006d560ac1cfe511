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

// A findingHistory keeps the Monitor's findings for the summary, including those that
// have cleared. Findings with the same code share an entry, because otherwise an
// outage would overflow the screen.
type findingHistory struct {
	began time.Time

	mu      sync.Mutex      // guards entries
	entries []*historyEntry // in the order in which their codes were first reported
}

type historyEntry struct {
	finding health.Finding // the first that was reported, with the worst severity so far
	active  int            // how many findings with this code are active
	// shown and cleared are times since the demo began. cleared applies only if active is 0.
	shown, cleared time.Duration
}

func (h *findingHistory) note(change health.Change) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f := change.Finding
	now := time.Since(h.began).Round(time.Second)
	i := slices.IndexFunc(h.entries, func(e *historyEntry) bool { return e.finding.Code == f.Code })
	if i < 0 {
		i = len(h.entries)
		h.entries = append(h.entries, &historyEntry{})
	}
	e := h.entries[i]
	switch change.Kind {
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

// summarize lists the entries. Below them it gives the message and the advice of the first
// active warning or critical finding that is not a symptom of another.
func (h *findingHistory) summarize() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.entries) == 0 {
		return "No findings\n"
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row(table, "FINDING", "SEVERITY", "CAUSE", "SHOWN", "CLEARED")
	var explanation string
	for _, e := range h.entries {
		f := e.finding
		cleared := e.cleared.String()
		if e.active > 0 {
			cleared = "not yet"
			isCause := f.Severity > health.Info && f.SymptomOf == ""
			if explanation == "" && isCause {
				explanation = explain(f)
			}
		}
		row(table, string(f.Code), f.Severity.String(), f.Cause, e.shown.String(), cleared)
	}
	_ = table.Flush() // a strings.Builder cannot fail
	return text.String() + printable(explanation)
}

func explain(f health.Finding) string {
	text := wrap(fmt.Sprintf("%s: %s %s", f.Client, f.Message, f.Advice))
	if f.Location != "" {
		text += wrap("Location: " + f.Location)
	}
	return text
}

// wrap breaks a paragraph into indented lines.
func wrap(paragraph string) string {
	text := ""
	line := " "
	for word := range strings.FieldsSeq(paragraph) {
		if len(line)+1+len(word) >= lineWidth {
			text += line + "\n"
			line = " "
		}
		line += " " + word
	}
	return text + line + "\n"
}

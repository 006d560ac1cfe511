// Package health has the types and codes of kmon's findings and advice. It depends only
// on the standard library.
package health

import (
	"fmt"
	"log/slog"
	"strings"
	"time"
)

// A Finding says that something is wrong, where, and why.
type Finding struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	// Cause is the name of a Kafka error if the broker or the client gave one, and
	// otherwise a short word such as no_response. Later releases may add causes.
	Cause string `json:"cause"`
	// Local is true if the fault lies in this process, so that a restart may help.
	Local bool `json:"local,omitempty"`
	// SymptomOf is the code of another finding, of the same cluster and client, that explains this one.
	SymptomOf Code `json:"symptom_of,omitempty"`

	// These fields say where the fault is. Those that do not apply are empty.
	//
	// Cluster is set by a cluster view, a canary and a Watcher. A client's findings have none.
	Cluster    string  `json:"cluster,omitempty"`
	Client     string  `json:"client,omitempty"`
	Group      string  `json:"group,omitempty"`
	Topic      string  `json:"topic,omitempty"`
	Partitions []int32 `json:"partitions,omitempty"`
	Broker     *int32  `json:"broker,omitempty"`
	// Offset is the record to look at. It is in the first of Partitions.
	Offset *int64 `json:"offset,omitempty"`
	// Location is the line on which the application is stuck, as in "billing.saveOrder (orders.go:42)".
	// If several goroutines could be the one, their lines are joined by " or ". It is empty if the
	// line is unknown. It follows code that moves on, and that alone is no [Change].
	Location string `json:"location,omitempty"`
	// Stack has Location and a few frames around it, the innermost first. It is empty unless
	// Location is one line.
	Stack []string `json:"stack,omitempty"`

	// Since is when the condition began, which is usually before it was reported.
	Since time.Time `json:"since"`
	// Message and Advice are for people. Their wording may change.
	Message string `json:"message"`
	Advice  string `json:"advice"`
}

// String returns the finding on one line, with names quoted.
func (f Finding) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s %s", f.Severity, f.Code)
	for _, a := range f.attrs() {
		if a.Value.Kind() == slog.KindString {
			fmt.Fprintf(&b, " %s=%q", a.Key, a.Value)
		} else {
			fmt.Fprintf(&b, " %s=%s", a.Key, a.Value)
		}
	}
	return b.String()
}

// maxLoggedPartitions keeps a line short enough for log collectors not to cut it.
const maxLoggedPartitions = 100

// LogValue gives slog the finding's fields, under their JSON names, except for the stack.
// It lists the first 100 partitions, and counts any others in more_partitions.
func (f Finding) LogValue() slog.Value {
	attrs := []slog.Attr{slog.String("code", string(f.Code)), slog.String("severity", f.Severity.String())}
	attrs = append(attrs, f.attrs()...)
	attrs = append(attrs, slog.Time("since", f.Since), slog.String("advice", f.Advice))
	return slog.GroupValue(attrs...)
}

// attrs returns the fields that String and LogValue share, without the empty ones.
func (f Finding) attrs() []slog.Attr {
	var attrs []slog.Attr
	addText := func(key, value string) {
		if value != "" {
			attrs = append(attrs, slog.String(key, value))
		}
	}
	addText("cause", f.Cause)
	addText("symptom_of", string(f.SymptomOf))
	addText("cluster", f.Cluster)
	addText("client", f.Client)
	addText("group", f.Group)
	addText("topic", f.Topic)
	if n := len(f.Partitions); n > maxLoggedPartitions {
		attrs = append(attrs, slog.Any("partitions", f.Partitions[:maxLoggedPartitions]), slog.Int("more_partitions", n-maxLoggedPartitions))
	} else if n > 0 {
		attrs = append(attrs, slog.Any("partitions", f.Partitions))
	}
	if f.Offset != nil {
		attrs = append(attrs, slog.Int64("offset", *f.Offset))
	}
	if f.Broker != nil {
		attrs = append(attrs, slog.Int("broker", int(*f.Broker)))
	}
	addText("location", f.Location)
	addText("message", f.Message)
	return attrs
}

// A Source has findings of its own, for a Monitor to report beside its clients'.
type Source interface {
	// Findings returns the findings that are active now. It is called about once a
	// second, and should do no I/O. A finding is identified by its code, cluster,
	// client, group, topic and broker together.
	Findings() []Finding
}

// SourceFunc makes a Source of a function.
type SourceFunc func() []Finding

// Findings calls f.
func (f SourceFunc) Findings() []Finding { return f() }

// A Change says that a finding has started, been updated or cleared.
type Change struct {
	Kind ChangeKind
	// Finding is as it is now or, if it cleared, as it was last reported.
	Finding Finding
}

// A ChangeKind says what happened to a finding.
type ChangeKind string

// The kinds of change.
const (
	Started ChangeKind = "started"
	Updated ChangeKind = "updated" // its severity or its cause has changed
	Cleared ChangeKind = "cleared"
)

package rules

import (
	"fmt"
	"strings"
	"time"

	"example.com/kmon/hooks"
)

// when returns one condition if holds is true.
func when(holds bool, cause, message string) []condition {
	if !holds {
		return nil
	}
	return []condition{{Failure: hooks.Failure{Cause: cause}, message: message}}
}

// since returns one condition if start is set.
func since(start time.Time, cause, message string) []condition {
	if start.IsZero() {
		return nil
	}
	return []condition{{Failure: hooks.Failure{Cause: cause, Since: start}, message: message}}
}

// failing returns one condition if f is set.
func failing(f *hooks.Failure, what string) []condition {
	if f == nil {
		return nil
	}
	return each([]hooks.Failure{*f}, what)
}

func each(failures []hooks.Failure, what string) (conditions []condition) {
	for _, f := range failures {
		conditions = append(conditions, condition{Failure: f, message: fmt.Sprintf("%s%s: %s.", what, place(f), f.Cause)})
	}
	return conditions
}

// unusualIf gives the conditions their rule's second severity if holds is true.
func unusualIf(holds bool, conditions []condition) []condition {
	for i := range conditions {
		conditions[i].unusual = holds
	}
	return conditions
}

// place describes a failure's place in parentheses, or not at all.
func place(f hooks.Failure) string {
	var parts []string
	if f.Topic != "" {
		parts = append(parts, fmt.Sprintf("topic %q", f.Topic))
	}
	if n := len(f.Partitions); n == 1 {
		parts = append(parts, fmt.Sprintf("partition %d", f.Partitions[0]))
	} else if n > 1 {
		parts = append(parts, fmt.Sprintf("%d partitions", n))
	}
	if f.Broker != nil {
		parts = append(parts, fmt.Sprintf("broker %d", *f.Broker))
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

// age returns how long ago start was.
func (s *subject) age(start time.Time) time.Duration { return s.At.Sub(start) }

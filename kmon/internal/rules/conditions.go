package rules

import (
	"fmt"
	"strings"
	"time"

	"example.com/kmon/hooks"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

// one returns a single condition.
func one(condition finding.Condition) []finding.Condition {
	return []finding.Condition{condition}
}

// since returns one condition that began at start, or none if start is zero.
func since(start time.Time, cause, message string) []finding.Condition {
	if start.IsZero() {
		return nil
	}
	return one(finding.Condition{Since: start, Cause: cause, Message: message})
}

// fromFailure returns one condition, or none if failure is nil. what is a sentence
// without its full stop. The message adds the failure's place and cause to it.
func fromFailure(failure *hooks.Failure, what string) []finding.Condition {
	if failure == nil {
		return nil
	}
	return one(failureCondition(*failure, what))
}

// fromFailures is like [fromFailure], with a condition for each failure.
func fromFailures(failures []hooks.Failure, what string) []finding.Condition {
	var conditions []finding.Condition
	for _, failure := range failures {
		conditions = append(conditions, failureCondition(failure, what))
	}
	return conditions
}

func failureCondition(failure hooks.Failure, what string) finding.Condition {
	condition := finding.Condition{
		Cause:      failure.Cause,
		Since:      failure.Since,
		Topic:      failure.Topic,
		Partitions: failure.Partitions,
		Broker:     failure.Broker,
		Offset:     failure.Offset,
	}
	condition.Message = fmt.Sprintf("%s%s. The cause is %s.", what, describePlace(&condition), failure.Cause)
	return condition
}

// withSeverity sets the severity of all the conditions, and returns them.
func withSeverity(severity health.Severity, conditions []finding.Condition) []finding.Condition {
	for i := range conditions {
		conditions[i].Severity = severity
	}
	return conditions
}

// describePlace returns a condition's place in parentheses after a space, or "" if it has none.
func describePlace(condition *finding.Condition) string {
	var parts []string
	if condition.Topic != "" {
		parts = append(parts, fmt.Sprintf("topic %q", condition.Topic))
	}
	switch count := len(condition.Partitions); {
	case count == 1 && condition.Offset != nil:
		parts = append(parts, fmt.Sprintf("partition %d, offset %d", condition.Partitions[0], *condition.Offset))
	case count > 1 && condition.Offset != nil:
		parts = append(parts, fmt.Sprintf("%d partitions, of which partition %d at offset %d", count, condition.Partitions[0], *condition.Offset))
	case count == 1:
		parts = append(parts, fmt.Sprintf("partition %d", condition.Partitions[0]))
	case count > 1:
		parts = append(parts, fmt.Sprintf("%d partitions", count))
	}
	if condition.Broker != nil {
		parts = append(parts, fmt.Sprintf("broker %d", *condition.Broker))
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

// withAdvice replaces the definition's advice in all of the conditions.
func withAdvice(advice string, conditions []finding.Condition) []finding.Condition {
	for i := range conditions {
		conditions[i].Advice = advice
	}
	return conditions
}

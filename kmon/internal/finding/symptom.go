package finding

import (
	"strings"

	"example.com/kmon/kmon/health"
)

// A Link says how to decide whether a condition is a symptom of a reported finding
// whose code is in its definition's SymptomOf.
type Link int

const (
	// LinkByPlace makes it a symptom if the other finding is about the same place and
	// their causes agree.
	LinkByPlace Link = iota
	// Linked means that the check has itself traced the condition to the other code.
	Linked
	// Unlinked means that the check has ruled the other codes out.
	Unlinked
)

// LinkedIf returns [Linked] or [Unlinked].
func LinkedIf(traced bool) Link {
	if traced {
		return Linked
	}
	return Unlinked
}

// explanation returns the first of the codes for which one of the same subject's
// findings explains the symptom, or "" if there is none.
func explanation(symptom *health.Finding, link Link, codes []health.Code, reported []health.Finding, except map[Key]bool) health.Code {
	if link == Unlinked {
		return ""
	}
	for _, code := range codes {
		for i := range reported {
			cause := &reported[i]
			if cause.Code != code || cause.Severity <= health.Info || except[KeyOf(*cause)] {
				continue
			}
			if link == Linked {
				return code
			}
			if samePlace(cause, symptom) && causesAgree(cause, symptom) {
				return code
			}
		}
	}
	return ""
}

// samePlace is true unless the findings name different brokers, topics or groups.
func samePlace(a, b *health.Finding) bool {
	sameBroker := a.Broker == nil || b.Broker == nil || *a.Broker == *b.Broker
	sameTopic := a.Topic == "" || b.Topic == "" || a.Topic == b.Topic
	sameGroup := a.Group == "" || b.Group == "" || a.Group == b.Group
	return sameBroker && sameTopic && sameGroup
}

// causesAgree keeps a fault on the network from explaining an error that a broker
// has returned. A fault in this process can explain any error.
func causesAgree(cause, symptom *health.Finding) bool {
	isKafkaError := symptom.Cause == strings.ToUpper(symptom.Cause)
	return !isKafkaError || cause.Local || cause.Cause == symptom.Cause
}

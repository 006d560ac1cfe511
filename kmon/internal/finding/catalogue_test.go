package finding_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

func ranked(rank int, symptomOf ...health.Code) func(*definition) {
	return func(d *definition) {
		d.Rank = rank
		d.SymptomOf = symptomOf
	}
}

func TestTheOrderDoesNotDependOnWhenDefinitionsAreAdded(t *testing.T) {
	definitions := []definition{
		define("unranked_b", nil),
		define("unranked_a", nil),
		define("unranked_cause", nil),
		define("second", ranked(20, "unranked_cause")),
		define("first", ranked(10)),
	}
	for range definitions {
		definitions = append(definitions[1:], definitions[0])
		catalogue := catalogueOf(definitions...)
		assert.Equal(t, []health.Code{"first", "unranked_cause", "second", "unranked_a", "unranked_b"}, catalogue.Codes())
		assert.Empty(t, catalogue.Problems())
	}
}

func TestEachMistakeIsDescribed(t *testing.T) {
	failsProbe := func(d *definition) {
		d.Probe.FailsAfter = func(finding.Thresholds) time.Duration { return time.Minute }
	}
	for want, definitions := range map[string][]definition{
		"has no Code":               {define("", nil)},
		"has no Severities":         {define("a", func(d *definition) { d.Severities = nil })},
		"has no Wait":               {define("a", func(d *definition) { d.Wait = nil })},
		"has no Check":              {define("a", func(d *definition) { d.Check = nil })},
		"needs Advice":              {define("a", func(d *definition) { d.Advice = "" })},
		"is not Local":              {define("a", failsProbe)},
		"is a duplicate":            {define("a", nil), define("a", nil)},
		"not in the same catalogue": {define("a", ranked(0, "b"))},
		"symptoms of each other":    {define("a", ranked(0, "b")), define("b", ranked(0, "a"))},
	} {
		problems := catalogueOf(definitions...).Problems()
		if assert.Len(t, problems, 1, want) {
			assert.Contains(t, problems[0], want)
		}
	}
}

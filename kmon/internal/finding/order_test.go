package finding_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

func TestSort(t *testing.T) {
	for name, sorted := range map[string][]health.Finding{
		"the worst first": {{Code: "b", Severity: health.Critical}, {Code: "a", Severity: health.Warning}},
		"a cause is as urgent as its worst symptom": {
			{Code: "z", Severity: health.Warning},
			{Code: "y", Severity: health.Critical, SymptomOf: "z"},
			{Code: "x", Severity: health.Warning, SymptomOf: "y"},
			{Code: "a", Severity: health.Warning},
		},
		"a symptom follows its own cluster's cause": {
			{Cluster: "b", Code: "z", Severity: health.Warning},
			{Cluster: "b", Code: "y", Severity: health.Critical, SymptomOf: "z"},
			{Cluster: "a", Code: "y", Severity: health.Warning},
			{Cluster: "a", Code: "z", Severity: health.Warning},
		},
		"then by client, code and place": {
			{Client: "a", Code: "b"},
			{Client: "b", Code: "a"},
			{Client: "b", Code: "a", Broker: new(int32(-1))},
			{Client: "b", Code: "a", Topic: "orders"},
		},
	} {
		findings := slices.Clone(sorted)
		slices.Reverse(findings)
		finding.Sort(findings)
		assert.Equal(t, sorted, findings, name)
	}
}

func TestSortEndsForSymptomsOfEachOther(t *testing.T) {
	findings := []health.Finding{{Code: "b", SymptomOf: "a"}, {Code: "a", SymptomOf: "b"}, {Code: "c"}}
	finding.Sort(findings)
	assert.Equal(t, []health.Finding{{Code: "a", SymptomOf: "b"}, {Code: "b", SymptomOf: "a"}, {Code: "c"}}, findings)
}

func TestDistinctKeepsTheFirstOfEachKey(t *testing.T) {
	findings := []health.Finding{{Code: "a", Cause: "first"}, {Code: "a", Topic: "orders"}, {Code: "a", Cause: "second"}}
	assert.Equal(t, []health.Finding{{Code: "a", Cause: "first"}, {Code: "a", Topic: "orders"}}, finding.Distinct(findings))
}

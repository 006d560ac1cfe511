package finding_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

func TestChanges(t *testing.T) {
	before := health.Finding{Code: "a", Cause: "x"}
	for name, c := range map[string]struct {
		after health.Finding
		want  []health.ChangeKind
	}{
		"new wording and partitions": {health.Finding{Code: "a", Cause: "x", Message: "New.", Partitions: []int32{1}}, nil},
		"a new cause":                {health.Finding{Code: "a", Cause: "y"}, []health.ChangeKind{health.Updated}},
		"a new severity":             {health.Finding{Code: "a", Cause: "x", Severity: health.Warning}, []health.ChangeKind{health.Updated}},
		"a new place":                {health.Finding{Code: "a", Cause: "x", Topic: "orders"}, []health.ChangeKind{health.Started, health.Cleared}},
	} {
		var kinds []health.ChangeKind
		for _, change := range finding.Changes([]health.Finding{before}, []health.Finding{c.after}) {
			kinds = append(kinds, change.Kind)
			if change.Kind == health.Cleared {
				assert.Equal(t, before, change.Finding, name)
			} else {
				assert.Equal(t, c.after, change.Finding, name)
			}
		}
		assert.Equal(t, c.want, kinds, name)
	}
}

func TestACloneSharesNothing(t *testing.T) {
	original := []health.Finding{{Partitions: []int32{1}, Broker: new(int32(1))}}
	clone := finding.Clone(original)
	clone[0].Partitions[0] = 2
	*clone[0].Broker = 2
	assert.Equal(t, []health.Finding{{Partitions: []int32{1}, Broker: new(int32(1))}}, original)
	assert.NotNil(t, finding.Clone(nil))
}

package page

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/kmon/health"
)

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

func changesOf(kind health.ChangeKind, findings ...health.Finding) (changes []health.Change) {
	for _, f := range findings {
		changes = append(changes, health.Change{Kind: kind, Finding: f})
	}
	return changes
}

func codesIn(h *History) (codes []health.Code) {
	for _, entry := range h.Cleared().Entries {
		codes = append(codes, entry.Finding.Code)
	}
	return codes
}

func TestAFindingThatComesAndGoesHasOneEntry(t *testing.T) {
	var h History
	h.Record(changesOf(health.Cleared, health.Finding{Code: "once"}), noon)
	for i := range 100 {
		start := noon.Add(time.Duration(i) * 30 * time.Second)
		flapping := health.Finding{Code: "often", Cause: fmt.Sprint("cause", i), Topic: "orders", Since: start}
		h.Record(changesOf(health.Started, flapping), start)
		assert.Equal(t, i > 0, h.Cleared().Entries[0].ActiveAgain)
		h.Record(changesOf(health.Cleared, flapping), start.Add(20*time.Second))
	}

	assert.Equal(t, []health.Code{"often", "once"}, codesIn(&h))
	text := visibleText(t, &Data{Now: noon.Add(50 * time.Minute), Cleared: h.Cleared()})
	assert.Contains(t, text, "often cause99 cleared 10 s ago at 12:49:50 UTC 100 times since Jan 2 12:00 topic orders · lasted 20 s")
	assert.NotContains(t, text, "More have cleared")
}

func TestOneFaultInManyPlacesLeavesRoomForOthers(t *testing.T) {
	var h History
	h.Record(changesOf(health.Cleared, health.Finding{Code: "rare", Severity: health.Info}), noon)
	var many []health.Finding
	for i := range 1000 {
		many = append(many, health.Finding{Code: "common", Severity: health.Warning, Group: fmt.Sprint(i)})
	}
	many[500].Severity = health.Critical
	h.Record(changesOf(health.Cleared, many...), noon.Add(time.Minute))

	entries := h.Cleared().Entries
	require.Len(t, entries, maxCleared)
	assert.Equal(t, "0", entries[0].Finding.Group, "those of one moment keep their order")
	assert.Equal(t, "500", entries[maxCleared-2].Finding.Group, "the most severe stays")
	assert.Equal(t, health.Code("rare"), entries[maxCleared-1].Finding.Code)
	assert.Contains(t, visibleText(t, &Data{Cleared: h.Cleared()}), "More have cleared")

	h.Record(nil, noon.Add(time.Minute+maxClearedAge))
	assert.NotContains(t, codesIn(&h), health.Code("rare"))
	assert.True(t, h.Cleared().Incomplete)
	h.Record(nil, noon.Add(2*time.Minute+maxClearedAge))
	assert.Empty(t, codesIn(&h))
	assert.False(t, h.Cleared().Incomplete)
}

func TestOnlyWhatClearsIsRemembered(t *testing.T) {
	var h History
	h.Record(changesOf(health.Started, health.Finding{Code: "a"}), noon)
	h.Record(changesOf(health.Updated, health.Finding{Code: "a"}), noon)
	assert.Empty(t, codesIn(&h))
}

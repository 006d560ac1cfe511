package hooks

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWhoTakesAHandover(t *testing.T) {
	closedAt := time.Unix(1e9, 0)
	for name, c := range map[string]struct {
		to   role
		want string // the transactional ID of the one that is taken
	}{
		"the ID comes before the name": {role{"b", "writer", closedAt}, "b"},
		"a new ID, with the same name": {role{"c", "writer", closedAt}, "a"},
		"a stranger":                   {role{"c", "other", closedAt}, ""},
		"too late":                     {role{"a", "writer", closedAt.Add(handoverTTL + 1)}, ""},
	} {
		var all handovers
		all.add(handover{from: role{transactionalID: "a", name: "writer"}, closedAt: closedAt})
		all.add(handover{from: role{transactionalID: "b", name: "copier"}, closedAt: closedAt})
		h, _ := all.take(c.to)
		assert.Equal(t, c.want, h.from.transactionalID, name)
		assert.NotContains(t, all, h, name)
	}
}

func TestHandoversAreBounded(t *testing.T) {
	var all handovers
	for i := range maxHandovers + 1 {
		all.add(handover{from: role{transactionalID: strconv.Itoa(i)}})
	}
	assert.Len(t, all, maxHandovers)
	assert.Equal(t, "1", all[0].from.transactionalID)
}

package lag

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/kmon/internal/side"
)

func TestAWatcherMatchesAMembersPatternAsTheBrokerDoes(t *testing.T) {
	orders := side.Partition{Topic: "orders"}
	g := newWatchedGroup("billing")
	g.setDescription(1, &side.Group{
		Name: "billing", Kind: side.Consumer, State: "Stable",
		Members: []side.Member{{ID: "a", Pattern: "ord.*|refunds", Partitions: []side.Partition{orders}}, {ID: "b", Pattern: "ord.*|refunds"}},
		Commits: map[side.Partition]side.Offset{{Topic: "old-orders"}: {}, {Topic: "refunds"}: {}},
	}, clockAt(0))

	got := map[string]ownership{}
	for _, p := range g.partitions {
		got[p.name.Topic] = g.ownershipOf(p)
	}
	assert.Equal(t, map[string]ownership{"orders": owned, "old-orders": notSubscribed, "refunds": unassigned}, got)
	assert.Equal(t, []string{"orders"}, g.report(clockAt(0)).Members[1].Topics)
}

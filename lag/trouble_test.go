package lag

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/kmon/internal/causes"
)

func TestAnOldCommitIsNoTrouble(t *testing.T) {
	old := Partition{Status: Stopped, Cause: causes.NotSubscribed}
	g := Group{Status: old.Status, Cause: old.Cause, Partitions: []Partition{old, {Status: OK}}}
	assert.Zero(t, g.trouble())

	g.Partitions[1].Status = FallingBehind
	assert.Greater(t, g.trouble(), troubleOf(Unknown, causes.TooEarly))
	assert.Less(t, g.trouble(), troubleOf(Stopped, "no_members"))
}

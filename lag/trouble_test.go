package lag

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnOldCommitIsNoTrouble(t *testing.T) {
	old := Partition{Status: Stopped, Cause: "not_subscribed"}
	g := Group{Status: old.Status, Cause: old.Cause, Partitions: []Partition{old, {Status: OK}}}
	assert.Zero(t, g.trouble())

	g.Partitions[1].Status = FallingBehind
	assert.Greater(t, g.trouble(), troubleOf(Unknown, causeTooEarly))
	assert.Less(t, g.trouble(), troubleOf(Stopped, "no_members"))
}

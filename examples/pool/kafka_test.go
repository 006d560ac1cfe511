package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnKafkaCleanRebalancesRepeatNothing(t *testing.T) {
	g := newKafkaGroup(t)
	a := g.join("a")
	b := g.join("b")
	c := g.join("c")
	g.shutDown(a)
	d := g.join("d")
	g.shutDown(b)
	require.NotEqual(t, endOffsets(g.produced), committedOffsets(t, g.client, g.cfg), "the partitions moved with work left")
	g.awaitAllCommitted()
	g.shutDown(c)
	g.shutDown(d)

	events := g.journal(t)
	events.requireCompleteAndInOrder(t, g.produced)
	assert.Len(t, events.of(began), len(g.produced))
	t.Logf("%d records, %d repeats", len(g.produced), events.repeats())
}

func TestOnKafkaKilledMembersLoseNothing(t *testing.T) {
	g := newKafkaGroup(t)
	victim := g.join("a")
	survivor := g.join("b")
	for _, name := range []string{"c", "d", "e"} {
		g.kill(victim)
		require.Contains(t, g.memberNames(), victim.name, "it has not left the group")
		victim = survivor
		survivor = g.join(name)
	}
	g.awaitAllCommitted()
	g.shutDown(victim)
	g.shutDown(survivor)

	events := g.journal(t)
	require.Positive(t, events.running(), "handlers died in the middle of their work")
	require.Positive(t, events.repeats(), "members died with work that they had not committed")
	events.requireCompleteAndInOrder(t, g.produced)
	t.Logf("%d records, %d repeats", len(g.produced), events.repeats())
}

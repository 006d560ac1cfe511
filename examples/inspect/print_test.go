package main

import (
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/lag"
)

func TestBrokersTextCannotSteerTheTerminal(t *testing.T) {
	const text = "a\x1b[2J\u009b31m\x7f\u202e\U000e0001\r\n\tb"
	groups := []lag.Group{{
		Name: text, Kind: text, State: text, Cause: text,
		Members:    []lag.Member{{ID: text, ClientID: text, Host: text}},
		Partitions: []lag.Partition{{Topic: text, Owner: text, Cause: text}},
	}}
	snap := snapshot{
		Groups: groups, Failure: text, Topics: []cluster.Topic{{Name: text}},
		Cluster: clusterState{
			Brokers: []cluster.Broker{{Listed: true, Address: text, Rack: text, Cause: text}},
			Checks:  cluster.Checks{Quorum: cluster.Check{Cause: text}},
		},
		Canary: &canary.Snapshot{Topic: text, NotRunning: text, Brokers: []canary.Broker{{Failure: text}}},
	}
	var tables, encoded strings.Builder
	require.NoError(t, formatTables(&tables, snap))
	require.NoError(t, formatJSON(&encoded, snap))

	for output, lines := range map[string]int{tables.String(): 31, encoded.String(): 1} {
		assert.Equal(t, lines, strings.Count(output, "\n"))
		assert.False(t, strings.ContainsFunc(output, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }), "%q", output)
	}
	assert.Equal(t, snap, outcome{stdout: encoded.String()}.document(t), "JSON loses nothing")
}

func TestUnknownDiffersFromNoneAndFromZero(t *testing.T) {
	var tables strings.Builder
	require.NoError(t, formatTables(&tables, snapshot{Groups: []lag.Group{
		{Name: "queue", Kind: "share", State: "Stable", Status: lag.Unknown, Cause: "not_a_consumer_group"},
		{Name: "denied", Status: lag.Unknown, Partitions: []lag.Partition{{Topic: topic, Status: lag.Unknown}}},
		{
			Name: "new one", Kind: "consumer", State: "Stable", Status: lag.OK,
			Members: []lag.Member{{ID: "m-1", ClientID: "-", Host: "/127.0.0.1"}},
			Partitions: []lag.Partition{{
				Topic: topic, Owner: "m-1", Status: lag.OK, NoCommit: true,
				End: new(int64(3)), Lag: new(int64(3)), TimeLag: new(lag.Seconds(0.25)),
			}},
		},
	}}))
	assert.Subset(t, cells(tables.String()), []string{
		"queue|share|Stable|?|-|-|-|-|unknown (not_a_consumer_group)",
		"denied|orders|0|?|?|?|?|unknown|?|?|?",
		`"new one"|orders|0|-|3|3|250ms|ok|m-1|/127.0.0.1|"-"`,
	})
}

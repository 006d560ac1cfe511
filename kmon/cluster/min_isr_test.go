package cluster

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/internal/timing"
)

func TestUnderMinISRIsDecidedAsTheLeaderDoes(t *testing.T) {
	type ids = []int32
	const newer, older, untold = 0, 1, 2 // brokers, by their release
	const outOfSync = "Bring the missing replicas back in sync."
	for name, c := range map[string]struct {
		replicas, isr, adding ids // the first replica leads
		minISR                *int
		want                  *int
		advice                string
	}{
		"one replica, from 3.7":         {ids{newer}, ids{newer}, nil, new(2), new(0), ""},
		"one replica, before 3.7":       {ids{older}, ids{older}, nil, new(2), new(1), adviceOnTooFewReplicas},
		"one replica, release unknown":  {ids{untold}, ids{untold}, nil, new(2), nil, ""},
		"only a follower is old":        {ids{newer, older}, ids{newer, older}, nil, new(3), new(0), ""},
		"only the leader is old":        {ids{older, newer}, ids{older, newer}, nil, new(3), new(1), adviceOnTooFewReplicas},
		"enough replicas, before 3.7":   {ids{older, newer}, ids{older, newer}, nil, new(2), new(0), ""},
		"enough, release unknown":       {ids{untold, newer}, ids{untold, newer}, nil, new(2), new(0), ""},
		"one lags, release unknown":     {ids{untold, newer}, ids{untold}, nil, new(3), new(1), outOfSync},
		"the second is being added":     {ids{newer, 3}, ids{newer}, ids{3}, new(2), new(1), adviceOnReplicasBeingAdded},
		"being added, before 3.7":       {ids{older, 3}, ids{older}, ids{3}, new(2), new(1), adviceOnReplicasBeingAdded},
		"one of two added has joined":   {ids{newer, 3, 4}, ids{newer, 3}, ids{3, 4}, new(2), new(0), ""},
		"one is added and one lags":     {ids{newer, 3, 4}, ids{newer}, ids{4}, new(2), new(1), outOfSync},
		"setting unknown, from 3.7":     {ids{newer}, ids{newer}, nil, nil, new(0), ""},
		"setting unknown, before 3.7":   {ids{older}, ids{older}, nil, nil, nil, ""},
		"setting unknown, one is added": {ids{newer, 3}, ids{newer}, ids{3}, nil, nil, ""},
	} {
		t.Run(name, func(t *testing.T) {
			m := newFakeCluster(5)
			m.releases = map[int32]*release{older: {}, untold: nil}
			m.add("orders", c.replicas)[0].isr = c.isr
			m.configs["orders"] = topicConfig{minISR: c.minISR}
			if c.adding != nil {
				m.moving[partitionOf("orders", 0)] = c.adding
			}

			s := m.snapshot()
			assert.Equal(t, c.want, s.Totals.UnderMinISR)
			if c.minISR != nil {
				assert.Equal(t, c.want, s.Topics[0].UnderMinISR)
				assert.Equal(t, c.want == nil, s.Checks.TopicConfigs.Cause == "INVALID_REQUEST", "what is unknown has a cause")
			}
			findings := m.sampleFor(timing.DefaultGrace)
			if c.advice == "" {
				assert.Empty(t, findings)
				return
			}
			require.Equal(t, []string{`critical under_min_isr cause="NOT_ENOUGH_REPLICAS" topic="orders" partitions=[0]`}, withoutMessages(findings))
			assert.Contains(t, findings[0].Advice, c.advice)
		})
	}
}

func TestABrokerIsNotBlamedForAMinimumThatCannotBeMet(t *testing.T) {
	m := newFakeCluster(2)
	m.releases = map[int32]*release{0: {}}
	m.add("orders", []int32{0, 1})
	m.configs["orders"] = topicConfig{minISR: new(3)}
	m.stop(1)
	assert.Equal(t, []string{`critical under_min_isr cause="NOT_ENOUGH_REPLICAS" topic="orders" partitions=[0]`},
		withoutMessages(m.sampleFor(timing.DefaultGrace)))
}

func TestALeadersReleaseOutlastsItsSilence(t *testing.T) {
	m := newFakeCluster(1)
	m.add("orders", []int32{0})
	o := m.observe()
	queries := o.brokers[0]
	queries.release = respondedQuery(&release{}, nil, m.now.Add(-time.Hour))
	o.brokers[0] = queries
	assert.Equal(t, new(1), evaluate(o, m.now).Totals.UnderMinISR)
}

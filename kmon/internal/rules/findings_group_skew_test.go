package rules

import (
	"testing"

	"example.com/kmon/assign"
	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

// twoTopics returns a group in which each of two members has both partitions of one topic.
func twoTopics(change func(*lag.Group)) []lag.Group {
	topics := []string{"invoices", "orders"}
	g := lag.Group{Name: "billing", Kind: "consumer", State: "Stable", Balancer: "uniform", Skew: new(0)}
	for _, topic := range topics {
		g.Members = append(g.Members, lag.Member{ID: topic, Topics: topics, Partitions: map[string][]int32{topic: {0, 1}}})
		for index := range int32(2) {
			g.Partitions = append(g.Partitions, lag.Partition{
				Topic: topic, Partition: index, Owner: topic, Status: lag.OK, TimeLag: new(lag.Seconds(0)), ConsumeRate: new(5.0),
			})
		}
	}
	change(&g)
	return []lag.Group{g}
}

// late gives some of the partitions a time lag of 3 min.
func late(positions ...int) func(*lag.Group) {
	return func(g *lag.Group) {
		for _, i := range positions {
			g.Partitions[i].TimeLag = new(lag.Seconds(180))
		}
	}
}

func TestAssignmentSkewedInAWatchedGroup(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*lag.Group)
		want   string
	}{
		"all keep up":                  {late(), "info uneven_topic"},
		"one is behind":                {late(0, 1), "warning uneven_topic"},
		"both are behind":              {late(0, 1, 2), "info uneven_topic"},
		"only one partition is behind": {late(0), "info uneven_topic"},
		"one has stopped committing": {func(g *lag.Group) {
			late(0, 1)(g)
			g.Partitions[0].ConsumeRate = new(0.0)
			g.Partitions[1].ConsumeRate = new(0.0)
		}, "info uneven_topic"},
		"one has nothing": {func(g *lag.Group) {
			g.Members[0].Partitions["orders"] = []int32{0, 1}
			g.Members[1].Partitions = nil
		}, "info uneven_totals"},
		"the subscriptions allow no better": {func(g *lag.Group) {
			g.Members[0].Topics = []string{"invoices"}
			g.Members[1].Topics = []string{"orders"}
		}, ""},
		"rebalancing":     {func(g *lag.Group) { g.Skew = nil }, ""},
		"kmon's balancer": {func(g *lag.Group) { g.Balancer = assign.Protocol }, ""},
		"Kafka Streams":   {func(g *lag.Group) { g.Kind = "streams" }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			evaluator := NewGroupEvaluator(defaults)
			evaluator.Evaluate(twoTopics(late()), "", ago(2*grace))
			evaluator.Evaluate(twoTopics(c.change), "", ago(grace))
			assertFinding(t, groupFindings.Summaries(), health.AssignmentSkewed, evaluator.Evaluate(twoTopics(c.change), "", now), c.want, "")
		})
	}
}

package metrics

import "go.opentelemetry.io/otel/attribute"

// The metrics of the balancer that levels load.
var (
	LevelRebalances = Leveling.counter(Def{
		Name:        "kmon.level.rebalances",
		Unit:        "{rebalance}",
		Description: "Rebalances that this member started in order to level.",
		Keys:        []attribute.Key{KeyGroup},
	})
	LevelMoves = Leveling.counter(Def{
		Name:        "kmon.level.moves",
		Unit:        "{partition}",
		Description: "Partitions that leveling rebalances were to move.",
		Keys:        []attribute.Key{KeyGroup},
	})
	LevelGain = Leveling.gauge(Def{
		Name:        "kmon.level.expected_gain",
		Unit:        "s",
		Description: "Finish time that the last leveling rebalance was expected to save, over all members relieved.",
		Keys:        []attribute.Key{KeyGroup},
	})
	LevelHolding = Leveling.upDownCounter(Def{
		Name:        "kmon.level.holding",
		Unit:        "{member}",
		Description: "Members that run leveling, by why they start no rebalance now.",
		Keys:        []attribute.Key{KeyGroup, KeyHold},
	})
)

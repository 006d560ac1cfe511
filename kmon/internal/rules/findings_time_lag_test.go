package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/timing"
	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

func uncommitted(offset int64, waited time.Duration, cause string) lag.Partition {
	return lag.Partition{End: new(offset + 1), Uncommitted: &lag.Uncommitted{Offset: offset, Waited: *seconds(waited), Cause: cause}}
}

// timeLagEvaluators each return a function that evaluates the partitions of a topic with a limit of a minute.
var timeLagEvaluators = map[string]func() func(time.Time, ...lag.Partition) []health.Finding{
	"a client": func() func(time.Time, ...lag.Partition) []health.Finding {
		thresholds := defaults
		thresholds.MaxTimeLag = time.Minute
		evaluator := NewClientEvaluator(thresholds)
		return func(at time.Time, partitions ...lag.Partition) []health.Finding {
			facts := []hooks.Facts{{At: at, Consumer: &hooks.Consumer{}}}
			return evaluator.Evaluate(facts, map[string]Lag{"": ReadLag(orders(partitions...), thresholds)}, at).Findings
		}
	},
	"a watched group": func() func(time.Time, ...lag.Partition) []health.Finding {
		evaluator := NewGroupEvaluator(defaults)
		return func(at time.Time, partitions ...lag.Partition) []health.Finding {
			group := lag.Group{Name: "billing", State: "Stable", MaxTimeLag: seconds(time.Minute), Partitions: orders(partitions...).Partitions}
			return evaluator.Evaluate([]lag.Group{group}, "", at)
		}
	},
}

func TestTimeLagExceededNamesTheRecordToLookAt(t *testing.T) {
	for name, newEvaluator := range timeLagEvaluators {
		t.Run(name, func(t *testing.T) {
			evaluate := newEvaluator()
			assert.Empty(t, evaluate(now, uncommitted(5, time.Minute, "not_committing")))

			findings := evaluate(now,
				uncommitted(5, time.Second, "not_committing"), uncommitted(6, 2*time.Minute, "not_polling"),
				uncommitted(7, 61*time.Second, "not_committing"), uncommitted(8, 3*time.Minute, "not_polling"),
			)
			require.Len(t, findings, 1)
			assert.Equal(t, health.TimeLagExceeded, findings[0].Code)
			assert.Equal(t, []int32{2, 1, 3}, findings[0].Partitions)
			assert.Equal(t, "A record has waited for 1m1s without being committed, and the limit is 1m0s "+
				`(topic "orders", 3 partitions, of which partition 2 at offset 7). The cause is not_committing.`, findings[0].Message)
		})
	}
}

func TestTimeLagExceededClearsAtOnceOnlyWellBelowTheLimit(t *testing.T) {
	for name, newEvaluator := range timeLagEvaluators {
		t.Run(name, func(t *testing.T) {
			evaluate := newEvaluator()
			over := uncommitted(5, 61*time.Second, "too_slow")
			near := uncommitted(6, 55*time.Second, "too_slow")
			require.Len(t, evaluate(now, over), 1)
			assert.Empty(t, evaluate(now.Add(time.Second), uncommitted(6, 30*time.Second, "too_slow")))

			require.Len(t, evaluate(now.Add(time.Minute), over), 1)
			assert.Len(t, evaluate(now.Add(time.Minute+timing.FailureTTL-time.Second), near), 1)
			assert.Empty(t, evaluate(now.Add(time.Minute+timing.FailureTTL), near))
		})
	}
}

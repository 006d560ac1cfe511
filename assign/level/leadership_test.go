package level

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyARoundThatItSawEndCountsAsSlow(t *testing.T) {
	const led = 7
	for name, test := range map[string]struct {
		joinsFrom []int32
		want      Hold
	}{
		"the next round":            {[]int32{led}, SlowRebalance},
		"a join that was retried":   {[]int32{led, led}, SlowRebalance},
		"after another member led":  {[]int32{led, led + 1}, CoolingDown},
		"after the group was reset": {[]int32{led, 1}, CoolingDown},
	} {
		t.Run(name, func(t *testing.T) {
			l := leadership{rebalanceTimeout: time.Minute}
			joined := new(joinedGroup)
			now := time.Unix(1e9, 0)
			l.onElected(joined, now)
			l.startLeveling(joined, nil, now)
			for _, generation := range test.joinsFrom {
				l.onJoin(generation)
			}
			now = now.Add(40 * time.Second)
			l.onElected(joined, now)
			load := &groupLoad{at: now, members: map[memberKey]memberLoad{{memberID: "a"}: {behind: true}}}
			assert.Equal(t, test.want, l.onLoad(load))
		})
	}
}

func TestAConversionEndsTheWaitForALevelingRound(t *testing.T) {
	l := leadership{rebalanceTimeout: time.Minute}
	joined := new(joinedGroup)
	now := time.Unix(1e9, 0)
	l.onElected(joined, now)
	l.onAssignedByBroker()
	assert.False(t, l.converted, "a group with a leader is classic, whoever made its assignment")

	l.startLeveling(joined, nil, now)
	l.onJoin(1)
	l.onAssignedByBroker()
	assert.Equal(t, leadership{rebalanceTimeout: time.Minute, converted: true}, l)
}

package estimate

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
)

func TestAFlowIsSmall(t *testing.T) {
	assert.LessOrEqual(t, int(unsafe.Sizeof(Flow{})), 16)
}

func TestWhatAFlowCounts(t *testing.T) {
	type reading struct{ end, handledTo int64 }
	for name, c := range map[string]struct {
		readings         []reading
		arrived, handled int64
	}{
		"one reading":             {[]reading{{900, 100}}, 0, 0},
		"progress":                {[]reading{{900, 100}, {1200, 250}}, 300, 150},
		"past a multiple of 2^32": {[]reading{{1<<40 - 10, 1<<40 - 20}, {1<<40 + 10, 1<<40 + 5}}, 20, 25},
		"a retry counts once":     {[]reading{{900, 100}, {1200, 200}, {1500, 150}, {1800, 200}}, 900, 100},
		"a replay is work":        {[]reading{{9000, 9000}, {9300, 0}, {9600, 500}}, 600, 500},
		"a recreated topic":       {[]reading{{9000, 9000}, {10, 10}, {310, 310}}, 300, 300},
	} {
		var flow Flow
		var arrived, handled int64
		for _, r := range c.readings {
			a, h := flow.Observe(r.end, r.handledTo)
			arrived += a
			handled += h
		}
		assert.Equal(t, []int64{c.arrived, c.handled}, []int64{arrived, handled}, name)
	}
}

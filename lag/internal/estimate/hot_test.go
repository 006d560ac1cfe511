package estimate

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHot(t *testing.T) {
	calm := Load{Traffic: 10}
	for name, c := range map[string]struct {
		loads   []Load
		handled float64
		want    []int
	}{
		"more than the whole consumer handles": {[]Load{calm, {Traffic: 200}, calm}, 100, []int{1}},
		"the only partition":                   {[]Load{{Traffic: 200, Behind: true, Queued: true}}, 100, nil},
		"the only one of its topic":            {[]Load{calm, {Topic: "b", Traffic: 200, Behind: true}}, 100, nil},
		"the only one behind, of equals":       {[]Load{calm, {Traffic: 10, Behind: true, Queued: true}, calm}, 25, nil},
		"behind in a loop that could cope":     {[]Load{calm, {Traffic: 40, Behind: true}, calm}, 50, nil},
		"behind in its own queue":              {[]Load{calm, {Traffic: 40, Behind: true, Queued: true}, calm}, 50, []int{1}},
		"behind in a queue that all share":     {[]Load{{Traffic: 10, Behind: true}, {Traffic: 40, Behind: true, Queued: true}}, 45, nil},
		"two that share a queue, beside idle ones": {
			[]Load{{}, {}, {}, {Traffic: 40, Behind: true, Queued: true}, {Traffic: 40, Behind: true, Queued: true}}, 60, nil,
		},
		"the others are too much as well": {[]Load{calm, {Traffic: 200}, calm}, 15, nil},
		"just under the limit":            {[]Load{calm, {Traffic: 95}, calm}, 100, nil},
		"just under it, having been hot":  {[]Load{calm, {Traffic: 95, WasHot: true}, calm}, 100, []int{1}},
	} {
		assert.Equal(t, c.want, Hot(c.loads, c.handled), name)
	}
}

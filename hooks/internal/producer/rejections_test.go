package producer_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/hooks/internal/producer"
)

func TestRareRejections(t *testing.T) {
	tooLarge := all(accept(1), failPromise("MESSAGE_TOO_LARGE"))
	oneIn := func(records, secondsApart int) event {
		return all(repeat(records-1, produce(1), wait(secondsApart)), tooLarge, wait(secondsApart))
	}
	for name, c := range map[string]struct {
		events []event
		share  float64 // 0 for no rejection
	}{
		"one record":               {events: []event{tooLarge, wait(60)}},
		"one burst":                {events: []event{repeat(20, tooLarge, wait(1)), wait(20)}},
		"the second of one in 45":  {events: []event{repeat(2, oneIn(45, 1))}, share: 1.0 / 45},
		"just before the next":     {events: []event{repeat(80, oneIn(45, 1)), repeat(44, produce(1), wait(1))}, share: 1.0 / 45},
		"three have not come":      {events: []event{repeat(80, oneIn(45, 1)), wait(179)}, share: 1.0 / 45},
		"nor has the fourth":       {events: []event{repeat(80, oneIn(45, 1)), wait(180)}},
		"few records, one in ten":  {events: []event{repeat(2, oneIn(10, 60))}, share: 0.1},
		"few records, all failing": {events: []event{repeat(2, oneIn(1, 120))}, share: 1},
		"and then they succeed":    {events: []event{repeat(2, oneIn(1, 120)), produce(3)}, share: 0.25},
		"too far apart to add up":  {events: []event{repeat(5, wait(901), tooLarge)}},
		"it gets worse":            {events: []event{repeat(10, oneIn(45, 1)), repeat(100, oneIn(2, 1))}, share: 0.5},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(producer.Config{})
			all(c.events...)(s)
			got := s.read().Rejected
			if c.share == 0 {
				assert.Empty(t, got)
				return
			}
			require.Len(t, got, 1)
			assert.InDelta(t, c.share, *got[0].Share, 1e-9)
		})
	}
}

package producer_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/hooks/internal/producer"
	"example.com/kmon/internal/wire"
)

func TestTruncations(t *testing.T) {
	outOfOrder := refuse(kerr.OutOfOrderSequenceNumber)
	outOfOrderFrom := func(logStart int64) event {
		return answer(wire.Partition{Err: kerr.OutOfOrderSequenceNumber.Code, LogStart: logStart})
	}
	abandon := func(s *script) { s.ProduceAbandoned(s.takeOldest()) }
	for name, c := range map[string]struct {
		events []event
		lost   bool
	}{
		"the next batch is out of order": {events: []event{produce(1), sendFrom(1, 0, 1), outOfOrder}, lost: true},
		"it is kept through successes":   {events: []event{produce(1), sendFrom(1, 0, 1), outOfOrder, produce(1), wait(299)}, lost: true},
		"for five minutes":               {events: []event{produce(1), sendFrom(1, 0, 1), outOfOrder, wait(300)}},
		"a new leader refuses the retry": {
			events: []event{produce(1), sendFrom(1, 0, 2), refuse(kerr.NotLeaderForPartition), sendFrom(1, 0, 2), outOfOrder},
			lost:   true,
		},
		"long after a failed batch": {
			events: []event{produce(1), sendFrom(1, 0, 2), refuse(kerr.InvalidRecord), wait(10), sendFrom(1, 0, 1), outOfOrder},
			lost:   true,
		},
		"retention has removed some":        {events: []event{produce(5), sendFrom(5, 0, 1), outOfOrderFrom(4)}, lost: true},
		"retention has removed all":         {events: []event{produce(5), sendFrom(5, 0, 1), outOfOrderFrom(5)}},
		"nothing was acknowledged":          {events: []event{send(0, 1), outOfOrder}},
		"in flight behind a failed one":     {events: []event{produce(1), sendFrom(1, 0, 1), sendFrom(2, 0, 1), refuse(kerr.NotEnoughReplicas), outOfOrder}},
		"written just after one failed":     {events: []event{produce(1), sendFrom(1, 0, 2), refuse(kerr.NotEnoughReplicas), sendFrom(3, 0, 1), outOfOrder}},
		"or just after one went unanswered": {events: []event{produce(1), sendFrom(1, 0, 2), abandon, sendFrom(3, 0, 1), outOfOrder}},
		"the first of a new epoch":          {events: []event{produce(1), send(0, 1), outOfOrder}},
		"the broker forgot the producer":    {events: []event{produce(1), sendFrom(1, 0, 1), refuse(kerr.UnknownProducerID)}},
		"the producer is fenced":            {events: []event{produce(1), sendFrom(1, 0, 1), refuse(kerr.InvalidProducerEpoch)}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(producer.Config{})
			all(c.events...)(s)
			got := s.read().Truncated
			if !c.lost {
				assert.Empty(t, got)
			} else if assert.Len(t, got, 1) {
				assert.Equal(t, "orders", got[0].Topic)
				assert.Equal(t, []int32{0}, got[0].Partitions)
			}
		})
	}
}

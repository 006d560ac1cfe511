package hooks

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/wire"
)

func TestAnswersThatAreDrainedInAnotherOrderThanTheyCame(t *testing.T) {
	p, began := newPuppet(t), time.Now()
	p.describe(wire.Topic{Name: []byte("orders"), Partitions: []wire.Partition{{Index: 0}, {Index: 1}}})
	// Partition i is on broker i.
	summary := func(partition wire.Partition) wire.Summary {
		return wire.Summary{FullFetch: true, Topics: []wire.Topic{{Name: []byte("orders"), Partitions: []wire.Partition{partition}}}}
	}
	fetch := func(index int32, offset int64) *wire.Request {
		r := &wire.Request{Key: kmsg.Fetch, Broker: index, At: began, Summary: summary(wire.Partition{Index: index, FetchOffset: offset})}
		observer{p.client}.Sent(r)
		return r
	}
	for index := range int32(2) {
		batches := wire.Batches{Count: 1, Records: 100, Next: 100, Stamps: wire.Stamps{Last: wire.Mark{Offset: 99}}}
		observer{p.client}.Answered(fetch(index, 0), &wire.Answer{At: began, Summary: summary(wire.Partition{Index: index, HighWatermark: 100, Batches: batches})})
	}
	positions := func(buffered int64) (all []int64) {
		p.update(func(time.Time) {
			h, now := &holdings{buffered: buffered}, began.Add(time.Minute)
			drained := p.drained(h, now)
			for topic, index := range p.consumed() {
				all = append(all, p.reading(topic, index, h, drained[topic.partitions[index].in], now).Position)
			}
		})
		return all
	}

	assert.Equal(t, []int64{90, 0}, positions(110), "a guess, by the order of arrival")
	fetch(1, 100)
	assert.Equal(t, []int64{5, 100}, positions(95))
}

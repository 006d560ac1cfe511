package side_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/otel"

	"example.com/kmon/internal/side"
)

func TestByLeaderSetsLeaderlessPartitionsApart(t *testing.T) {
	layout := side.Layout{
		"orders": {Leaders: map[int32]int32{0: 1, 1: 2, 2: 1, 3: -1}},
		"secret": {Cause: "TOPIC_AUTHORIZATION_FAILED"},
	}
	secret := side.Partition{Topic: "secret"}
	missing := side.Partition{Topic: "missing"}

	led, leaderless := layout.ByLeader([]side.Partition{orders(2), secret, orders(3), orders(1), orders(4), missing, orders(0)})

	assert.Equal(t, side.ByLeader{1: {orders(2), orders(0)}, 2: {orders(1)}}, led)
	assert.Equal(t, []side.Leaderless{
		{Partition: secret, Cause: "TOPIC_AUTHORIZATION_FAILED"},
		{Partition: orders(3), Cause: "LEADER_NOT_AVAILABLE"},
		{Partition: orders(4), Cause: "UNKNOWN_TOPIC_OR_PARTITION"},
		{Partition: missing, Cause: "UNKNOWN_TOPIC_OR_PARTITION"},
	}, leaderless)
}

func TestAskCallsAllLeadersAtOnceAndSurvivesAPanic(t *testing.T) {
	var reported error
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { reported = err }))
	synctest.Test(t, func(t *testing.T) {
		const panicking = 3
		led := side.ByLeader{1: {orders(0), orders(1)}, 2: {orders(2)}, panicking: {orders(3)}}
		var mu sync.Mutex
		answered := side.ByLeader{}
		start := time.Now()

		led.Ask("listing offsets", func(leader int32, partitions []side.Partition) {
			if leader == panicking {
				panic("bad answer")
			}
			time.Sleep(time.Duration(leader) * time.Second)
			mu.Lock()
			defer mu.Unlock()
			answered[leader] = partitions
		})

		assert.Equal(t, 2*time.Second, time.Since(start), "the time of the slowest leader, not the sum")
		assert.Equal(t, side.ByLeader{1: {orders(0), orders(1)}, 2: {orders(2)}}, answered)
	})
	assert.EqualError(t, reported, "kmon: panic while listing offsets: bad answer")
}

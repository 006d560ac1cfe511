package kmontest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon"
	"example.com/kmon/kmon/kmontest"
)

func TestKitMonitorsItsClientsInRealTime(t *testing.T) {
	kit := kmontest.New(t, kmontest.WithTopic(topic, 6))
	cl := kit.NewClient(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic))
	require.NoError(t, produce(t, cl, 0))

	kit.WaitMetric("kmon.produce.request.duration", 1)
	assert.Equal(t, 6, kit.WaitSettled(group, 1).NumAssigned())
	kit.SilenceBroker(kmontest.AllBrokers) // left for the cleanup to deal with
}

func TestBadArgumentsFailTheTest(t *testing.T) {
	r := &recorder{TB: t}
	assert.Contains(t, r.failure(func() { kmontest.New(r, kmontest.WithBrokers(0)) }), "at least one broker")
	assert.Contains(t, r.failure(func() { kmontest.New(r, kmontest.WithMonitorOptions(kmon.WithGrace(-1))) }), "WithGrace")

	kit := kmontest.New(r)
	assert.Equal(t, "kmontest: SilenceBroker: no broker 7; the brokers are [0 1 2]", r.failure(func() { kit.SilenceBroker(7) }))
	assert.Contains(t, r.failure(func() { kit.NewClient(kgo.MaxBufferedRecords(-1)) }), "kmontest: NewClient: ")
}

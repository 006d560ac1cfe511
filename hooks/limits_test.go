package hooks

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/kmon/hooks/internal/network"
	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/collected"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/internal/text"
	"example.com/kmon/internal/wire"
)

// A scriptedClient is a client that never connects. Its test plays franz-go and the wire,
// which is the only quick way to a cluster of this size.
type scriptedClient struct {
	*client
	hooks  *binding
	reader *sdkmetric.ManualReader
}

func newScriptedClient(t *testing.T) scriptedClient {
	reader := sdkmetric.NewManualReader()
	tracker, err := New(WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))))
	require.NoError(t, err)
	t.Cleanup(tracker.Close)
	cl, err := tracker.NewClient()
	require.NoError(t, err)
	t.Cleanup(cl.Close)
	p := scriptedClient{tracker.open()[0], &binding{tracker: tracker}, reader}
	p.hooks.client.Store(p.client)
	return p
}

func (p scriptedClient) describe(topics ...wire.Topic) {
	request := &wire.Request{Key: kmsg.Metadata}
	observer{p.client}.Sent(request)
	observer{p.client}.Answered(request, &wire.Answer{At: time.Now(), Summary: wire.Summary{Topics: topics}})
}

// send has one record acknowledged.
func (p scriptedClient) send(topic string, partition int32) {
	summary := wire.Summary{Topics: []wire.Topic{{
		Name: []byte(topic), Partitions: []wire.Partition{{Index: partition, Batches: wire.Batches{Count: 1, Records: 1}}},
	}}}
	request := &wire.Request{Key: kmsg.Produce, At: time.Now(), Summary: summary}
	observer{p.client}.Sent(request)
	observer{p.client}.Answered(request, &wire.Answer{At: time.Now(), Summary: summary})
}

func (p scriptedClient) gap(t *testing.T) string {
	gaps := p.facts().Gaps
	require.Len(t, gaps, 1)
	return gaps[0].Cause
}

func TestThirtyThousandBrokerIDs(t *testing.T) {
	p := newScriptedClient(t)
	meet := func(from, to int32) {
		for id := from; id < to; id++ {
			broker := kgo.BrokerMetadata{NodeID: id}
			p.hooks.OnBrokerConnect(broker, time.Millisecond, nil, errors.New("refused"))
			p.hooks.OnBrokerConnect(broker, time.Millisecond, nil, nil)
			p.hooks.OnBrokerE2E(broker, kmsg.Produce.Int16(), kgo.BrokerE2E{BytesRead: 1, ReadWait: time.Millisecond})
		}
	}
	meet(0, network.MaxBrokers)
	atTheCap := workload.Heap()
	meet(network.MaxBrokers, 30_000)

	assert.Less(t, workload.Heap()-atTheCap, int64(256<<10))
	assert.LessOrEqual(t, len(p.facts().Brokers.RoundTrips), network.MaxBrokers)
	all := collected.From(t, p.reader)
	for _, name := range []string{metrics.ProduceDuration.Name, metrics.ConnectDuration.Name, metrics.ConnectErrors.Name} {
		assert.Len(t, all[name], maxBrokerSeries+1, name)
		assert.Equal(t, 30_000.0, all[name].Sum(), name)
		assert.InEpsilon(t, 30_000-maxBrokerSeries, foldedIn(all, name), 0.1, name)
	}
}

func foldedIn(all collected.Collection, metric string) float64 {
	return all[metrics.SeriesFolded.Name].With(metrics.KeyMetric.String(metric)).Sum()
}

func TestEachBrokerPastTheLimitIsReportedAsFolded(t *testing.T) {
	p := newScriptedClient(t)
	for id := range int32(maxBrokerSeries + 3) {
		broker := kgo.BrokerMetadata{NodeID: id}
		for range 2 {
			p.hooks.OnBrokerConnect(broker, time.Millisecond, nil, errors.New("refused"))
			p.hooks.OnBrokerConnect(broker, time.Millisecond, nil, nil)
			p.hooks.OnBrokerE2E(broker, kmsg.Produce.Int16(), kgo.BrokerE2E{BytesRead: 1, ReadWait: time.Millisecond})
			p.hooks.OnBrokerThrottle(broker, time.Second, true)
		}
		all := collected.From(t, p.reader)
		want := max(id+1-maxBrokerSeries, 0)
		for _, def := range []*metrics.Def{
			metrics.ProduceDuration.Def, metrics.ProduceWait.Def, metrics.ConnectDuration.Def,
			metrics.ConnectErrors.Def, metrics.ThrottleDuration.Def,
		} {
			require.EqualValues(t, 2*want, all[def.Name].With(metrics.KeyBroker.String(text.Other)).Sum(), def.Name)
			assert.EqualValues(t, want, foldedIn(all, def.Name), def.Name)
		}
	}
}

func TestEachTopicPastTheLimitOfHistogramsIsReportedAsFolded(t *testing.T) {
	p := newScriptedClient(t)
	p.update(func(time.Time) {
		for i := range maxTopicSeries + 5 {
			p.recorder.FetchedTopic(fmt.Sprint("topic-", i)).OldestArrived(time.Second)
		}
	})
	all := collected.From(t, p.reader)
	require.Equal(t, 5.0, all[metrics.RecordAge.Name].With(metrics.KeyTopic.String(text.Other)).Sum())
	assert.Equal(t, 5.0, foldedIn(all, metrics.RecordAge.Name))
	assert.Len(t, all[metrics.SeriesFolded.Name], 1)
}

func TestTopicsPastTheLimitAreCountedTogether(t *testing.T) {
	p := newScriptedClient(t)
	topics := make([]wire.Topic, topology.MaxTopics+10)
	for i := range topics {
		topics[i] = wire.Topic{Name: fmt.Append(nil, "topic-", i), Partitions: []wire.Partition{{}}}
	}
	p.describe(topics[:topology.MaxTopics]...)
	require.Empty(t, p.facts().Gaps)

	p.describe(topics...)
	assert.Equal(t, causes.TooManyTopics, p.gap(t))
	assert.Len(t, slices.Collect(p.topology.All()), topology.MaxTopics+1)
	for _, topic := range topics[topology.MaxTopics-1:] {
		p.send(string(topic.Name), 0)
	}
	sent := collected.From(t, p.reader)[metrics.SentMessages.Name]
	assert.Len(t, sent, 2)
	assert.Equal(t, 10.0, sent.With(metrics.KeyTopic.String(text.Other)).Sum())
	assert.Equal(t, 11.0, sent.Sum())
	assert.Positive(t, foldedIn(collected.From(t, p.reader), metrics.SentMessages.Name))

	for hour := range 3 {
		p.update(func(now time.Time) { p.sweepTopics(now.Add(time.Duration(hour) * time.Hour)) })
	}
	assert.Empty(t, p.facts().Gaps, "once the topics are out of use")
}

func TestPartitionsPastTheLimitAreStillCounted(t *testing.T) {
	p := newScriptedClient(t)
	partitions := make([]wire.Partition, topology.MaxPartitions/2)
	p.describe(wire.Topic{Name: []byte("a"), Partitions: partitions}, wire.Topic{Name: []byte("b"), Partitions: partitions})
	require.Empty(t, p.facts().Gaps)

	p.describe(wire.Topic{Name: []byte("c"), Partitions: partitions[:1]})
	assert.Equal(t, causes.TooManyPartitions, p.gap(t))
	p.send("c", 0)
	assert.Equal(t, 1.0, collected.From(t, p.reader)[metrics.SentMessages.Name].With(metrics.KeyTopic.String("c")).Sum())
}

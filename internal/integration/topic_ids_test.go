package integration

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/kmon/internal/side"
	"example.com/kmon/kmon/canary"
)

func TestOwnRequestsNeedNoTopicIDs(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	topic := c.newTopic(3)
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Metadata.Int16(), 9)
	client := c.newClient(kgo.MaxVersions(versions))
	layout, err := side.Locate(t.Context(), client, []string{topic})
	require.NoError(t, err)
	require.Zero(t, layout[topic].ID)

	probe, err := canary.New(c.clientOpts(kgo.MaxVersions(versions)), topic, canary.WithInterval(200*time.Millisecond))
	require.NoError(t, err)
	t.Cleanup(probe.Close)
	eventually(t, "the canary reads its records back from every broker", func(t *assert.CollectT) {
		for node := range int32(len(c.seeds)) {
			assert.Empty(t, canaryFigures(t, probe, node+1).Failure)
		}
	})

	first := side.Partition{Topic: topic}
	leader := client.Broker(int(c.leaderOf(topic, 0)))
	peeked := side.Peek(t.Context(), leader, layout, map[side.Partition]int64{first: 0}, side.StableEnd)[first]
	assert.Empty(t, peeked.Cause)
	assert.Positive(t, peeked.Records)
}

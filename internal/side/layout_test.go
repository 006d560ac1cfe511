//go:build synctests

package side_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/side"
	"example.com/kmon/kmon/kmontest"
)

func TestLocateFindsLeadersAndCreatesNoTopic(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		broker := f.discovered(kgo.AllowAutoTopicCreation()).Broker(0)
		layout, err := side.Locate(t.Context(), broker, []string{"orders", "missing"})
		require.NoError(t, err)
		assert.Equal(t, side.Layout{
			"orders":  {ID: f.Kfake().TopicInfo("orders").TopicID, Leaders: map[int32]int32{0: 0, 1: 1, 2: 2}},
			"missing": {Leaders: map[int32]int32{}, Cause: "UNKNOWN_TOPIC_OR_PARTITION"},
		}, layout)
		assert.Nil(t, f.Kfake().TopicInfo("missing"))

		layout, err = side.Locate(t.Context(), broker, nil)
		require.NoError(t, err)
		assert.Empty(t, layout, "no topics does not mean all")
	}, kmontest.WithKfakeOptions(kfake.AllowAutoTopicCreation()))
}

func TestLocateWithBadAnswers(t *testing.T) {
	_, err := side.Locate(t.Context(), failing(io.EOF), []string{"orders"})
	require.ErrorIs(t, err, io.EOF)

	nameless := answering(&kmsg.MetadataResponse{Topics: []kmsg.MetadataResponseTopic{{}}})
	layout, err := side.Locate(t.Context(), nameless, []string{"orders"})
	require.NoError(t, err)
	assert.Empty(t, layout)
}

package hooks

import (
	"context"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// This test fails if franz-go changes how it keeps its pauses.
func TestEachPauseAndResumeIsNoticedOnce(t *testing.T) {
	neverDial := func(context.Context, string, string) (net.Conn, error) { return nil, net.ErrClosed }
	cl, err := kgo.NewClient(kgo.Dialer(neverDial))
	require.NoError(t, err)
	defer cl.Close()
	watch := newPauseWatch(cl)
	require.True(t, watch.changed())
	partitions := map[string][]int32{"orders": {1}}
	for _, change := range []func(){
		func() { cl.PauseFetchTopics("orders") },
		func() { cl.PauseFetchPartitions(partitions) },
		func() { cl.ResumeFetchTopics("orders") },
		func() { cl.ResumeFetchPartitions(partitions) },
	} {
		change()
		assert.True(t, watch.changed())
		assert.False(t, watch.changed())
	}
	assert.True(t, new(pauseWatch).changed(), "without the field, each poll asks franz-go")
}

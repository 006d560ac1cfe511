package hooks

import (
	"context"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/hooks/internal/fetcher"
)

// These tests fail if franz-go changes the fields that the view reads.

func unconnectedClient(t *testing.T, opts ...kgo.Opt) *kgo.Client {
	neverDial := func(context.Context, string, string) (net.Conn, error) { return nil, net.ErrClosed }
	cl, err := kgo.NewClient(append(opts, kgo.Dialer(neverDial))...)
	require.NoError(t, err)
	t.Cleanup(cl.Close)
	return cl
}

func TestEachDiscardEndsARun(t *testing.T) {
	cl := unconnectedClient(t, kgo.ConsumeTopics("orders"))
	view := newBufferView(cl)
	first := view.Run()
	require.NotEqual(t, fetcher.NoRun, first)
	assert.Equal(t, first, view.Run())

	cl.PurgeTopicsFromConsuming("orders")
	second := view.Run()
	assert.NotContains(t, []int{fetcher.NoRun, first}, second)
	assert.Equal(t, second, view.Run())

	cl.Close()
	assert.Equal(t, fetcher.NoRun, view.Run())
	assert.Equal(t, fetcher.NoRun, new(bufferView).Run(), "without the fields, a discard can come at any time")
}

func TestAShareMemberThatLeavesHasNoRun(t *testing.T) {
	cl := unconnectedClient(t, kgo.ShareGroup("billing"), kgo.ConsumeTopics("orders"))
	view := newBufferView(cl)
	require.NotEqual(t, fetcher.NoRun, view.Run())
	cl.LeaveGroup()
	assert.Equal(t, fetcher.NoRun, view.Run())
}

func TestEachPauseAndResumeIsNoticedOnce(t *testing.T) {
	cl := unconnectedClient(t)
	view := newBufferView(cl)
	view.PausesChanged()
	partitions := map[string][]int32{"orders": {1}}
	for _, change := range []func(){
		func() { cl.PauseFetchTopics("orders") },
		func() { cl.PauseFetchPartitions(partitions) },
		func() { cl.ResumeFetchTopics("orders") },
		func() { cl.ResumeFetchPartitions(partitions) },
	} {
		change()
		assert.True(t, view.PausesChanged())
		assert.False(t, view.PausesChanged())
	}
	assert.True(t, new(bufferView).PausesChanged(), "without the field, each poll asks franz-go")
}

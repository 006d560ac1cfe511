package main

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon/kmontest"
)

func TestServiceCommitsAndExports(t *testing.T) {
	kit := kmontest.New(t, kmontest.WithTopic("orders", 1))
	client := kit.NewClient()
	require.NoError(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).FirstErr())
	cfg, err := parseFlags([]string{"-brokers", strings.Join(kit.SeedBrokers(), ",")})
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)

	ctx, signal := context.WithCancel(t.Context())
	var exported strings.Builder
	ended := make(chan error, 1)
	go func() { ended <- run(ctx, cfg, listener, &exported) }()
	assert.EventuallyWithT(t, func(t *assert.CollectT) {
		require.Equal(t, map[int32]int64{0: 1}, committedOffsets(t, client, cfg))
	}, time.Minute, 50*time.Millisecond)
	signal()
	require.NoError(t, <-ended)
	assert.Contains(t, exported.String(), `"messaging.process.duration"`)
}

func TestWorkersMustBeInRange(t *testing.T) {
	for _, workers := range []string{"0", "-1", "10001"} {
		_, err := parseFlags([]string{"-brokers", "127.0.0.1:1", "-workers", workers})
		require.EqualError(t, err, "-workers must be from 1 to 10000")
	}
}

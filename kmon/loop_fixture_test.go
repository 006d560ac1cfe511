//go:build synctests

package kmon_test

import (
	"cmp"
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/test/loops"
	"example.com/kmon/kmon"
)

// commonStyles are the ways to write a consumer that commits within seconds.
var commonStyles = []loops.Style{
	{Shape: loops.Inline, Commits: loops.Autocommit},
	{Shape: loops.Inline, Commits: loops.Marks},
	{Shape: loops.Inline, Commits: loops.Manual},
	{Shape: loops.Seeking, Commits: loops.Manual},
	{Shape: loops.Transactional, Commits: loops.InTransaction},
	{Shape: loops.BoundedQueues, Commits: loops.Marks},
	{Shape: loops.UnboundedQueues, Commits: loops.Manual},
	{Shape: loops.Pausing, Commits: loops.Marks},
	{Shape: loops.Pool, Commits: loops.Marks},
}

// withEachStyle runs a script for each of commonStyles.
func withEachStyle(t *testing.T, script func(*testing.T, *fixture, loops.Style), opts ...kmon.Option) {
	for _, style := range commonStyles {
		t.Run(fmt.Sprintf("%s, %s", style.Shape, style.Commits), func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) { script(t, s, style) }, opts...)
		})
	}
}

// startLoop starts a consumer of orders, which is a member of billing unless it is direct.
func (s *fixture) startLoop(name string, cfg loops.Config) *loops.Consumer {
	const output = "results"
	cfg.QueueLength = cmp.Or(cfg.QueueLength, 2)
	cfg.RetryAfter = cmp.Or(cfg.RetryAfter, time.Second)
	if cfg.Handle == nil {
		cfg.Handle = func(context.Context, *kgo.Record) error { return nil }
	}
	if cfg.Shape == loops.Transactional {
		cfg.TransactionalID = name
		cfg.Output = output
		if s.Kfake().TopicInfo(output) == nil {
			require.NoError(s.t, s.Kfake().CreateTopic(output, 6, nil))
		}
	}
	return loops.Start(s.t, cfg, func(opts ...kgo.Opt) []kgo.Opt {
		opts = append(opts, kgo.ClientID(name), kgo.ConsumeTopics(orders))
		if !cfg.Direct {
			opts = append(opts, kgo.ConsumerGroup(billing), s.protocol)
		}
		wrapped, err := s.Monitor.Wrap(append(s.ClientOptions(), opts...)...)
		require.NoError(s.t, err)
		return wrapped
	})
}

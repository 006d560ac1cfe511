package cluster_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon/cluster"
)

func TestBadOptionsAreNamed(t *testing.T) {
	// The seed is no address at all, so nothing is dialed even if an option passes.
	client := []kgo.Opt{kgo.SeedBrokers("127.0.0.1:port")}
	for want, opt := range map[string]cluster.Option{
		"an option is nil":                        nil,
		"WithMeterProvider":                       cluster.WithMeterProvider(nil),
		"WithInterval: 1ms":                       cluster.WithInterval(time.Millisecond),
		"WithInterval: 25h":                       cluster.WithInterval(25 * time.Hour),
		"WithTopicPattern: the pattern is nil":    cluster.WithTopicPattern(nil),
		"WithoutTopicPattern: the pattern is nil": cluster.WithoutTopicPattern(nil),
		"WithGrace: -1s":                          cluster.WithGrace(-time.Second),
		"WithStuck: -1s":                          cluster.WithStuck(-time.Second),
		"unable to parse port":                    cluster.WithGrace(0),
	} {
		_, err := cluster.New(client, opt)
		require.ErrorContains(t, err, want)
	}
}

package lag_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/lag"
)

func TestNewWatcherRefusesBadOptions(t *testing.T) {
	for message, opt := range map[string]lag.WatcherOption{
		"an option is nil":                          nil,
		"WithMaxTimeLag: a name is empty":           lag.WithMaxTimeLag(time.Minute, ""),
		"WithMaxTimeLag: 0s is not positive":        lag.WithMaxTimeLag(0),
		"WithMaxTimeLagPattern: the pattern is nil": lag.WithMaxTimeLagPattern(time.Minute, nil),
		"WithGroups: no group is named":             lag.WithGroups(),
		"WithGroups: a name is empty":               lag.WithGroups("billing", ""),
		"WithGroupPattern: the pattern is nil":      lag.WithGroupPattern(nil),
		"WithoutGroupPattern: the pattern is nil":   lag.WithoutGroupPattern(nil),
		"WithTopicPattern: the pattern is nil":      lag.WithTopicPattern(nil),
		"WithoutTopicPattern: the pattern is nil":   lag.WithoutTopicPattern(nil),
		"WithInterval: 1ms is less than 100ms":      lag.WithInterval(time.Millisecond),
	} {
		_, err := lag.NewWatcher(nil, opt)
		require.EqualError(t, err, "kmon: "+message)
	}
	_, err := lag.NewWatcher([]kgo.Opt{nil})
	require.EqualError(t, err, "kmon: an option is nil")
	_, err = lag.NewWatcher([]kgo.Opt{kgo.SeedBrokers()})
	require.ErrorContains(t, err, "seed")
}

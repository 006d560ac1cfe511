package canary_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon/canary"
)

func TestBadArgumentsAreNamed(t *testing.T) {
	for want, opt := range map[string]canary.Option{
		"an option is nil":           nil,
		"WithMeterProvider":          canary.WithMeterProvider(nil),
		"WithInterval: 1ms is not":   canary.WithInterval(time.Millisecond),
		"WithInterval: 2h0m0s is no": canary.WithInterval(2 * time.Hour),
		"WithGrace: 0s":              canary.WithGrace(0),
	} {
		_, err := canary.New(nil, "canary", opt)
		require.ErrorContains(t, err, want)
	}
	for _, name := range []string{"", "..", "two words", "\xff"} {
		_, err := canary.New(nil, name)
		require.ErrorContains(t, err, "not a legal name")
	}
	for want, opt := range map[string]kgo.Opt{"an option is nil": nil, "seed broker": kgo.SeedBrokers()} {
		_, err := canary.New([]kgo.Opt{opt}, "canary")
		require.ErrorContains(t, err, want)
	}
}

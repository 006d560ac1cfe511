package kmon_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"example.com/kmon/assign/level"
	"example.com/kmon/hooks"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/kmontest"
	"example.com/kmon/lag"
)

// closedAtOnce takes what a constructor returns, and keeps only the error.
func closedAtOnce[T interface{ Close() }](made T, err error) error {
	if err == nil {
		made.Close()
	}
	return err
}

func fakeClusterOptions(t *testing.T) []kgo.Opt {
	fake, err := kmontest.NewCluster(kmontest.WithBrokers(1))
	require.NoError(t, err)
	t.Cleanup(fake.Close)
	return fake.ClientOptions()
}

func TestADurationWithoutAUnitIsRefused(t *testing.T) {
	connect := fakeClusterOptions(t)
	tracker, err := hooks.New()
	require.NoError(t, err)
	defer tracker.Close()

	for _, c := range []struct {
		option   string
		shortest time.Duration
		try      func(time.Duration) error
	}{
		{"WithGrace", time.Millisecond, func(d time.Duration) error { return closedAtOnce(kmon.New(kmon.WithGrace(d))) }},
		{"WithStuck", time.Millisecond, func(d time.Duration) error { return closedAtOnce(kmon.New(kmon.WithStuck(d))) }},
		{"WithMaxTimeLag", time.Millisecond, func(d time.Duration) error { return closedAtOnce(kmon.New(kmon.WithMaxTimeLag(d))) }},
		{"WithMaxPollInterval", time.Millisecond, func(d time.Duration) error { return closedAtOnce(kmon.New(kmon.WithMaxPollInterval(d))) }},
		{"WithGrace", time.Millisecond, func(d time.Duration) error { return closedAtOnce(hooks.New(hooks.WithGrace(d))) }},
		{"WithGrace", time.Millisecond, func(d time.Duration) error { return closedAtOnce(lag.NewFollower(tracker, lag.WithGrace(d))) }},
		{"WithStuck", time.Millisecond, func(d time.Duration) error { return closedAtOnce(lag.NewFollower(tracker, lag.WithStuck(d))) }},
		{"WithInterval", 100 * time.Millisecond, func(d time.Duration) error { return closedAtOnce(lag.NewWatcher(connect, lag.WithInterval(d))) }},
		{"WithGrace", time.Millisecond, func(d time.Duration) error { return closedAtOnce(cluster.New(connect, cluster.WithGrace(d))) }},
		{"WithStuck", time.Millisecond, func(d time.Duration) error { return closedAtOnce(cluster.New(connect, cluster.WithStuck(d))) }},
		{"WithInterval", 100 * time.Millisecond, func(d time.Duration) error { return closedAtOnce(cluster.New(connect, cluster.WithInterval(d))) }},
		{"WithGrace", time.Millisecond, func(d time.Duration) error { return closedAtOnce(canary.New(connect, "c", canary.WithGrace(d))) }},
		{"WithInterval", 100 * time.Millisecond, func(d time.Duration) error { return closedAtOnce(canary.New(connect, "c", canary.WithInterval(d))) }},
	} {
		require.ErrorContains(t, c.try(300000), c.option+": 300µs is less than 1ms; a number without a unit counts nanoseconds, so write 300000 * time.Millisecond")
		require.Error(t, c.try(time.Millisecond-1), c.option)
		require.NoError(t, c.try(c.shortest), c.option)
	}
}

func TestANilArgumentIsAnError(t *testing.T) {
	connect := fakeClusterOptions(t)
	var (
		noMeters  *sdkmetric.MeterProvider
		noTracers *sdktrace.TracerProvider
		noTracker *hooks.Tracker
		noContext context.Context
	)
	tracker, err := hooks.New()
	require.NoError(t, err)
	defer tracker.Close()
	watcher, err := lag.NewWatcher(connect)
	require.NoError(t, err)
	defer watcher.Close()
	view, err := cluster.New(connect)
	require.NoError(t, err)
	defer view.Close()
	probe, err := canary.New(connect, "c")
	require.NoError(t, err)
	defer probe.Close()
	balancer, err := level.New()
	require.NoError(t, err)
	member, err := kgo.NewClient(append(connect, kgo.ConsumerGroup("g"), kgo.Balancers(balancer), kgo.BlockRebalanceOnPoll())...)
	require.NoError(t, err)
	defer member.CloseAllowingRebalance()
	_, levelErr := level.New(level.WithMeterProvider(noMeters))

	for name, err := range map[string]error{
		"a Monitor's meters":     closedAtOnce(kmon.New(kmon.WithMeterProvider(noMeters))),
		"a Monitor's tracers":    closedAtOnce(kmon.New(kmon.WithTracerProvider(noTracers))),
		"a Tracker's meters":     closedAtOnce(hooks.New(hooks.WithMeterProvider(noMeters))),
		"a Follower's meters":    closedAtOnce(lag.NewFollower(tracker, lag.WithMeterProvider(noMeters))),
		"a Follower's tracker":   closedAtOnce(lag.NewFollower(noTracker)),
		"a Watcher's meters":     closedAtOnce(lag.NewWatcher(connect, lag.WithMeterProvider(noMeters))),
		"a View's meters":        closedAtOnce(cluster.New(connect, cluster.WithMeterProvider(noMeters))),
		"a Canary's meters":      closedAtOnce(canary.New(connect, "c", canary.WithMeterProvider(noMeters))),
		"a Balancer's meters":    levelErr,
		"a Watcher's context":    watcher.Sample(noContext),
		"a View's context":       view.Sample(noContext),
		"a Canary's context":     probe.Wait(noContext, 1),
		"a Balancer's context":   balancer.Run(noContext, member),
		"a Cluster's option":     closedAtOnce(kmontest.NewCluster(nil)),
		"a kfake option":         closedAtOnce(kmontest.NewCluster(kmontest.WithKfakeOptions(nil))),
		"a Kit's Monitor option": closedAtOnce(kmontest.NewCluster(kmontest.WithMonitorOptions(nil))),
	} {
		require.ErrorContains(t, err, "is nil", name)
	}
	require.ErrorContains(t, closedAtOnce(lag.NewFollower(new(hooks.Tracker))), "not made by hooks.New")

	// These two have neither an error to return nor a test to fail.
	assert.PanicsWithValue(t, "kmontest: New: the test is nil; outside a test, use NewCluster", func() { kmontest.New(nil) })
	assert.PanicsWithValue(t, "kmontest: Virtual: t is nil", func() { kmontest.Virtual(nil, func(*testing.T) {}) })
}

package main

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon"
	"example.com/kmon/kmon/kmontest"
)

func TestJoinsWithFairThenLeavesAndExports(t *testing.T) {
	kit := kmontest.New(t, kmontest.WithTopic("orders", 3))
	reportURL, stop := start(t, "-brokers", strings.Join(kit.SeedBrokers(), ", "))

	require.EventuallyWithT(t, func(t *assert.CollectT) {
		member := onlyClient(t, reportURL).Member
		require.NotNil(t, member)
		assert.Equal(t, "kmon-fair", member.Balancer)
		assert.Equal(t, []string{"kmon-fair", "cooperative-sticky"}, member.Offered)
		assert.Equal(t, map[string][]int32{"orders": {0, 1, 2}}, member.Owned)
	}, time.Minute, 10*time.Millisecond)
	assertProbesPass(t, reportURL)
	assert.Contains(t, stop(), `"kmon.rebalance.duration"`)

	groups, err := kadm.NewClient(kit.NewClient()).DescribeGroups(t.Context(), "billing")
	require.NoError(t, err)
	assert.Equal(t, "Empty", groups["billing"].State)
}

func TestShutdownCommitsThePolledRecords(t *testing.T) {
	kit, cfg := withOrders(t, 3*maxPollRecords)
	ctx, signal := context.WithCancel(t.Context())
	defer signal()

	var handled int64
	require.NoError(t, consume(ctx, cfg, kit.Monitor, func(*kgo.Record) error {
		signal()
		handled++
		return nil
	}))
	assert.Positive(t, handled)
	assert.LessOrEqual(t, handled, int64(maxPollRecords))
	assert.Equal(t, handled, committed(t, kit, cfg))
}

func TestFailedRecordIsNotCommitted(t *testing.T) {
	const bad = 7
	kit, cfg := withOrders(t, 20)
	errBad := errors.New("bad order")

	err := consume(t.Context(), cfg, kit.Monitor, func(order *kgo.Record) error {
		if order.Offset == bad {
			return errBad
		}
		return nil
	})
	require.ErrorIs(t, err, errBad)
	assert.Equal(t, int64(bad), committed(t, kit, cfg))
}

func withOrders(t *testing.T, count int) (*kmontest.Kit, config) {
	kit := kmontest.New(t, kmontest.WithTopic("orders", 1))
	var orders []*kgo.Record
	for range count {
		orders = append(orders, &kgo.Record{Topic: "orders"})
	}
	require.NoError(t, kit.NewClient().ProduceSync(t.Context(), orders...).FirstErr())
	return kit, config{brokers: kit.SeedBrokers(), topic: "orders", group: "billing"}
}

func committed(t *testing.T, kit *kmontest.Kit, cfg config) int64 {
	offsets, err := kadm.NewClient(kit.NewClient()).FetchOffsets(t.Context(), cfg.group)
	require.NoError(t, err)
	offset, ok := offsets.Lookup(cfg.topic, 0)
	require.True(t, ok, "nothing is committed")
	return offset.At
}

// start runs the service, and returns its report's URL and a function that stops
// it and gives what it exported.
func start(t *testing.T, args ...string) (reportURL string, stop func() string) {
	cfg, err := parseFlags(args)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	var exported strings.Builder
	ended := make(chan error, 1)
	go func() { ended <- run(ctx, cfg, listener, &exported) }()
	return "http://" + listener.Addr().String() + "/kafka/report.json", func() string {
		cancel()
		require.NoError(t, <-ended)
		return exported.String()
	}
}

func assertProbesPass(t *testing.T, reportURL string) {
	for _, probe := range []string{"/livez", "/readyz"} {
		response, err := http.Get(strings.TrimSuffix(reportURL, "/kafka/report.json") + probe)
		require.NoError(t, err)
		response.Body.Close()
		assert.Equal(t, http.StatusOK, response.StatusCode, probe)
	}
}

func onlyClient(t require.TestingT, reportURL string) kmon.Client {
	response, err := http.Get(reportURL)
	require.NoError(t, err)
	defer response.Body.Close()
	var report kmon.Report
	require.NoError(t, json.NewDecoder(response.Body).Decode(&report))
	require.Len(t, report.Clients, 1)
	return report.Clients[0]
}

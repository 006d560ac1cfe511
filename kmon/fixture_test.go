//go:build synctests

package kmon_test

import (
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

const (
	orders  = "orders"
	billing = "billing"

	grace    = 30 * time.Second
	stuck    = 5 * time.Minute
	maxDelay = 15 * time.Second // how much later than its wait a finding may be reported
	clearIn  = 45 * time.Second
)

// A fixture is three brokers and six partitions, with default settings, in virtual time.
type fixture struct {
	*kmontest.Kit
	t        *testing.T
	protocol kgo.Opt
	classic  bool

	mu     sync.Mutex
	alarms []health.Finding // every warning and critical finding so far
}

func withFixture(t *testing.T, script func(*testing.T, *fixture), opts ...kmon.Option) {
	workload.OneIn(t, 8)
	t.Parallel()
	kmontest.Virtual(t, func(t *testing.T) {
		s := &fixture{t: t, protocol: kgo.WithHooks(), classic: true}
		s.Kit = kmontest.New(t, kmontest.WithTopic(orders, 6), kmontest.WithMonitorOptions(opts...))
		s.Monitor.Subscribe(func(c health.Change) {
			s.mu.Lock()
			defer s.mu.Unlock()
			if c.Kind != health.Cleared && c.Finding.Severity >= health.Warning {
				s.alarms = append(s.alarms, c.Finding)
			}
		})
		script(t, s)
	})
}

// withBothProtocols runs a script for a classic and for a KIP-848 group.
func withBothProtocols(t *testing.T, script func(*testing.T, *fixture), opts ...kmon.Option) {
	t.Run("classic", func(t *testing.T) { withFixture(t, script, opts...) })
	t.Run("KIP-848", func(t *testing.T) {
		withFixture(t, func(t *testing.T, s *fixture) {
			s.protocol = kgo.ServerSideBalancer()
			s.classic = false
			script(t, s)
		}, opts...)
	})
}

func (s *fixture) producer(opts ...kgo.Opt) *kgo.Client {
	return s.NewClient(append(opts, kgo.ClientID("producer"), workload.Manual())...)
}

// traffic produces to every partition twice a second.
func (s *fixture) traffic(opts ...kgo.Opt) *workload.Loop {
	return workload.Produce(s.t, s.producer(opts...), orders, 6, 500*time.Millisecond)
}

// idleMember does not poll.
func (s *fixture) idleMember(name string, opts ...kgo.Opt) *kgo.Client {
	return s.NewClient(append([]kgo.Opt{kgo.ClientID(name), kgo.ConsumerGroup(billing), kgo.ConsumeTopics(orders), s.protocol}, opts...)...)
}

func (s *fixture) member(name string, opts ...kgo.Opt) *kgo.Client {
	cl := s.idleMember(name, opts...)
	workload.Poll(s.t, cl)
	return cl
}

// moveCoordinator gives the group billing another coordinator.
func moveCoordinator(t *testing.T, kit *kmontest.Kit) {
	t.Helper()
	before := kit.Kfake().CoordinatorFor(billing)
	for tries := 0; kit.Kfake().CoordinatorFor(billing) == before; tries++ {
		require.Less(t, tries, 100, "the coordinator stays put")
		kit.Kfake().RehashCoordinators()
	}
}

func (s *fixture) find(client string, code health.Code) (health.Finding, bool) {
	synctest.Wait()
	for _, f := range s.Monitor.Report().Findings {
		if f.Client == client && f.Code == code {
			return f, true
		}
	}
	return health.Finding{}, false
}

// requireFindingWithin requires the finding to appear no sooner than from and no later than to,
// counted from now, in the Report and in the metric.
func (s *fixture) requireFindingWithin(client string, code health.Code, from, to time.Duration) health.Finding {
	s.t.Helper()
	for start := time.Now(); time.Since(start) <= to; time.Sleep(time.Second) {
		if f, ok := s.find(client, code); ok {
			require.GreaterOrEqual(s.t, time.Since(start), from, "too soon: %v", f)
			assert.NotEmpty(s.t, f.Cause)
			assert.NotEmpty(s.t, f.Message)
			assert.NotEmpty(s.t, f.Advice)
			assert.Positive(s.t, s.active(client, code))
			return f
		}
	}
	require.FailNow(s.t, "no finding", "%s has no %s after %v: %v", client, code, to, s.Monitor.Report().Findings)
	return health.Finding{}
}

func (s *fixture) requireFindingAfterGrace(client string, code health.Code) health.Finding {
	s.t.Helper()
	return s.requireFindingWithin(client, code, grace-time.Second, grace+maxDelay)
}

// requireFindingLasts requires the finding to stay for d.
func (s *fixture) requireFindingLasts(client string, code health.Code, d time.Duration) (f health.Finding) {
	s.t.Helper()
	for start := time.Now(); time.Since(start) < d; {
		time.Sleep(time.Second)
		var ok bool
		f, ok = s.find(client, code)
		require.True(s.t, ok, "%s cleared after %v", code, time.Since(start))
	}
	return f
}

// requireClearsWithin requires all warnings and critical findings to end within d, for good.
func (s *fixture) requireClearsWithin(d time.Duration) {
	s.t.Helper()
	time.Sleep(d)
	s.RequireQuiet(time.Minute)
	s.requireProbes(http.StatusOK)
}

// requireOnly requires that, symptoms aside, no other warning or critical finding has shown.
func (s *fixture) requireOnly(codes ...health.Code) {
	s.t.Helper()
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.alarms {
		require.True(s.t, f.SymptomOf != "" || slices.Contains(codes, f.Code), "unexpected: %v", f)
	}
}

func (s *fixture) active(client string, code health.Code) float64 {
	s.t.Helper()
	if client == "" {
		return s.Metric(metrics.FindingActive.Name, metrics.KeyCode.String(string(code)))
	}
	return s.Metric(metrics.FindingActive.Name, metrics.KeyClient.String(client), metrics.KeyCode.String(string(code)))
}

func (s *fixture) requireProbes(status int) {
	s.t.Helper()
	for _, path := range []string{"/livez", "/readyz"} {
		w := get(s.Monitor.Handler(), path)
		require.Equal(s.t, status, w.Code, "%s: %s", path, w.Body)
	}
}

// requireLiveFor requires the probes to pass at every second of d.
func (s *fixture) requireLiveFor(d time.Duration) {
	s.t.Helper()
	for start := time.Now(); time.Since(start) < d; time.Sleep(time.Second) {
		s.requireProbes(http.StatusOK)
	}
}

// requireProbeFailsAfter requires the probes to pass until the finding's condition has held for
// limit, and then to fail with its code.
func (s *fixture) requireProbeFailsAfter(f health.Finding, limit time.Duration) {
	s.t.Helper()
	s.requireLiveFor(time.Until(f.Since.Add(limit)) - time.Second)
	time.Sleep(3 * time.Second)
	s.requireProbes(http.StatusServiceUnavailable)
	body := get(s.Monitor.LiveHandler(), "/").Body.String()
	assert.Contains(s.t, body, f.Code)
	assert.NotContains(s.t, body, billing)
	report := s.Monitor.Report()
	assert.False(s.t, report.Live || report.Ready)
}

// assertFinding compares a finding's severity, cause and place.
func assertFinding(t *testing.T, want, got health.Finding) {
	t.Helper()
	assert.Equal(t, want, health.Finding{
		Severity: got.Severity, Cause: got.Cause, Group: got.Group, Topic: got.Topic, Partitions: got.Partitions, Broker: got.Broker,
	})
}

// ignore forgets the findings of a client that stands for a dead process.
func (s *fixture) ignore(client string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.alarms = slices.DeleteFunc(s.alarms, func(f health.Finding) bool { return f.Client == client })
}

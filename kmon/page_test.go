//go:build synctests

package kmon_test

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"fmt"
	"image/png"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/assign"
	"example.com/kmon/hooks"
	"example.com/kmon/internal/task"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/page"
	"example.com/kmon/kmon/kmontest"
	"example.com/kmon/lag"
)

var screenshots = flag.String("screenshots", "", "a folder in which to keep the page's screenshots")

func (s *fixture) page() string {
	s.t.Helper()
	w := get(s.Monitor.Handler(), "/")
	require.Equal(s.t, http.StatusOK, w.Code, w.Body.String())
	return w.Body.String()
}

func TestThePageWorksUnderAnyPrefix(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		for address, prefix := range map[string]string{"/": "", "/a/kafka/": "/a/kafka", "/kafka": "/kafka", "/b/": "/b/", "/a%20b:c": "/a b:c"} {
			handler := http.StripPrefix(prefix, s.Monitor.Handler())
			w := get(handler, address)
			require.Equal(t, http.StatusOK, w.Code, address)
			link := regexp.MustCompile(`href="([^"]*)">JSON`).FindStringSubmatch(w.Body.String())[1]
			base, err := url.Parse(address)
			require.NoError(t, err)
			target, err := base.Parse(link)
			require.NoError(t, err)
			assert.Contains(t, get(handler, target.String()).Body.String(), `"live": true`, address)
		}
	})
}

func TestTheHandlerOnlyReads(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		for _, path := range []string{"/", "/report.json", "/livez", "/readyz"} {
			for method, status := range map[string]int{"HEAD": 200, "POST": 405, "PUT": 405, "DELETE": 405} {
				w := httptest.NewRecorder()
				s.Monitor.Handler().ServeHTTP(w, httptest.NewRequest(method, path, nil))
				assert.Equal(t, status, w.Code, "%s %s", method, path)
			}
		}
		assert.Contains(t, s.page(), `http-equiv="refresh"`)
		assert.NotContains(t, get(s.Monitor.Handler(), "/?paused").Body.String(), `http-equiv="refresh"`)
	})
}

func TestThePageEscapesEveryString(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		const hostile = `"><script>alert(1)</script>`
		require.NoError(t, s.Kfake().CreateTopic("t", 1, nil))
		s.member(hostile, kgo.ConsumerGroup(hostile), kgo.InstanceID(hostile), kgo.ConsumeTopics("t", hostile), kgo.GreedyAutoCommit())
		s.Monitor.Attach(health.SourceFunc(func() []health.Finding {
			return []health.Finding{{Code: hostile, Cause: hostile, SymptomOf: hostile, Group: hostile, Topic: hostile, Message: hostile, Advice: hostile}}
		}))
		time.Sleep(10 * time.Second)

		body := s.page()
		assert.NotContains(t, body, "<script")
		assert.GreaterOrEqual(t, strings.Count(body, "&lt;script&gt;"), 12)
		policy := get(s.Monitor.Handler(), "/").Header().Get("Content-Security-Policy")
		assert.True(t, strings.HasPrefix(policy, "default-src 'none'"))
		assert.NotContains(t, policy, "unsafe")
	})
}

func TestThePageStaysSmallWithManyPartitions(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		require.NoError(t, s.Kfake().CreateTopic("wide", 10_000, nil))
		producer := s.producer()
		workload.Send(t, producer, "wide", 7777, 1234)
		workload.Send(t, producer, "wide", 42, 5)
		s.idleMember("a", kgo.ConsumeTopics("wide"))
		time.Sleep(untilAllAreKnown)

		body := s.page()
		assert.Less(t, len(body), 30_000)
		assert.Regexp(t, `(?s)<b>7777</b>.*1,234.*<b>42</b>.*<b>0</b>.*9,980 more`, body, "worst first")
	})
}

func TestThePageSaysHealthyOnlyWithProof(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		assert.Contains(t, s.page(), "<h1>No clients</h1>")

		s.traffic()
		cl := s.member("a")
		s.RequireQuiet(time.Minute)
		assert.Contains(t, s.page(), "<h1>Healthy</h1>")

		cl.PauseFetchPartitions(map[string][]int32{orders: {0}})
		f := s.requireFindingWithin("a", health.PartitionStalled, 0, stuck+time.Minute)
		require.Equal(t, health.Info, f.Severity)
		assert.Contains(t, s.page(), "<h1>No warnings, but 1 partition is stalled</h1>")
		assert.Contains(t, s.page(), `<header class="unknown">`)
	})
}

// renderStages returns a page without warnings, whose partitions have offsets in every stage.
func renderStages(t *testing.T) *httptest.ResponseRecorder {
	now := time.Now()
	offsets := func(n int64) *int64 { return &n }
	partitions := []lag.Partition{
		{Status: lag.Stalled, Cause: "not_committing", Offset: offsets(48213060), Lag: offsets(0), CommittedLag: offsets(5400),
			Stages: &lag.Stages{Application: 5400}},
		{Status: lag.OK, Offset: offsets(7), Lag: offsets(131_500), CommittedLag: offsets(131_620), RecentLag: []int64{1, 5, 3, 9},
			Stages: &lag.Stages{Application: 120, Buffer: 1500, Broker: 130_000, Held: 8000}},
		{Status: lag.OK, Lag: offsets(0), CommittedLag: offsets(0), Stages: &lag.Stages{}},
		{Status: lag.Unknown, Cause: "fetch_failing"},
	}
	for i := range partitions {
		partitions[i].Topic = orders
		partitions[i].Partition = int32(i)
	}
	renderer, err := page.New()
	require.NoError(t, err)
	body, err := renderer.Render(&page.Data{
		Now: now, Paused: true, Live: true, Ready: true,
		Clients: []page.Client{{
			Facts: hooks.Facts{Name: billing, Sender: hooks.Sender{State: hooks.Idle}, Consumer: &hooks.Consumer{}},
			Lag:   &lag.Consumer{Partitions: partitions},
		}},
		Findings: []health.Finding{{
			Code: health.PartitionStalled, Severity: health.Info, Cause: "not_committing", Client: billing, Topic: orders,
			Partitions: []int32{0}, Offset: offsets(48213060), Since: now.Add(-6 * time.Minute),
			Message: "Records have been polled, but not committed.", Advice: "Look at the handler.",
		}},
	})
	require.NoError(t, err)
	w := httptest.NewRecorder()
	w.Header().Set("Content-Security-Policy", page.Policy())
	_, _ = w.Write(body)
	return w
}

// renderPages returns a service's page while it is healthy, in an incident, and
// with everything attached.
func renderPages(t *testing.T) map[string]*httptest.ResponseRecorder {
	pages := map[string]*httptest.ResponseRecorder{"stages": renderStages(t)}
	kmontest.Virtual(t, func(t *testing.T) {
		s := &fixture{t: t, protocol: kgo.Balancers(assign.Fair()), Kit: kmontest.New(t, kmontest.WithTopic(orders, 6))}
		for id, delay := range []time.Duration{2 * time.Millisecond, 3 * time.Millisecond, 9 * time.Millisecond} {
			s.SlowBroker(int32(id), delay)
		}
		workload.Produce(t, s.NewClient(kgo.ClientID("checkout"), workload.Manual()), orders, 6, 200*time.Millisecond)
		slowRevoke := kgo.OnPartitionsRevoked(func(context.Context, *kgo.Client, map[string][]int32) {
			task.Sleep(t.Context(), 300*time.Millisecond)
		})
		cl := s.member(billing, slowRevoke)
		for i := range 2 {
			time.Sleep(40 * time.Second)
			other, err := kgo.NewClient(append(s.ClientOptions(),
				kgo.ClientID(fmt.Sprint("billing-", i+2)), kgo.ConsumerGroup(billing), kgo.ConsumeTopics(orders), s.protocol)...)
			require.NoError(t, err)
			t.Cleanup(other.Close)
			workload.Poll(t, other)
		}
		s.RequireQuiet(2 * time.Minute)
		pages["healthy"] = get(s.Monitor.Handler(), "/?paused")

		owned := s.Monitor.Report().Clients[0].Member.Owned[orders]
		cl.PauseFetchPartitions(map[string][]int32{orders: owned[:1]})
		time.Sleep(4 * time.Minute)
		s.FailPartition(orders, (owned[0]+1)%6, kerr.NotEnoughReplicas, kmsg.Produce)
		s.WaitFinding(health.PartitionStalled)
		pages["incident"] = get(s.Monitor.Handler(), "/?paused")

		s.attachClusterAndCanary()
		s.attachWatcher()
		s.producer(kgo.DisableIdempotentWrite())
		time.Sleep(time.Minute)
		s.RefuseDials((s.Kfake().CoordinatorFor(billing) + 1) % 3)
		s.WaitFinding(health.BrokerDown)
		pages["attached"] = get(s.Monitor.Handler(), "/?paused")
	})
	return pages
}

func TestThePageInABrowser(t *testing.T) {
	t.Parallel()
	browser, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("chromium is not installed")
	}
	require.NoError(t, err)

	pages := renderPages(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		response := pages[r.URL.Path[1:]]
		if !assert.NotNil(t, response, "the page asked for %s", r.URL) {
			return
		}
		maps.Copy(w.Header(), response.Header())
		_, _ = w.Write(response.Body.Bytes())
	}))
	defer server.Close()

	for _, c := range []struct {
		page, scheme, flag string
		width, height      int
		contains           []string
		background         uint8 // the red of --page, which shows that the policy lets the style sheet in
	}{
		{"healthy", "light", "preferredColorScheme=1", 1100, 760, []string{"Healthy", "Partitions per member", "broker 2", "first_join"}, 0xf5},
		{"incident", "dark", "preferredColorScheme=0", 1100, 800, []string{"1 critical", "NOT_ENOUGH_REPLICAS", "paused", "<polyline"}, 0x10},
		{"attached", "light", "preferredColorScheme=1", 1100, 2200,
			[]string{"Watched groups", "under-replicated", ">down<", "Full ack", "kgo.DisableIdempotentWrite"}, 0xf5},
		{"stages", "light", "preferredColorScheme=1", 1100, 520, []string{"No warnings, but", "at offset 48213060", "held"}, 0xf5},
		{"stages", "dark", "preferredColorScheme=0", 500, 760, []string{"Committed lag"}, 0x10},
	} {
		shot := filepath.Join(cmp.Or(*screenshots, t.TempDir()), c.page+"-"+c.scheme+".png")
		args := []string{
			"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
			"--disable-component-update", "--disable-sync", "--hide-scrollbars", "--user-data-dir=" + t.TempDir(),
			"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--enable-logging=stderr",
			"--blink-settings=" + c.flag, fmt.Sprintf("--window-size=%d,%d", c.width, c.height), "--screenshot=" + shot,
			"--dump-dom", server.URL + "/" + c.page,
		}
		if os.Geteuid() == 0 {
			args = append(args, "--no-sandbox") // Chromium does not start as root without
		}
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		var log bytes.Buffer
		cmd := exec.CommandContext(ctx, browser, args...)
		cmd.Stderr = &log
		dom, err := cmd.Output()
		cancel()
		require.NoError(t, err, log.String())
		assert.NotContains(t, log.String(), ":CONSOLE", "the browser complains")
		for _, text := range c.contains {
			assert.Contains(t, string(dom), text)
		}

		encoded, err := os.ReadFile(shot)
		require.NoError(t, err)
		picture, err := png.Decode(bytes.NewReader(encoded))
		require.NoError(t, err)
		red, _, _, _ := picture.At(2, 2).RGBA()
		assert.Equal(t, c.background, uint8(red>>8), c.scheme)
	}
}

//go:build synctests

package kmon_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/page"
	"example.com/kmon/kmon/kmontest"
	"example.com/kmon/lag"
)

func (s *fixture) page() string {
	s.t.Helper()
	w := get(s.Monitor.Handler(), "/")
	require.Equal(s.t, http.StatusOK, w.Code, w.Body.String())
	return w.Body.String()
}

// mounts has addresses of the page, each with the prefix that is stripped from it.
var mounts = map[string]string{"/": "", "/a/kafka/": "/a/kafka", "/kafka": "/kafka", "/b/": "/b/", "/a%20b:c": "/a b:c"}

// linkTarget returns where a browser would go from the page at an address, by the link with that text.
func linkTarget(t *testing.T, address string, w *httptest.ResponseRecorder, text string) *url.URL {
	t.Helper()
	require.Equal(t, http.StatusOK, w.Code, address)
	link := regexp.MustCompile(`href="([^"]*)">` + text).FindStringSubmatch(w.Body.String())
	require.NotNil(t, link, "%s has no link %q", address, text)
	base, err := url.Parse(address)
	require.NoError(t, err)
	target, err := base.Parse(link[1])
	require.NoError(t, err)
	return target
}

func TestThePageWorksUnderAnyPrefix(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		for address, prefix := range mounts {
			handler := http.StripPrefix(prefix, s.Monitor.Handler())
			target := linkTarget(t, address, get(handler, address), "JSON")
			assert.Contains(t, get(handler, target.String()).Body.String(), `"live": true`, address)
		}
	})
}

func TestTheHandlerOnlyReads(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		for _, path := range []string{"/", "/?runbook", "/report.json", "/livez", "/readyz"} {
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
		sourceOf := func(client string) health.SourceFunc {
			return func() []health.Finding {
				return []health.Finding{{
					Code: hostile, Cause: hostile, SymptomOf: hostile, Client: client, Group: hostile, Topic: hostile, Message: hostile, Advice: hostile,
				}}
			}
		}
		s.Monitor.Attach(sourceOf("active"))
		detach := s.Monitor.Attach(sourceOf("cleared"))
		s.attachWatcher()
		time.Sleep(time.Minute)
		detach()

		body := s.page()
		assert.NotContains(t, body, "<script")
		assert.GreaterOrEqual(t, strings.Count(body, "&lt;script&gt;"), 16)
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

func TestThePageNamesItsHost(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		host, err := os.Hostname()
		require.NoError(t, err)
		assert.Contains(t, s.page(), "<title>No clients · "+host+" · kmon</title>")
		assert.Contains(t, s.page(), `<b class="host">`+host+"</b>")
	})
}

func TestAFindingLinksToItsEntryInTheRunbook(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.Monitor.Attach(health.SourceFunc(func() []health.Finding { return []health.Finding{{Code: health.GroupStalled}} }))
		for address, prefix := range mounts {
			// Nothing but the page's own path leads to the Handler here.
			routes := http.NewServeMux()
			routes.Handle(address, http.StripPrefix(prefix, s.Monitor.Handler()))

			entry := linkTarget(t, address+"?paused", get(routes, address+"?paused"), "Open the runbook")
			assert.Equal(t, "group_stalled", entry.Fragment)
			runbook := get(routes, entry.RequestURI())
			assert.Contains(t, runbook.Body.String(), `<h3 id="group_stalled">`, address)
			assert.Equal(t, page.Policy(), runbook.Header().Get("Content-Security-Policy"))

			back := linkTarget(t, entry.String(), runbook, "Status page")
			assert.Contains(t, get(routes, back.RequestURI()).Body.String(), "Open the runbook", address)
		}
	})
}

func TestThePageListsAFindingThatNobodySaw(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		monitor, err := kmon.New(kmon.WithLogger(slog.New(slog.DiscardHandler)))
		require.NoError(t, err)
		defer monitor.Close()
		end := time.Now().Add(7 * time.Minute)
		monitor.Attach(health.SourceFunc(func() []health.Finding {
			if time.Now().After(end) {
				return nil
			}
			return []health.Finding{{Code: health.BrokerDown, Broker: new(int32(2))}}
		}))

		time.Sleep(10*time.Minute + 30*time.Second)
		assert.Regexp(t, `(?s)Cleared in the last hour.*runbook#broker_down.*cleared 3 min 2. s ago.*broker 2 · lasted 7 min . s`,
			get(monitor.Handler(), "/").Body.String())
		time.Sleep(time.Hour)
		assert.NotContains(t, get(monitor.Handler(), "/").Body.String(), "Cleared")
	})
}

func TestThePageNamesTheOwnerOfAStuckPartition(t *testing.T) {
	withWatch(t, func(t *testing.T, w *watch) {
		w.send(0, 5000)
		w.commit(orders, 4321)
		w.join(kgo.DisableAutoCommit(), kgo.InstanceID("billing-7"))
		w.WaitSettled(billing, 1)
		w.start()
		w.start(lag.WithMaxTimeLag(2 * time.Minute))
		w.start(lag.WithMaxTimeLag(time.Hour))
		w.await(health.GroupStalled, stuck+2*samplePeriod)

		owner := w.group(billing).Members[0]
		require.NotEmpty(t, owner.Host)
		body := w.page()
		assert.Contains(t, body, "limit 2 min 0 s", "the lowest of the Watchers' limits")
		assert.Contains(t, body, "over its time lag limit")
		assert.Contains(t, body, "billing-7 <small>"+owner.ID)
		assert.Contains(t, body, `"Host">`+strings.TrimPrefix(owner.Host, "/")+"<")
		assert.Contains(t, body, `"Waits at offset">4321<`)
	})
}

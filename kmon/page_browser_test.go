//go:build synctests

package kmon_test

import (
	_ "embed"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var screenshots = flag.String("screenshots", "", "a folder in which to keep the page's screenshots")

//go:embed testdata/layout_problems.js
var layoutProblems string

// The widths of a small phone, a common one, a tablet, and the narrowest window that gets columns.
var screenWidths = []int{320, 390, 768, 1089}

func TestThePageInABrowser(t *testing.T) {
	t.Parallel()
	b := startBrowser(t)
	pages := renderPages(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		response := pages[r.URL.Path[1:]]
		if r.URL.Query().Has("runbook") {
			response = pages["runbook"]
		}
		if !assert.NotNil(t, response, "the page asked for %s", r.URL) {
			return
		}
		maps.Copy(w.Header(), response.Header())
		_, _ = w.Write(response.Body.Bytes())
	}))
	defer server.Close()

	for name, texts := range map[string][]string{
		"healthy":  {"Healthy", "Partitions per member", "broker 2", "first_join"},
		"incident": {"1 critical", "NOT_ENOUGH_REPLICAS", "paused", "Open the runbook"},
		"attached": {"Watched groups", "under-replicated", "down", "Canary", "kgo.DisableIdempotentWrite"},
		"stages":   {"No warnings, but", "at offset 48213060", "held"},
		"extremes": {"Stuck at", "Cleared in", "Rebalances", "7 min 12 s", "2001:db8", "not in the metadata", "network_and_queues", "Tuning advice"},
		"runbook":  {"group_stalled", "kafka-console-consumer.sh --bootstrap-server B --topic T"},
	} {
		b.open(server.URL + "/" + name)
		for _, width := range screenWidths {
			b.resize(width, 800)
			assert.Empty(t, evaluate[[]string](b, layoutProblems), "%s at %d px", name, width)
			visible := evaluate[string](b, "document.body.innerText")
			for _, text := range texts {
				assert.Contains(t, visible, text, "%s at %d px", name, width)
			}
		}
		assert.Empty(t, b.complaints(), name)
		if *screenshots != "" {
			keepScreenshots(t, b, name)
		}
	}

	// These colours show that the policy lets the style sheet in.
	b.open(server.URL + "/incident")
	for scheme, background := range map[string]string{"light": "rgb(245, 246, 248)", "dark": "rgb(16, 19, 23)"} {
		b.preferScheme(scheme)
		assert.Equal(t, background, evaluate[string](b, "getComputedStyle(document.body).backgroundColor"))
	}
	assert.Positive(t, evaluate[int](b, `document.querySelector(".spark polyline").points.length`))

	// A link opens the runbook at its entry, where one tap selects a command.
	b.open(server.URL + "/extremes")
	b.resize(390, 800)
	b.open(evaluate[string](b, `document.querySelector("article a").href`))
	assert.Equal(t, "record_stuck", evaluate[string](b, `document.elementFromPoint(30, 20).id`))
	b.tap(`[...document.querySelectorAll("code")].find(code => code.textContent.startsWith("kafka-console-consumer.sh"))`)
	assert.Regexp(t, `^kafka-console-consumer.sh --bootstrap-server B .* --max-messages 1$`, evaluate[string](b, `getSelection().toString()`))
}

// keepScreenshots shows the open page in dark on a desktop, and in light on a phone.
func keepScreenshots(t *testing.T, b *browser, name string) {
	// The name of the machine that runs the test does not belong in the manual.
	evaluate[bool](b, `document.querySelectorAll(".host").forEach(host => host.textContent = "billing-6d9f7-x2k7p")`)
	for scheme, width := range map[string]int{"dark": 1100, "light": 390} {
		const maxHeight = 8000
		b.preferScheme(scheme)
		b.resize(width, 1)
		b.resize(width, min(evaluate[int](b, "document.documentElement.scrollHeight"), maxHeight))
		require.NoError(t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d.png", name, width)), b.screenshot(), 0o600))
	}
}

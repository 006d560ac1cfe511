package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestListenServesTheMonitorAndMetrics(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	printed, stdout := io.Pipe()
	var stderr strings.Builder
	exitCode := make(chan int, 1)
	go func() {
		defer stdout.Close()
		exitCode <- run(ctx, []string{"-listen", "localhost:0", "-fault", "none", "-duration", "0"}, stdout, &stderr)
	}()

	first, err := bufio.NewReader(printed).ReadString('\n')
	require.NoError(t, err)
	go func() { _, _ = io.Copy(io.Discard, printed) }()
	address := regexp.MustCompile(`^Serving (http://127\.0\.0\.1:[1-9]\d*)/ and `).FindStringSubmatch(first)
	require.NotNil(t, address, first)

	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.Contains(t, get(t, address[1]+"/report.json"), `"consumer-1"`)
		assert.Regexp(t, `\nkmon_sender_alive\{kmon_client_name="producer".*\} 1\n`, get(t, address[1]+"/metrics"))
	}, time.Minute, 50*time.Millisecond)
	interrupt()
	assert.Equal(t, exitOK, <-exitCode)
	assert.Empty(t, stderr.String())
}

func TestListenTakesOnlyLoopback(t *testing.T) {
	for address, want := range map[string]string{
		"localhost:8080": "127.0.0.1:8080", "127.0.0.1:0": "127.0.0.1:0", "[::1]:8080": "[::1]:8080",
	} {
		cfg, err := parseFlags([]string{"-listen", address}, io.Discard)
		require.NoError(t, err)
		assert.Equal(t, want, cfg.listen.String())
	}
	for _, address := range []string{"", "8080", ":8080", "0.0.0.0:8080", "[::]:8080", "localhost", "localhost:70000"} {
		_, err := parseFlags([]string{"-listen", address}, io.Discard)
		assert.ErrorContains(t, err, "want a loopback address and a port", address)
	}
}

func TestTakenPortIsAClearError(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()

	got := runWith(t.Context(), "-listen", taken.Addr().String())
	assert.Equal(t, exitFailed, got.exitCode)
	assert.Contains(t, got.stderr, "demo: -listen: listen tcp "+taken.Addr().String())
	assert.Empty(t, got.stdout)
}

func get(t require.TestingT, url string) string {
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, string(body))
	return string(body)
}

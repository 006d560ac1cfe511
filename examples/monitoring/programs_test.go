// Package monitoring_test checks the rules, the dashboard and the scaler in this
// folder with Prometheus itself.
package monitoring_test

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	waitTimeout  = time.Minute
	pollInterval = 100 * time.Millisecond
)

// findProgram skips the test if the program is missing, except in CI.
func findProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") != "true" {
		t.Skipf("%s is not installed", name)
	}
	require.NoError(t, err)
	return path
}

func runProgram(t *testing.T, name string, args ...string) {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), findProgram(t, name), args...).CombinedOutput()
	require.NoError(t, err, string(out))
}

// startServer runs a program until the test ends, and returns the address that
// it prints: the pattern's first group.
func startServer(t *testing.T, addressPattern, path string, args ...string) (address string) {
	t.Helper()
	ctx, stop := context.WithTimeout(context.Background(), 5*waitTimeout)
	var out output
	server := exec.CommandContext(ctx, path, args...)
	server.Stdout = &out
	server.Stderr = &out
	t.Cleanup(stop)
	require.NoError(t, server.Start())
	t.Cleanup(func() {
		stop()
		_ = server.Wait() // it was killed
		if t.Failed() {
			t.Logf("%s printed:\n%s", filepath.Base(path), &out)
		}
	})

	pattern := regexp.MustCompile(addressPattern)
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.Regexp(t, pattern, out.String()) }, waitTimeout, pollInterval)
	return pattern.FindStringSubmatch(out.String())[1]
}

// output can be read while a program writes it.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func writeTemp(t *testing.T, content string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "file.yaml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func alertsPath(t *testing.T) string {
	t.Helper()
	path, err := filepath.Abs("alerts.yaml")
	require.NoError(t, err)
	return path
}

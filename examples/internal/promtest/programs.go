// Package promtest runs Prometheus, promtool and the examples' programs for tests.
package promtest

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

// These are for conditions that a test waits for.
const (
	WaitTimeout  = time.Minute
	PollInterval = 100 * time.Millisecond
)

// FindProgram skips the test if the program is missing, except in CI.
func FindProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") != "true" {
		t.Skipf("%s is not installed", name)
	}
	require.NoError(t, err)
	return path
}

// RunProgram runs a program to its end, which must be a success.
func RunProgram(t *testing.T, name string, args ...string) {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), FindProgram(t, name), args...).CombinedOutput()
	require.NoError(t, err, string(out))
}

// StartServer runs a program until the test ends, and returns the address that
// it prints: the pattern's first group.
func StartServer(t *testing.T, addressPattern, path string, args ...string) (address string) {
	t.Helper()
	ctx, stop := context.WithTimeout(context.Background(), 5*WaitTimeout)
	var out Output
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
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.Regexp(t, pattern, out.String()) }, WaitTimeout, PollInterval)
	return pattern.FindStringSubmatch(out.String())[1]
}

// An Output can be read while a program writes it.
type Output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// WriteTemp writes a YAML file that is removed when the test ends.
func WriteTemp(t *testing.T, content string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "file.yaml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

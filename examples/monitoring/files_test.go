// Package monitoring_test checks the rules, the dashboard and the scaler in this
// folder with Prometheus itself.
package monitoring_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func alertsPath(t *testing.T) string {
	t.Helper()
	path, err := filepath.Abs("alerts.yaml")
	require.NoError(t, err)
	return path
}

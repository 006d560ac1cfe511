package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBrokersMeanNoFault(t *testing.T) {
	var stderr strings.Builder
	cfg, err := parseFlags([]string{"-brokers", "127.0.0.1:1"}, &stderr)
	require.NoError(t, err)
	assert.Nil(t, cfg.fault)
}

func TestRunThatEndsDuringAFaultStillFinishes(t *testing.T) {
	t.Parallel()
	got := runWith(t.Context(), "-fault", "blocked-promise", "-duration", (faultStart + faultGrace).String())
	require.Equal(t, exitOK, got.exitCode, got.stderr)
	assert.Contains(t, got.stdout, "a produce callback hung")
	assert.NotContains(t, got.stdout, "the fault ended")
	assert.Contains(t, got.stdout, "Removed the demo's topics and group.")
}

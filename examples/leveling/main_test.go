package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBadFlagsAreExplained(t *testing.T) {
	for args, want := range map[string]string{
		"-members 0":               "-members must be",
		"-members 8 -partitions 4": "cannot split a partition",
		"-peak 1s":                 "-peak must be",
		"-nonsense":                "not defined",
		"extra":                    "unexpected argument",
	} {
		var stdout, stderr strings.Builder
		assert.Equal(t, exitUsage, run(t.Context(), strings.Fields(args), &stdout, &stderr), args)
		assert.Contains(t, stderr.String(), want)
		assert.Empty(t, stdout.String())
	}
}

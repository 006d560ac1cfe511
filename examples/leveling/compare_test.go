//go:build synctests

package main

import (
	"context"
	"encoding/xml"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/kmon/kmontest"
)

func TestLevelingDrainsFirstAndIsDrawn(t *testing.T) {
	chart := filepath.Join(t.TempDir(), "backlog.svg")
	var stdout, stderr strings.Builder
	kmontest.Virtual(t, func(t *testing.T) {
		args := []string{"-members", "10", "-partitions", "13", "-chart", chart}
		require.Equal(t, exitOK, run(t.Context(), args, &stdout, &stderr), stderr.String())
	})

	drain := func(label string) int {
		row := regexp.MustCompile(`(?m)^` + label + ` +(\d+) s .* 0 +0$`).FindStringSubmatch(stdout.String())
		require.NotNil(t, row, "%s drains with nothing lost or repeated:\n%s", label, &stdout)
		seconds, err := strconv.Atoi(row[1])
		require.NoError(t, err)
		return seconds
	}
	assert.Less(t, drain("leveling"), drain("sticky")/2)

	drawn, err := os.ReadFile(chart)
	require.NoError(t, err)
	var svg struct {
		Texts []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal(drawn, &svg))
	assert.Subset(t, svg.Texts, []string{"cooperative-sticky", "leveling"})
}

func TestAnInterruptEndsTheRun(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 25*time.Second)
		defer cancel()
		var stdout, stderr strings.Builder
		assert.Equal(t, exitOK, run(ctx, []string{"-members", "2", "-partitions", "3"}, &stdout, &stderr))
		assert.Contains(t, stdout.String(), "  10 s ")
		assert.NotContains(t, stdout.String(), "drained in")
		assert.Empty(t, stderr.String())
	})
}

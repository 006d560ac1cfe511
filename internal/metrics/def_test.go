package metrics_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"

	"example.com/kmon/internal/metrics"
)

func TestTheManualListsTheCatalogue(t *testing.T) {
	page, err := os.ReadFile("../../docs/metrics.md")
	require.NoError(t, err)

	letters := map[attribute.Key]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| (\\w+) \\| `([a-z_.]+)` \\|").FindAllStringSubmatch(string(page), -1) {
		letters[attribute.Key(row[2])] = row[1]
	}
	var want []string
	for _, def := range metrics.Catalogue() {
		var keys []string
		for _, key := range def.Keys {
			require.Contains(t, letters, key)
			keys = append(keys, letters[key])
		}
		want = append(want, fmt.Sprintf("| `%s` | %s | %s | %s |", def.Name, def.Kind, def.Unit, strings.Join(keys, ", ")))
	}
	assert.ElementsMatch(t, want, regexp.MustCompile("(?m)^\\| `(?:kmon|messaging)\\.[^|]*(?:\\|[^|]*){3}\\|").FindAllString(string(page), -1))
}

func TestDefinitionsSuitTheirExporters(t *testing.T) {
	for _, def := range metrics.Catalogue() {
		assert.NotEqual(t, "1", def.Unit, "Prometheus would call %s a ratio", def.Name)
		assert.Equal(t, def.Kind == metrics.KindHistogram, len(def.Buckets) > 0, def.Name)
		assert.IsIncreasing(t, def.Buckets, def.Name)
	}
}

// source returns the text of the Go files that match the pattern, without the tests.
func source(t *testing.T, pattern string) string {
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	var all strings.Builder
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		all.Write(text)
	}
	return all.String()
}

// A Meter has only its own part's instruments, so a metric that another part measures would be lost.
func TestEachMetricIsMeasuredByItsPart(t *testing.T) {
	files := map[string]string{
		"Tracker":     "hooks/*.go",
		"Follower":    "lag/*.go",
		"Watcher":     "lag/*.go",
		"Monitor":     "kmon/*.go",
		"Leveling":    "assign/level/*.go",
		"ClusterView": "kmon/cluster/*.go",
		"Canary":      "kmon/canary/*.go",
	}
	definitions := regexp.MustCompile(`(\w+) = (\w+)\.\w+\(Def\{`).FindAllStringSubmatch(source(t, "defs_*.go"), -1)
	require.Len(t, definitions, len(metrics.Catalogue()))
	for _, definition := range definitions {
		metric, part := definition[1], definition[2]
		if part == "everyPart" {
			continue
		}
		require.Contains(t, files, part)
		used := regexp.MustCompile(`\bmetrics\.` + metric + `\b`).MatchString(source(t, "../../"+files[part]))
		assert.True(t, used, "%s is defined on %s, but nothing in %s measures it", metric, part, files[part])
	}
}

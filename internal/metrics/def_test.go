package metrics_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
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

	shortNames := map[attribute.Key]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| (\\w+) \\| `([a-z_.]+)` \\|").FindAllStringSubmatch(string(page), -1) {
		shortNames[attribute.Key(row[2])] = row[1]
	}
	var want []string
	for _, def := range metrics.Catalogue() {
		var keys []string
		for _, key := range def.Keys {
			require.NotEmpty(t, shortNames[key], "give %s a row in the table of attributes in docs/metrics.md", key)
			keys = append(keys, shortNames[key])
		}
		want = append(want, fmt.Sprintf("| `%s` | %s | %s | %s |", def.Name, def.Kind, def.Unit, strings.Join(keys, ", ")))
	}
	rows := regexp.MustCompile("(?m)^\\| `(?:kmon|messaging)\\.[^|]*(?:\\|[^|]*){3}\\|").FindAllString(string(page), -1)
	for _, row := range want {
		if i := slices.Index(rows, row); i >= 0 {
			rows = slices.Delete(rows, i, i+1)
		} else {
			t.Errorf("docs/metrics.md needs a row that starts with:\n%s", row)
		}
	}
	for _, row := range rows {
		t.Errorf("This row of docs/metrics.md matches no definition, or repeats another:\n%s", row)
	}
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

// definitions returns, for each metric, its variable, its part and its name.
func definitions(t *testing.T) [][]string {
	var all [][]string
	for _, match := range regexp.MustCompile(`(\w+) = (\w+)\.\w+\(Def\{\s*Name: +"(.+)"`).FindAllStringSubmatch(source(t, "defs_*.go"), -1) {
		all = append(all, match[1:])
	}
	require.Len(t, all, len(metrics.Catalogue()), "start each definition with its Name")
	return all
}

func TestEachMetricIsNamedInATest(t *testing.T) {
	var tests strings.Builder
	for _, pattern := range []string{"../../*/*_test.go", "../../kmon/*/*_test.go", "../../assign/*/*_test.go", "scope_test.go"} {
		paths, err := filepath.Glob(pattern)
		require.NoError(t, err)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			tests.Write(text)
		}
	}
	for _, definition := range definitions(t) {
		variable, name := definition[0], definition[2]
		named := strings.Contains(tests.String(), "metrics."+variable+".Name") || strings.Contains(tests.String(), `"`+name+`"`)
		assert.True(t, named, "No test asserts the value of metrics.%s. Add one beside the code that measures it.", variable)
	}
}

// A Meter has only its own part's instruments, so a metric that another part measures would be lost.
func TestEachMetricIsMeasuredByItsPart(t *testing.T) {
	files := map[string]string{
		"Tracker":     "hooks/*.go internal/jobs/*.go",
		"Follower":    "lag/*.go",
		"Watcher":     "lag/*.go",
		"Monitor":     "kmon/*.go",
		"Leveling":    "assign/level/*.go",
		"ClusterView": "kmon/cluster/*.go",
		"Canary":      "kmon/canary/*.go",
	}
	for _, definition := range definitions(t) {
		metric, part := definition[0], definition[1]
		if part == "everyPart" {
			continue
		}
		require.Contains(t, files, part)
		use := regexp.MustCompile(`\bmetrics\.` + metric + `\b`)
		used := slices.ContainsFunc(strings.Fields(files[part]), func(pattern string) bool { return use.MatchString(source(t, "../../"+pattern)) })
		assert.True(t, used, "%s is defined on %s, but nothing in %s measures it", metric, part, files[part])
	}
}

// Package compat_test checks that nothing users rely on is removed or changed: exported
// names, JSON fields, metrics, codes, routes and the examples' flags. Each file in testdata
// records one of those, and only ever gains lines.
package compat_test

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/internal/metrics"
)

var update = flag.Bool("update", false, "add what is new to the files in testdata")

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

// assertKept compares what is present with a file in testdata. A line that has gone is
// always a failure. A new line is one too, until -update has recorded it.
func assertKept(t *testing.T, file string, present []string) {
	require.NotEmpty(t, present)
	file = path.Join("testdata", file)
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	promised := strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' })

	assert.Empty(t, without(promised, present),
		"users rely on these lines of internal/compat/%s; delete one by hand only if no release had it", file)
	if *update {
		all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, present))))
		require.NoError(t, os.WriteFile(file, []byte(strings.Join(all, "\n")+"\n"), 0o600))
	} else {
		assert.Empty(t, without(present, promised), "if these are worth keeping for good, run: go test ./internal/compat -update")
	}
}

// inSource searches the code whose path begins with prefix, and returns "folder match"
// for each match of the pattern's first group. It reads every file of the repository,
// so that go test does not use a cached result after any of them has changed.
func inSource(t *testing.T, prefix, pattern string) []string {
	root := os.DirFS("../..")
	re := regexp.MustCompile(pattern)
	var found []string
	require.NoError(t, fs.WalkDir(root, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if file == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go") {
			return nil
		}
		source, err := fs.ReadFile(root, file)
		if err != nil || !strings.HasPrefix(file, prefix) {
			return err
		}
		for _, match := range re.FindAllSubmatch(source, -1) {
			found = append(found, path.Dir(file)+" "+string(match[1]))
		}
		return nil
	}))
	require.NotEmpty(t, found, "nothing in %q matches %s", prefix, pattern)
	return found
}

func TestAPI(t *testing.T) { assertKept(t, "api.txt", load(t).declarations()) }

func TestJSONFields(t *testing.T) { assertKept(t, "json.txt", load(t).jsonFields()) }

func TestMetrics(t *testing.T) {
	var lines []string
	for _, def := range metrics.Catalogue() {
		lines = append(lines, fmt.Sprintf("%s: %s in %q", def.Name, def.Kind, def.Unit))
		for _, key := range def.Keys {
			lines = append(lines, fmt.Sprintf("%s by %s", def.Name, key))
		}
	}
	assertKept(t, "metrics.txt", lines)
}

func TestCodes(t *testing.T) {
	var lines []string
	for kind, found := range map[string][]string{
		"finding": inSource(t, "kmon/health", `Code = "(\w+)"`),
		"advice":  inSource(t, "kmon/internal/advice", `advise\("(\w+)"`),
		"cause":   inSource(t, "internal/causes", `(?m)^\t\w+ += "(\w+)"`),
	} {
		for _, line := range found {
			lines = append(lines, kind+" "+strings.Fields(line)[1])
		}
	}
	assertKept(t, "codes.txt", lines)
}

func TestRoutesAndFlags(t *testing.T) {
	assertKept(t, "routes.txt", inSource(t, "kmon/handler.go", `(?m)^\t\t("[\w.]*"):`))
	assertKept(t, "flags.txt", inSource(t, "examples", `flags\.[A-Z]\w+\((?:&?[\w.]+, )?"([\w-]+)",`))
}

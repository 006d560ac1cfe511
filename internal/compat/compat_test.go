// Package compat_test holds every release to what the ones before it promised.
// The files in testdata only ever gain lines.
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

func assertKept(t *testing.T, file string, present []string) {
	require.NotEmpty(t, present)
	file = path.Join("testdata", file)
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	promised := strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' })

	assert.Empty(t, without(promised, present), "users rely on these lines of %s", file)
	if *update {
		all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, present))))
		require.NoError(t, os.WriteFile(file, []byte(strings.Join(all, "\n")+"\n"), 0o600))
	} else {
		assert.Empty(t, without(present, promised), "if these are worth keeping for good, run: go test ./internal/compat -update")
	}
}

// inSource returns "folder match" for each match of a pattern's first group, below
// a folder. Reading every file also ties go test's cache to the whole module.
func inSource(t *testing.T, below, pattern string) (found []string) {
	root, re := os.DirFS("../.."), regexp.MustCompile(pattern)
	require.NoError(t, fs.WalkDir(root, ".", func(file string, entry fs.DirEntry, err error) error {
		if file == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(root, file)
		for _, match := range re.FindAllSubmatch(source, -1) {
			if strings.HasPrefix(file, below) {
				found = append(found, path.Dir(file)+" "+string(match[1]))
			}
		}
		return err
	}))
	require.NotEmpty(t, found, pattern)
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

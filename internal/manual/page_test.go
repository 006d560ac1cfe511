// Package manual_test checks README.md and the pages under docs/: every Go block
// must compile, and every relative link must lead somewhere.
package manual_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A page is one Markdown file, split into prose and fenced blocks.
type page struct {
	// path is absolute.
	path string
	// prose has an entry for each line of the file. The lines of fenced blocks are
	// empty, so that an index plus one is always the line's number.
	prose  []string
	blocks []block
}

// A block is the text between two fences.
type block struct {
	// language is the word after the opening fence, or empty.
	language string
	// firstLine is the number of the line after the opening fence.
	firstLine int
	text      string
}

func repositoryRoot(t *testing.T) string {
	t.Helper()
	root, err := filepath.Abs("../..")
	require.NoError(t, err)
	return root
}

// readManual returns the README and every page under docs/.
func readManual(t *testing.T) []page {
	t.Helper()
	root := repositoryRoot(t)
	paths, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)

	pages := []page{readPage(t, filepath.Join(root, "README.md"))}
	for _, path := range paths {
		pages = append(pages, readPage(t, path))
	}
	return pages
}

func readPage(t *testing.T, path string) page {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)

	result := page{path: path}
	var open *block // nil outside a fenced block
	for index, line := range strings.Split(string(text), "\n") {
		language, isFence := strings.CutPrefix(strings.TrimSpace(line), "```")
		var prose string
		switch {
		case isFence && open == nil:
			open = &block{language: strings.TrimSpace(language), firstLine: index + 2}
		case isFence:
			result.blocks = append(result.blocks, *open)
			open = nil
		case open != nil:
			open.text += line + "\n"
		default:
			prose = line
		}
		result.prose = append(result.prose, prose)
	}
	require.Nil(t, open, "%s has a fenced block that is never closed", path)
	return result
}

// writePage writes a page for a test of the checks themselves. A raw string cannot
// hold a backtick, so each apostrophe in text stands for one.
func writePage(t *testing.T, dir, name, text string) page {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(text, "'", "`")), 0o600))
	return readPage(t, path)
}

package manual_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	// linkPattern finds the target of [text](target), ![text](target) and "[label]: target".
	linkPattern     = regexp.MustCompile(`(?:\]\(|^\[[^\]]+\]: +)([^\s)]+)`)
	codeSpanPattern = regexp.MustCompile("`[^`]*`")
	headingPattern  = regexp.MustCompile(`^#{1,6} +(.+)`)
	// notInAnchorPattern finds what GitHub drops from a heading to make its anchor:
	// the targets of links, and all punctuation but hyphens and underscores.
	notInAnchorPattern = regexp.MustCompile(`\]\([^)]*\)|[^\pL\pN _-]`)
)

func TestEveryRelativeLinkResolves(t *testing.T) {
	for _, page := range readManual(t) {
		for _, problem := range brokenLinks(t, page) {
			t.Error(problem)
		}
	}
}

func TestABrokenLinkIsReportedWithItsPageAndLine(t *testing.T) {
	dir := t.TempDir()
	writePage(t, dir, "other.md", `# What 'mon.Wrap' does, and [why](page.md)
## poll_stalled
## Limits
## Limits
'''sh
# A comment
'''
`)
	linking := writePage(t, dir, "page.md", `# Title
These resolve: [a](other.md), [b](#title), [c](other.md#what-monwrap-does-and-why), [d](.),
[e](other.md#poll_stalled), [f](other.md#limits-1) and [g](https://example.com/page.md#anything).
These are not links: 'New[T](argument)' and
'''go
New[T](argument)
'''
[A missing page](missing.md), ![a missing image](missing.png) and [a text on
two lines](#missing).
[A comment is no heading](other.md#a-comment), and [anchors are lower case](other.md#Limits).
[label]: other.md#limits-2
`)
	assert.Equal(t, []string{
		linking.path + ":8: missing.md: there is no such file",
		linking.path + ":8: missing.png: there is no such file",
		linking.path + ":9: #missing: there is no such heading",
		linking.path + ":10: other.md#a-comment: there is no such heading",
		linking.path + ":10: other.md#Limits: there is no such heading",
		linking.path + ":11: other.md#limits-2: there is no such heading",
	}, brokenLinks(t, linking))
}

// brokenLinks returns a message for each link of the page that leads nowhere.
func brokenLinks(t *testing.T, from page) []string {
	t.Helper()
	var problems []string
	for index, line := range from.prose {
		withoutCode := codeSpanPattern.ReplaceAllString(line, "code")
		for _, match := range linkPattern.FindAllStringSubmatch(withoutCode, -1) {
			target := match[1]
			if problem := checkLink(t, from, target); problem != "" {
				problems = append(problems, fmt.Sprintf("%s:%d: %s: %s", from.path, index+1, target, problem))
			}
		}
	}
	return problems
}

// checkLink returns what is wrong with a link, or "". It does not follow links to other sites.
func checkLink(t *testing.T, from page, target string) string {
	t.Helper()
	link, err := url.Parse(target)
	require.NoError(t, err, from.path)
	if link.IsAbs() {
		return ""
	}

	path := from.path
	if link.Path != "" {
		path = filepath.Join(filepath.Dir(from.path), link.Path)
	}
	if _, err := os.Stat(path); err != nil {
		return "there is no such file"
	}
	if link.Fragment == "" {
		return ""
	}
	if filepath.Ext(path) != ".md" {
		return "only a page has headings"
	}
	if !slices.Contains(anchors(readPage(t, path)), link.Fragment) {
		return "there is no such heading"
	}
	return ""
}

// anchors returns the anchors that GitHub gives to a page's headings.
func anchors(of page) []string {
	var all []string
	earlier := map[string]int{}
	for _, line := range of.prose {
		heading := headingPattern.FindStringSubmatch(line)
		if heading == nil {
			continue
		}
		words := notInAnchorPattern.ReplaceAllString(strings.TrimSpace(heading[1]), "")
		anchor := strings.ToLower(strings.ReplaceAll(words, " ", "-"))
		if repeats := earlier[anchor]; repeats > 0 {
			all = append(all, fmt.Sprintf("%s-%d", anchor, repeats))
		} else {
			all = append(all, anchor)
		}
		earlier[anchor]++
	}
	return all
}

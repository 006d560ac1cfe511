package markdown_test

import (
	"html"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	_ "example.com/kmon/docs" // It registers the runbook.
	"example.com/kmon/internal/bridge/runbook"
	"example.com/kmon/kmon/internal/markdown"
)

// convert takes an apostrophe for a backtick, and leaves out the line ends between elements.
func convert(source string) string {
	converted := markdown.Convert(strings.ReplaceAll(source, "'", "`"))
	return strings.ReplaceAll(string(converted.HTML), ">\n", ">")
}

func TestConvert(t *testing.T) {
	for name, c := range map[string]struct{ source, want string }{
		"paragraphs":             {"a\nb\n\nc", "<p>a b</p><p>c</p>"},
		"line ends of Windows":   {"# A\r\n\r\n'''\r\nb\r\n'''\r\n", `<h1 id="a">A</h1><pre><code>b</code></pre>`},
		"a command on two lines": {"- run 'a --b\n  --c'", "<ul><li><p>run <code>a --b --c</code></p></li></ul>"},
		"emphasis":               {"**Do 'x'** *not* 2 * 3 * 4", "<p><b>Do <code>x</code></b> <i>not</i> 2 * 3 * 4</p>"},
		"markup in code":         {"'a=*,b=*' '**[a](#b)**'", "<p><code>a=*,b=*</code> <code>**[a](#b)**</code></p>"},
		"a link":                 {"['a_b'](#a_b)", `<p><a href="#a_b"><code>a_b</code></a></p>`},
		"another page":           {"[stages](lag.md#stages)", "<p>stages <small>(lag.md#stages)</small></p>"},
		"HTML":                   {`<b> '<i>' [a](#"b)`, `<p>&lt;b&gt; <code>&lt;i&gt;</code> <a href="#&#34;b">a</a></p>`},
		"headings":               {"## Why, 'a_b'?\n### Why a_b", `<h2 id="why-a_b">Why, <code>a_b</code>?</h2><h3 id="why-a_b-1">Why a_b</h3>`},
		"nested lists":           {"- a\n  - b\n    c\n- d\n\ne", "<ul><li><p>a</p><ul><li><p>b c</p></li></ul></li><li><p>d</p></li></ul><p>e</p>"},
		"steps with code":        {"1. a\n\n   '''sh\n   # <b>\n   '''\n\n2. c", "<ol><li><p>a</p><pre><code># &lt;b&gt;</code></pre></li><li><p>c</p></li></ol>"},
		"commands":               {"'''sh\na \\\n  b\nc\n'''\nd", "<pre><code>a \\\n  b</code><code>c</code></pre><p>d</p>"},
		"an open fence":          {"'''\na \\", "<pre><code>a \\</code></pre>"},
		"a table": {
			"| 'A' | B |\n|---|---|\n| 'a \\| b' | |",
			`<table><thead><tr><th><code>A</code></th><th>B</th></tr></thead><tr><td data-label="A"><code>a | b</code></td><td data-label="B"></td></tr></table>`,
		},
	} {
		assert.Equal(t, c.want, convert(c.source), name)
	}
}

// This fails if the runbook begins to use Markdown that the package does not know.
func TestTheRunbookIsConvertedInFull(t *testing.T) {
	document := markdown.Convert(runbook.Markdown())
	converted := string(document.HTML)
	tag := regexp.MustCompile(`<[^>]*>`)

	prose := regexp.MustCompile(`(?s)<code>.*?</code>`).ReplaceAllString(converted, "code")
	leftover := regexp.MustCompile("[`*|\\\\]|\\]\\(|\\]\\[|!\\[|~~|&lt;\\S|&amp;\\w+;|\\b_\\w|<p>(#|&gt;|---|\\+ )| - ")
	for line := range strings.Lines(prose) {
		assert.NotRegexp(t, leftover, line)
	}

	// Languages, the numbers of steps and the targets of links within the page are not shown as text.
	hidden := regexp.MustCompile("(?m)```\\w+|^ *\\d+\\. |\\]\\(#[^)]*\\)")
	word := regexp.MustCompile(`[\pL\pN_]+`)
	written := word.FindAllString(hidden.ReplaceAllString(runbook.Markdown(), " "), -1)
	shown := word.FindAllString(html.UnescapeString(tag.ReplaceAllString(converted, " ")), -1)
	assert.Equal(t, written, shown)

	var anchors []string
	for _, heading := range document.Headings {
		anchors = append(anchors, heading.Anchor)
	}
	links := regexp.MustCompile(`href="#([^"]*)"`).FindAllStringSubmatch(converted, -1)
	assert.NotEmpty(t, links)
	for _, link := range links {
		assert.Contains(t, anchors, link[1])
	}
}

// Package markdown turns the runbook into HTML. It knows only what the manual uses: headings,
// paragraphs, lists, tables, fenced code, code spans, emphasis and links. Anything else stays
// text, and so does HTML. A library would add a requirement to every service that imports kmon.
package markdown

import (
	"fmt"
	"html"
	"html/template"
	"regexp"
	"slices"
	"strings"
)

// A Document is a page of the manual as HTML.
type Document struct {
	HTML     template.HTML
	Headings []Heading
}

// A Heading is one that a link can point to.
type Heading struct {
	Level int
	// Anchor is the one that GitHub gives the heading, so that the same links work in both places.
	Anchor string
}

var (
	headingPattern     = regexp.MustCompile(`^(#{1,6}) +(.+)`)
	listItemPattern    = regexp.MustCompile(`^(-|\d+\.) +`)
	notInAnchorPattern = regexp.MustCompile(`\]\([^)]*\)|[^\pL\pN _-]`)
)

const fence = "```"

// Convert accepts any text.
func Convert(source string) Document {
	// A checkout on Windows may have other line ends.
	source = strings.ReplaceAll(source, "\r\n", "\n")
	c := converter{anchorUses: map[string]int{}}
	c.blocks(strings.Split(source, "\n"))
	return Document{HTML: template.HTML(c.out.String()), Headings: c.headings}
}

// A converter has a method for each kind of block. It takes the lines from the block's first
// on, and returns those after its last.
type converter struct {
	out        strings.Builder
	headings   []Heading
	anchorUses map[string]int
}

func (c *converter) blocks(lines []string) {
	for len(lines) > 0 {
		switch line := lines[0]; {
		case isBlank(line):
			lines = lines[1:]
		case isFence(line):
			lines = c.code(lines)
		case isTableRow(line):
			lines = c.table(lines)
		case headingPattern.MatchString(line):
			lines = c.heading(lines)
		case listItemPattern.MatchString(line):
			lines = c.list(lines)
		default:
			lines = c.paragraph(lines)
		}
	}
}

func isBlank(line string) bool    { return strings.TrimSpace(line) == "" }
func isFence(line string) bool    { return strings.HasPrefix(line, fence) }
func isTableRow(line string) bool { return strings.HasPrefix(line, "|") }

func endsParagraph(line string) bool {
	isMarked := headingPattern.MatchString(line) || listItemPattern.MatchString(line) || isFence(line)
	return isMarked || isBlank(line) || isTableRow(line)
}

// cutBlock splits lines before the first that ends a block. The block always has the first line.
func cutBlock(lines []string, ends func(line string) bool) (block, rest []string) {
	end := slices.IndexFunc(lines[1:], ends)
	if end < 0 {
		return lines, nil
	}
	return lines[:1+end], lines[1+end:]
}

func (c *converter) heading(lines []string) (rest []string) {
	parts := headingPattern.FindStringSubmatch(lines[0])
	h := Heading{Level: len(parts[1]), Anchor: c.newAnchor(parts[2])}
	c.headings = append(c.headings, h)
	fmt.Fprintf(&c.out, "<h%d id=\"%s\">%s</h%[1]d>\n", h.Level, h.Anchor, inline(parts[2]))
	return lines[1:]
}

// newAnchor returns only letters, digits, hyphens and underscores.
func (c *converter) newAnchor(title string) string {
	words := notInAnchorPattern.ReplaceAllString(strings.TrimSpace(title), "")
	anchor := strings.ToLower(strings.ReplaceAll(words, " ", "-"))
	earlier := c.anchorUses[anchor]
	c.anchorUses[anchor]++
	if earlier > 0 {
		return fmt.Sprintf("%s-%d", anchor, earlier)
	}
	return anchor
}

// paragraph joins the lines with single spaces, so that a command that spans two is copied as one.
func (c *converter) paragraph(lines []string) (rest []string) {
	block, rest := cutBlock(lines, endsParagraph)
	var trimmed []string
	for _, line := range block {
		trimmed = append(trimmed, strings.TrimSpace(line))
	}
	fmt.Fprintf(&c.out, "<p>%s</p>\n", inline(strings.Join(trimmed, " ")))
	return rest
}

// code gives each command an element of its own, which a tap can select without the others.
func (c *converter) code(lines []string) (rest []string) {
	block, rest := cutBlock(lines, isFence)
	c.out.WriteString("<pre>")
	command := ""
	for i := 1; i < len(block); i++ {
		command += block[i]
		goesOn := strings.HasSuffix(block[i], `\`) && i+1 < len(block)
		if goesOn {
			command += "\n"
			continue
		}
		fmt.Fprintf(&c.out, "<code>%s</code>\n", html.EscapeString(command))
		command = ""
	}
	c.out.WriteString("</pre>\n")
	if len(rest) == 0 {
		return nil
	}
	return rest[1:] // without the closing fence
}

func (c *converter) list(lines []string) (rest []string) {
	tag := listTag(lines[0])
	fmt.Fprintf(&c.out, "<%s>\n", tag)
	for len(lines) > 0 && listTag(lines[0]) == tag {
		lines = c.listItem(lines)
	}
	fmt.Fprintf(&c.out, "</%s>\n", tag)
	return lines
}

// listTag returns the element for the list that has this line as an item, or "" if it is no item.
func listTag(line string) string {
	switch {
	case !listItemPattern.MatchString(line):
		return ""
	case line[0] == '-':
		return "ul"
	default:
		return "ol"
	}
}

// listItem takes the lines that are indented as far as the item's text for blocks inside it.
func (c *converter) listItem(lines []string) (rest []string) {
	marker := listItemPattern.FindString(lines[0])
	indent := strings.Repeat(" ", len(marker))
	block, rest := cutBlock(lines, func(line string) bool { return !isBlank(line) && !strings.HasPrefix(line, indent) })
	inner := []string{block[0][len(marker):]}
	for _, line := range block[1:] {
		inner = append(inner, strings.TrimPrefix(line, indent))
	}
	c.out.WriteString("<li>")
	c.blocks(inner)
	c.out.WriteString("</li>\n")
	return rest
}

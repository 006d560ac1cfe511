package markdown

import (
	"fmt"
	"html"
	"regexp"
	"strings"
)

// cellPattern finds a cell with the bar that ends it. A bar inside a cell has a backslash before it.
var cellPattern = regexp.MustCompile(`((?:\\\||[^|])*)\|`)

// table labels each cell with the heading of its column, for screens that have no room for columns.
func (c *converter) table(lines []string) (rest []string) {
	block, rest := cutBlock(lines, func(line string) bool { return !isTableRow(line) })
	headings := cells(block[0])
	c.out.WriteString("<table>\n<thead><tr>")
	for _, heading := range headings {
		fmt.Fprintf(&c.out, "<th>%s</th>", inline(heading))
	}
	c.out.WriteString("</tr></thead>\n")

	const firstRow = 2 // after the headings and the dashes under them
	for _, line := range block[min(firstRow, len(block)):] {
		c.out.WriteString("<tr>")
		row := cells(line)
		for i := range min(len(row), len(headings)) {
			label := strings.ReplaceAll(headings[i], "`", "")
			fmt.Fprintf(&c.out, `<td data-label="%s">%s</td>`, html.EscapeString(label), inline(row[i]))
		}
		c.out.WriteString("</tr>\n")
	}
	c.out.WriteString("</table>\n")
	return rest
}

func cells(line string) (all []string) {
	for _, match := range cellPattern.FindAllStringSubmatch(line[1:], -1) {
		cell := strings.ReplaceAll(match[1], `\|`, "|")
		all = append(all, strings.TrimSpace(cell))
	}
	return all
}

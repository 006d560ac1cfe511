package markdown

import (
	"fmt"
	"html"
	"regexp"
	"strings"
)

// spanPattern finds the next code span, strong text, emphasized text or link. The groups are
// their contents in that order, and then the link's target.
var spanPattern = regexp.MustCompile("`([^`]+)`" + `|\*\*(.+?)\*\*|\*([^\s*` + "`" + `][^*]*)\*|\[([^\]]+)\]\(([^\s)]+)\)`)

// inline converts the text of one paragraph, heading or cell.
func inline(text string) string {
	var out strings.Builder
	for {
		span := spanPattern.FindStringSubmatch(text)
		if span == nil {
			return out.String() + html.EscapeString(text)
		}
		before, after, _ := strings.Cut(text, span[0])
		out.WriteString(html.EscapeString(before))
		switch {
		case span[1] != "":
			out.WriteString("<code>" + html.EscapeString(span[1]) + "</code>")
		case span[2] != "":
			out.WriteString("<b>" + inline(span[2]) + "</b>")
		case span[3] != "":
			out.WriteString("<i>" + inline(span[3]) + "</i>")
		default:
			out.WriteString(link(span[4], span[5]))
		}
		text = after
	}
}

// link makes a link only within the document. The manual's other pages are not served, so it
// names the place in which to look.
func link(text, target string) string {
	if strings.HasPrefix(target, "#") {
		return fmt.Sprintf(`<a href="%s">%s</a>`, html.EscapeString(target), inline(text))
	}
	return fmt.Sprintf("%s <small>(%s)</small>", inline(text), html.EscapeString(target))
}

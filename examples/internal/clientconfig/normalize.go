package clientconfig

import (
	"encoding/json"
	"regexp"
	"strings"
	"unicode"
)

var (
	lineBreak    = regexp.MustCompile(`\r\n?|\n`)
	settingStart = regexp.MustCompile(`^\s*[a-z]\w*(\.\w+)+\s*[=:]\s*(\D|$)`) // but not host.name:9092
	location     = regexp.MustCompile(`^([\w.]+\.location\s*[=:\s]\s*)(.*[^\\])$`)
	// javaEscape matches what Java itself may write in a path.
	javaEscape    = regexp.MustCompile(`\\([\\:=#! ]|u[[:xdigit:]]{4})`)
	surrogatePair = regexp.MustCompile(`\\\\|\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}`)
)

// isBlank includes the invisible characters that come along with text copied from a web page.
func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' || r == '\u200B' }

// normalize rewrites a file so that the properties library reads what its writer meant. Each
// line keeps its number.
//
// Unlike Java, the library does not continue a line that ends in CRLF or ends the file, refuses
// a line with no key, and loses surrogate pairs. Java in turn misreads two common slips: spaces
// after the backslash that continues a line, and single backslashes in a Windows path.
func normalize(text string) string {
	lines := append(lineBreak.Split(text, -1), "")
	var normal strings.Builder
	continues := false
	for i, typed := range lines[:len(lines)-1] {
		line := strings.TrimFunc(typed, isBlank)
		if !continues {
			line = normalizeFirstLine(line)
		}
		continues = endsInEscape(line)
		endsInEscapedSpace := continues && !strings.HasSuffix(typed, `\`) && settingStart.MatchString(lines[i+1])
		if endsInEscapedSpace {
			line += " "
			continues = false
		}
		normal.WriteString(surrogatePair.ReplaceAllStringFunc(line, joinSurrogates))
		normal.WriteByte('\n')
	}
	return normal.String()
}

// normalizeFirstLine is for a line that does not continue another.
func normalizeFirstLine(line string) string {
	isCommentOrHasNoKey := strings.IndexAny(line, "#!=:") == 0
	if isCommentOrHasNoKey {
		return ""
	}
	match := location.FindStringSubmatch(line)
	if match == nil {
		return line
	}
	path := match[2]
	hasSingleBackslash := strings.Contains(javaEscape.ReplaceAllString(path, ""), `\`)
	if !hasSingleBackslash {
		return line
	}
	return match[1] + strings.ReplaceAll(path, `\`, `\\`)
}

func endsInEscape(line string) bool {
	backslashes := len(line) - len(strings.TrimRight(line, `\`))
	return backslashes%2 == 1
}

// joinSurrogates returns the character of two \u escapes, which JSON writes as Java does. It
// leaves an escaped backslash as it is.
func joinSurrogates(escapes string) string {
	var character string
	if escapes == `\\` || json.Unmarshal([]byte(`"`+escapes+`"`), &character) != nil {
		return escapes
	}
	return character
}

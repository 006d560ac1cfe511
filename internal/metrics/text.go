package metrics

import "strings"

// Other stands for the values that were folded together past a limit.
const Other = "_OTHER"

// maxText is a little above the longest name that Kafka allows for a topic.
const maxText = 255

// Text makes a name from a user or a broker fit to export. One attribute with
// invalid UTF-8 would fail a whole Prometheus scrape or OTLP export.
func Text(s string) string {
	s = strings.ToValidUTF8(s, "\uFFFD")
	if len(s) > maxText {
		return strings.ToValidUTF8(s[:maxText], "") + "…"
	}
	return s
}

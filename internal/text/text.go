// Package text makes names that come from users or brokers safe to export.
package text

import "strings"

// maxLength is a little above the longest name that Kafka allows for a topic.
const maxLength = 255

// Clean returns s as valid UTF-8 of a bounded length. One attribute with invalid
// UTF-8 would fail a whole Prometheus scrape or OTLP export.
func Clean(s string) string {
	s = strings.ToValidUTF8(s, "\uFFFD")
	if len(s) > maxLength {
		return strings.ToValidUTF8(s[:maxLength], "") + "…"
	}
	return s
}

// Other stands for the names that were folded together past a limit.
const Other = "_OTHER"

package main

import (
	"io"
	"log/slog"
)

// newLogger passes each text through redact. It does so before the text is quoted, after which
// a secret with a quote or a backslash would no longer be recognized.
func newLogger(out io.Writer, redact func(string) string) *slog.Logger {
	return slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
			mayHoldText := attr.Value.Kind() == slog.KindString || attr.Value.Kind() == slog.KindAny
			if mayHoldText {
				attr.Value = slog.StringValue(redact(attr.Value.String()))
			}
			return attr
		},
	}))
}

// Package runbook carries docs/findings.md to the status page from package docs, which so
// exports nothing.
package runbook

var markdown string

// Register sets the text. It may be called only from an init function.
func Register(text string) { markdown = text }

// Markdown returns the text. It is empty unless the caller imports package docs.
func Markdown() string { return markdown }

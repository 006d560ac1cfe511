// Package docs holds the part of kmon's manual that a Monitor serves. It is in this folder
// because Go embeds no file from outside a package's own.
package docs

import _ "embed"

//go:embed findings.md
var runbook string

// Runbook returns findings.md, which says in Markdown what each finding means and what to do.
func Runbook() string { return runbook }

// Package docs embeds the part of kmon's manual that a Monitor serves, and exports nothing. It
// is in this folder because Go embeds no file from outside a package's own.
package docs

import (
	_ "embed"

	"example.com/kmon/internal/bridge/runbook"
)

//go:embed findings.md
var findings string

func init() { runbook.Register(findings) }

// Package layout_test holds the module to the structure in docs/architecture.md.
package layout_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "example.com/kmon/"

// layer returns a package's place in the order in which packages may import
// each other: only from a lower layer, or within the two internal trees.
func layer(pkg string) int {
	rows := [][]string{
		{"internal"},
		{"hooks", "lag", "assign"},
		{"assign/level"},
		{"kmon/health"},
		{"kmon/internal/finding"},
		{"kmon/cluster", "kmon/canary"},
		{"kmon/internal"},
		{"kmon"},
		{"kmon/kmontest", "kmon/kmonprom"},
		{"examples"},
	}
	for path := pkg; ; path = path[:strings.LastIndex(path, "/")] {
		if row := slices.IndexFunc(rows, func(row []string) bool { return slices.Contains(row, path) }); row >= 0 {
			return row
		}
	}
}

// list returns, for each package of the workspace, a list that go list knows.
func list(t *testing.T, field string) map[string][]string {
	workspace, err := filepath.Abs("../../go.work")
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, "work")
	cmd.Env = append(os.Environ(), "GOWORK="+workspace) // also when the test runs with GOWORK=off
	out, err := cmd.Output()
	require.NoError(t, err)
	packages := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		if pkg, ok := strings.CutPrefix(fields[0], module); ok {
			packages[pkg] = fields[1:]
		}
	}
	require.Contains(t, packages, "kmon")
	require.Contains(t, packages, "examples/demo")
	return packages
}

func TestImportsPointDown(t *testing.T) {
	for pkg, imports := range list(t, "Imports") {
		for _, path := range imports {
			imported, own := strings.CutPrefix(path, module)
			switch {
			case pkg == "kmon/health":
				assert.NotContains(t, strings.Split(path, "/")[0], ".", "health uses only the standard library")
			case !own:
			case layer(imported) == layer(pkg):
				assert.Contains(t, "/"+imported, "/internal/", "%s imports its sibling", pkg)
			default:
				assert.Less(t, layer(imported), layer(pkg), "%s imports %s", pkg, imported)
			}
		}
	}
}

func TestOnlyTheKitsLinkHeavyDependencies(t *testing.T) {
	for pkg, deps := range list(t, "Deps") {
		if layer(pkg) >= layer("kmon/kmontest") || pkg == "internal/test/collected" { // only tests import that
			continue
		}
		for _, dep := range deps {
			for _, heavy := range []string{"go.opentelemetry.io/otel/sdk", "prometheus", "kfake", "testify"} {
				assert.NotContains(t, dep, heavy, "linked by %s", pkg)
			}
		}
	}
}

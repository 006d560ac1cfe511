package layout_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const (
	module    = "example.com/kmon"
	tableFile = "internal/layout/table_test.go"
)

// A goPackage is what go list says of a package's code, without its tests.
type goPackage struct {
	ImportPath string
	Imports    []string
	Deps       []string // all that it links, directly or not
}

// checkPackage returns a sentence for each way in which a package departs from the table.
func checkPackage(pkg goPackage) (problems []string) {
	name, _ := folderOf(pkg.ImportPath)
	i := slices.IndexFunc(table, func(r row) bool { return matchesAny(r.packages, name) })
	if i < 0 {
		return []string{fmt.Sprintf("%s is not in the layout: move its code, or give it a row in %s and in docs/architecture.md", name, tableFile)}
	}
	for _, path := range pkg.Imports {
		imported, own := folderOf(path)
		if own && !matchesAny(table[i].imports, imported) {
			problems = append(problems, fmt.Sprintf("%s imports %s, which its row in %s does not allow", name, imported, tableFile))
		}
	}
	// One is enough to name, since a module's packages come by the dozen.
	if j := slices.IndexFunc(pkg.Deps, table[i].outside.refuses); j >= 0 {
		problems = append(problems, fmt.Sprintf("%s links %s, directly or not, which its row in %s does not allow", name, pkg.Deps[j], tableFile))
	}
	return problems
}

// checkTopLevel returns a sentence for each entry that does not belong in the repository's root.
func checkTopLevel(entries []string) (problems []string) {
	for _, name := range entries {
		if !strings.HasPrefix(name, ".") && !slices.Contains(topLevel, name) {
			problems = append(problems, fmt.Sprintf("%s does not belong at the top level: move it, or list it in %s", name, tableFile))
		}
	}
	return problems
}

// folderOf returns the folder of one of kmon's packages, and false for any other package.
func folderOf(importPath string) (folder string, own bool) {
	if importPath == module {
		return ".", true
	}
	return strings.CutPrefix(importPath, module+"/")
}

func matchesAny(patterns []string, folder string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		parent, withChildren := strings.CutSuffix(pattern, "/...")
		if !withChildren {
			return folder == pattern
		}
		return parent == "." || strings.HasPrefix(folder+"/", parent+"/")
	})
}

func (o outside) refuses(importPath string) bool {
	host, _, _ := strings.Cut(importPath, "/")
	isStandard := !strings.Contains(host, ".")
	if _, own := folderOf(importPath); own || isStandard {
		return false
	}
	isHeavy := slices.ContainsFunc(heavyModules, func(part string) bool { return strings.Contains(importPath, part) })
	switch o {
	case anyModule:
		return false
	case noHeavyModules:
		return isHeavy
	case sdkAlone:
		return isHeavy && !strings.HasPrefix(importPath, "go.opentelemetry.io/otel/sdk")
	case noOpenTelemetry:
		return isHeavy || host == "go.opentelemetry.io"
	default:
		return true
	}
}

func TestTheCheckNamesEachDeparture(t *testing.T) {
	const (
		kgo     = "github.com/twmb/franz-go/pkg/kgo"
		otelAPI = "go.opentelemetry.io/otel/metric"
		otelSDK = "go.opentelemetry.io/otel/sdk/metric"
	)
	for _, c := range []struct {
		pkg     string
		imports string // one of kmon's packages, if any
		links   string
		want    string // a part of the only problem, or empty for none
	}{
		{pkg: "kmon/kmonview", links: otelSDK},
		{pkg: "kmon/kmonview", links: "github.com/prometheus/client_golang/prometheus", want: "prometheus"},
		{pkg: "util", want: "util is not in the layout"},
		{pkg: "internal/util", want: "internal/util is not in the layout"},
		{pkg: "hooks/internal/stray", want: "hooks/internal/stray is not in the layout"},
		{pkg: "examples2", want: "examples2 is not in the layout"},
		{pkg: "examples/new", imports: "kmon/kmontest", links: otelSDK},

		{pkg: "lag", imports: "hooks", want: "lag imports hooks"},
		{pkg: "hooks", imports: "internal/test/workload", want: "hooks imports internal/test/workload"},
		{pkg: "hooks/internal/producer", imports: "hooks/internal/fetcher", want: "hooks/internal/producer imports hooks/internal/fetcher"},
		{pkg: "hooks/internal/producer", imports: "hooks/internal/topology", links: kgo},
		{pkg: "kmon", imports: "kmon/internal/page", links: otelAPI},

		{pkg: "hooks/internal/membership", links: otelAPI, want: "hooks/internal/membership links " + otelAPI},
		{pkg: "kmon", links: otelSDK, want: "kmon links " + otelSDK},
		{pkg: "kmon/health", links: kgo, want: "kmon/health links " + kgo},
		{pkg: "kmon/health", links: "log/slog"},
	} {
		pkg := goPackage{ImportPath: module + "/" + c.pkg, Deps: strings.Fields(c.links)}
		if c.imports != "" {
			pkg.Imports = []string{module + "/" + c.imports}
		}
		problems := checkPackage(pkg)
		if c.want == "" {
			assert.Empty(t, problems, "%+v", c)
		} else if assert.Len(t, problems, 1, "%+v", c) {
			assert.Contains(t, problems[0], c.want)
		}
	}
}

func TestTheCheckNamesAStrayTopLevelEntry(t *testing.T) {
	problems := checkTopLevel([]string{".ci", "README.md", "hooks", "scripts"})
	if assert.Len(t, problems, 1) {
		assert.Contains(t, problems[0], "scripts does not belong at the top level")
	}
}

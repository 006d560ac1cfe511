// Package layout_test checks that the repository has the structure that
// docs/architecture.md describes. table_test.go says what each package may import.
package layout_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/internal/test/repository"
)

const root = "../.."

func TestPackagesFollowTheTable(t *testing.T) {
	for _, pkg := range listPackages(t) {
		for _, problem := range checkPackage(pkg) {
			t.Error(problem)
		}
	}
}

func TestTheManualHasARowForEachPackageBelowThoseThatItImports(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(root, "docs/architecture.md"))
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "\n## Layout\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var rows []string
	for _, match := range regexp.MustCompile("(?m)^\\| `(.+?)` \\|").FindAllStringSubmatch(section, -1) {
		rows = append(rows, match[1])
	}
	rowOf := func(folder string) int {
		return slices.IndexFunc(rows, func(row string) bool { return matchesAny(only(row), folder) })
	}

	unused := slices.Clone(rows)
	for _, pkg := range listPackages(t) {
		folder, _ := folderOf(pkg.ImportPath)
		if folder == "." || !assert.GreaterOrEqual(t, rowOf(folder), 0, "give %s a row in docs/architecture.md", folder) {
			continue
		}
		unused = slices.DeleteFunc(unused, func(row string) bool { return row == rows[rowOf(folder)] })
		for _, path := range pkg.Imports {
			if imported, own := folderOf(path); own {
				assert.LessOrEqual(t, rowOf(imported), rowOf(folder), "%s imports %s, whose row is below its own", folder, imported)
			}
		}
	}
	assert.Empty(t, unused, "these rows name no package")
}

func TestTheTopLevelHoldsOnlyWhatIsListed(t *testing.T) {
	entries, err := os.ReadDir(root)
	require.NoError(t, err)
	var names []string
	for _, entry := range entries {
		if !isIgnoredByGit(t, entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	require.Contains(t, names, "go.work")
	for _, problem := range checkTopLevel(names) {
		t.Error(problem)
	}
}

// isIgnoredByGit lets a profile or a test binary lie in the root.
func isIgnoredByGit(t *testing.T, name string) bool {
	patterns, err := os.ReadFile(filepath.Join(root, ".gitignore"))
	require.NoError(t, err)
	return slices.ContainsFunc(strings.Fields(string(patterns)), func(pattern string) bool {
		matched, err := filepath.Match(strings.Trim(pattern, "/"), name)
		return err == nil && matched
	})
}

// listPackages returns the packages of every module in the workspace.
func listPackages(t *testing.T) (packages []goPackage) {
	repository.DependOn(t, root)
	workspace, err := filepath.Abs(filepath.Join(root, "go.work"))
	require.NoError(t, err)
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "go", "list", "-json=ImportPath,Imports,Deps", "work")
	cmd.Env = append(os.Environ(), "GOWORK="+workspace) // also when the test runs with GOWORK=off
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())

	var paths []string
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var pkg goPackage
		require.NoError(t, decoder.Decode(&pkg))
		packages = append(packages, pkg)
		paths = append(paths, pkg.ImportPath)
	}
	require.Subset(t, paths, []string{module + "/kmon", module + "/examples/demo"})
	return packages
}

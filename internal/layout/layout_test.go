// Package layout_test checks that the repository has the structure that
// docs/architecture.md describes. table_test.go says what each package may import.
package layout_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const root = "../.."

func TestPackagesFollowTheTable(t *testing.T) {
	for _, pkg := range listPackages(t) {
		for _, problem := range checkPackage(pkg) {
			t.Error(problem)
		}
	}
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
	dependOnEveryFolder(t)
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

// dependOnEveryFolder makes go test run the test again after any file has changed.
// Its cache notes the folders that a test lists, but not what a child process reads.
func dependOnEveryFolder(t *testing.T) {
	require.NoError(t, filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return err
	}))
}

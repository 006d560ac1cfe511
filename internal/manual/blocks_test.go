package manual_test

import (
	"fmt"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/internal/test/repository"
)

// A Go block is either a whole file, or imports followed by top-level declarations.
// It is compiled on its own, and nothing is added to it but a package clause.
func TestEveryGoBlockCompiles(t *testing.T) {
	repository.DependOn(t, repositoryRoot(t))
	output, err := compileBlocks(t, readManual(t))
	require.NoError(t, err, output)
}

func TestABrokenBlockIsReportedWithItsPageAndLine(t *testing.T) {
	tests := []struct {
		name string
		// code begins on line 4 of its page.
		code string
		want string
	}{
		{
			name: "an import is missing",
			code: `var _ = kmon.New`,
			want: `page\.md:4:\S* undefined: kmon`,
		},
		{
			name: "a name does not exist",
			code: "import \"example.com/kmon/kmon/health\"\n\nvar _ = health.NoSuchCode",
			want: `page\.md:6:\S* undefined: health.NoSuchCode`,
		},
		{
			name: "a statement is outside a function",
			code: `answer := 42`,
			want: `page\.md:4:\S* syntax error`,
		},
		{
			name: "a whole file has a mistake",
			code: "package main\n\nfunc main() { missing() }",
			want: `page\.md:6:\S* undefined: missing`,
		},
		{
			name: "a package is not for users",
			code: `import _ "example.com/kmon/internal/text"`,
			want: `page\.md:4:\S* use of internal package`,
		},
		{
			name: "a build constraint hides the block",
			code: "//go:build ignore\n\npackage main",
			want: `build constraints exclude all Go files in \S*page\.md-4`,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			broken := writePage(t, t.TempDir(), "page.md", "# Title\n\n'''go\n"+test.code+"\n'''\n")
			output, err := compileBlocks(t, []page{broken})
			require.Error(t, err)
			assert.Regexp(t, test.want, output)
		})
	}
}

// compileBlocks builds each Go block as a package of its own, all in one run of the
// go command, and returns what that printed.
func compileBlocks(t *testing.T, pages []page) (output string, err error) {
	t.Helper()
	module := newUserModule(t)

	// The packages are named one by one, because ./... would silently leave out a
	// block that has a build constraint.
	var packages []string
	for _, page := range pages {
		for _, block := range page.blocks {
			if block.language != "go" {
				continue
			}
			dir := fmt.Sprintf("%s-%d", filepath.Base(page.path), block.firstLine)
			require.NoError(t, os.Mkdir(filepath.Join(module, dir), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(module, dir, "block.go"), goFile(page, block), 0o600))
			packages = append(packages, "./"+dir)
		}
	}
	require.NotEmpty(t, packages, "no Go block was found")

	args := append([]string{"build", "-tags", "synctests", "-o", os.DevNull}, packages...)
	printed, err := goCommand(t, module, args...).CombinedOutput()
	return string(printed), err
}

// goFile returns a block as a source file. Its line directive makes the compiler
// report positions in the page.
func goFile(page page, block block) []byte {
	source := fmt.Sprintf("//line %s:%d\n%s", page.path, block.firstLine, block.text)
	_, err := parser.ParseFile(token.NewFileSet(), "", block.text, parser.PackageClauseOnly)
	if err != nil {
		source = "package block\n" + source
	}
	return []byte(source)
}

// newUserModule returns the directory of an empty module that stands for a user's.
// It shares a workspace with the library and the examples, so it can import whatever
// they require without a download of its own, but none of their internal packages.
func newUserModule(t *testing.T) string {
	t.Helper()
	root := repositoryRoot(t)
	module := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(module, "go.mod"), []byte("module user\n\ngo 1.26.0\n"), 0o600))

	// Without these checksums the go command would look them up on the network.
	checksums, err := os.ReadFile(filepath.Join(root, "go.work.sum"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(module, "go.work.sum"), checksums, 0o600))

	// With the same modules as the repository's workspace, the same versions are
	// selected, and the build cache has them already.
	list := goCommand(t, root, "list", "-m", "-f", "{{.Dir}}")
	dirs, err := list.Output()
	require.NoError(t, err)
	args := append([]string{"work", "init", "."}, strings.Split(strings.TrimSpace(string(dirs)), "\n")...)
	printed, err := goCommand(t, module, args...).CombinedOutput()
	require.NoError(t, err, string(printed))
	return module
}

// goCommand runs in the workspace at dir, even if the test runs with GOWORK=off.
func goCommand(t *testing.T, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "GOWORK="+filepath.Join(dir, "go.work"))
	return cmd
}

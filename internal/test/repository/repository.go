// Package repository serves the tests that check the whole repository.
package repository

import (
	"io/fs"
	"path/filepath"
	"testing"
)

// DependOn makes go test run the test again after any file below root has changed.
// Its cache notes the folders that a test lists, but not what a child process reads.
func DependOn(t testing.TB, root string) {
	t.Helper()
	err := filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

//go:build !synctests

package kmontest_test

import (
	"os"
	"os/exec"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/kmon/kmontest"
)

func TestABubbleWithoutTheTagFailsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &recorder{TB: t}
		assert.Contains(t, r.failure(func() { kmontest.New(r) }), "-tags synctests")
		_, err := kmontest.NewCluster()
		assert.ErrorContains(t, err, "-tags synctests")
	})
}

// Virtual takes a real *testing.T, so its failure needs a process of its own.
func TestVirtualWithoutTheTagFailsAtOnce(t *testing.T) {
	const inChild = "KMONTEST_CHILD"
	if os.Getenv(inChild) != "" {
		kmontest.Virtual(t, func(*testing.T) {})
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), inChild+"=1")
	output, err := child.CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(output), "-tags synctests")
}

package stacktag

import (
	"errors"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func stackUnder(tag Tag) []uintptr {
	stack := make([]uintptr, 32)
	_ = tag.Call(func() error {
		stack = stack[:runtime.Callers(1, stack)]
		return nil
	})
	return stack
}

// This fails if a compiler ever merges the call sites.
func TestAStackShowsItsOwnTagAndNoOther(t *testing.T) {
	for own := range Count {
		stack := stackUnder(Tag(own))
		for other := range Count {
			want := -1
			if other == own && Tag(own) != None {
				want = 1
			}
			if got := Tag(other).Index(stack); got != want {
				require.Equal(t, want, got, "tag %d in the stack of %d", other, own)
			}
		}
	}
}

func TestCallReturnsTheErrorAndAllocatesNothing(t *testing.T) {
	failure := errors.New("failed")
	var got error
	allocations := testing.AllocsPerRun(100, func() { got = Tag(200).Call(func() error { return failure }) })
	assert.Same(t, failure, got)
	assert.Zero(t, allocations)
}

func TestEachTagHasOneHolder(t *testing.T) {
	for want := 1; want < Count; want++ {
		tag := Take()
		t.Cleanup(tag.Release)
		require.Equal(t, Tag(want), tag)
	}
	assert.Equal(t, None, Take())

	Tag(7).Release()
	assert.Equal(t, Tag(7), Take())
}

package kmontest

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

var errNeedsTag = errors.New("virtual time needs `go test -tags synctests`: " +
	"without the tag franz-go waits on mutexes, which stops a synctest bubble's clock and hangs the test")

// Virtual runs test in virtual time, in a [synctest] bubble: the clock jumps
// whenever every goroutine is waiting, so minutes pass in milliseconds. It needs
// `go test -tags synctests`, and fails at once without the tag.
//
// As in any bubble, test must not call t.Run or t.Parallel, and the goroutines
// that it starts must end with it. Have them watch t.Context().
func Virtual(t *testing.T, test func(t *testing.T)) {
	if t == nil {
		panic("kmontest: Virtual: t is nil")
	}
	t.Helper()
	if test == nil {
		t.Fatal("kmontest: Virtual: the test function is nil")
	}
	if !builtForVirtualTime {
		t.Fatalf("kmontest: %v", errNeedsTag)
	}
	synctest.Test(t, test)
}

// inBubble reports whether the caller is in a synctest bubble. It relies on a bubble's clock
// having no monotonic reading, since package synctest has no way to ask that does not panic or block.
func inBubble() bool {
	return !strings.Contains(time.Now().String(), " m=")
}

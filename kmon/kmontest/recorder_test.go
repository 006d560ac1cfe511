package kmontest_test

import (
	"fmt"
	"runtime"
	"testing"
)

// A recorder is a test whose fatal failures are kept instead of reported.
type recorder struct {
	testing.TB
	fatal string
}

func (r *recorder) Fatal(args ...any) {
	r.fatal = fmt.Sprint(args...)
	runtime.Goexit()
}

// failure returns the message with which f stopped the test, if it did.
func (r *recorder) failure(f func()) string {
	r.fatal = ""
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
	return r.fatal
}

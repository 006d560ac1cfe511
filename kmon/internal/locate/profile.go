package locate

import (
	"bytes"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
)

// A Profile has the stacks of all goroutines at one moment.
type Profile struct {
	stacks  []stack
	symbols symbols
}

// A stack is what some goroutines have in common.
type stack struct {
	goroutines int
	// addresses and frames correspond, and have the innermost first.
	addresses []uintptr
	frames    []frame
}

// TakeProfile pauses the process only for two instants, however many goroutines it has.
//
// Of the ways that do not stop it throughout, runtime.GoroutineProfile keeps only 32 frames
// of a stack. This one keeps 128, or what GODEBUG=profstackdepth says.
func TakeProfile() Profile {
	reader := profileReader{goroutines: map[string]int{}}
	const asText = 1
	_ = pprof.Lookup("goroutine").WriteTo(&reader, asText) // only the writer could fail

	profile := Profile{symbols: symbols{}}
	for list, goroutines := range reader.goroutines {
		s := profile.symbols.stack(parseAddresses(list))
		s.goroutines = goroutines
		profile.stacks = append(profile.stacks, s)
	}
	return profile
}

// A profileReader keeps only the lines such as "2 @ 0x47e2ce 0x41a0b3". The others have the
// application's profiler labels, which may be private, and can be as many as the goroutines.
type profileReader struct {
	line       []byte         // as much of it as has been written
	goroutines map[string]int // by list of addresses
}

func (r *profileReader) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		r.line = append(r.line, part...)
		if bytes.HasSuffix(part, []byte("\n")) {
			r.readLine()
			r.line = r.line[:0]
		}
	}
	return len(p), nil
}

func (r *profileReader) readLine() {
	count, addresses, found := bytes.Cut(r.line, []byte(" @"))
	if !found {
		return
	}
	if n, err := strconv.Atoi(string(count)); err == nil {
		r.goroutines[string(addresses)] += n
	}
}

func parseAddresses(list string) []uintptr {
	var addresses []uintptr
	for field := range strings.FieldsSeq(list) {
		if address, err := strconv.ParseUint(field, 0, 64); err == nil {
			addresses = append(addresses, uintptr(address))
		}
	}
	return addresses
}

// isCutOff reports whether the outer frames are missing. A whole stack ends in runtime.goexit.
func (s stack) isCutOff() bool {
	return len(s.frames) == 0 || s.frames[len(s.frames)-1].function != "runtime.goexit"
}

// index returns the place of a function's innermost frame, or -1.
func (s stack) index(function string) int {
	return slices.IndexFunc(s.frames, func(f frame) bool { return f.function == function })
}

func (s stack) has(function string) bool { return s.index(function) >= 0 }

// goroutinesIn counts those that have the function on their stack.
func (p Profile) goroutinesIn(function string) (n int) {
	for _, s := range p.stacks {
		if s.has(function) {
			n += s.goroutines
		}
	}
	return n
}

package locate

import (
	"fmt"
	"net/url"
	"path"
	"regexp"
	"runtime"
	"strings"
)

// A frame is one call on a stack. An inlined call is one too.
type frame struct {
	function string // in full, as in example.com/billing.(*Store).save
	file     string
	line     int
	origin   origin
	module   string // equal for the frames of one dependency, and empty for all others
	// kmonInternal is set for the frames that kmon puts between Job.Do and the application's function.
	kmonInternal bool
}

// symbols remembers the frame at each return address, since most are on many stacks.
type symbols map[uintptr]frame

func (known symbols) stack(addresses []uintptr) stack {
	frames := make([]frame, len(addresses))
	for i, address := range addresses {
		f, ok := known[address]
		if !ok {
			// The runtime gives each inlined call an address of its own, so one is enough.
			symbol, _ := runtime.CallersFrames([]uintptr{address}).Next()
			f = thisBuild().frame(symbol.Function, symbol.File, symbol.Line)
			known[address] = f
		}
		frames[i] = f
	}
	return stack{addresses: addresses, frames: frames}
}

var majorVersion = regexp.MustCompile(`^v([2-9]|[1-9][0-9]+)$`)

// String returns the frame as in "billing.saveOrder (orders.go:42)".
func (f frame) String() string {
	importPath, name := splitFunction(f.function)
	parent, pkg := path.Split(importPath)
	if parent != "" && majorVersion.MatchString(pkg) {
		pkg = path.Base(parent)
	}
	return fmt.Sprintf("%s.%s (%s:%d)", pkg, name, path.Base(f.file), f.line)
}

// splitFunction relies on the linker, which escapes the dots after an import path's last
// slash, and on the runtime, which prints type arguments as [...].
func splitFunction(function string) (importPath, name string) {
	parent, last := path.Split(function)
	pkg, name, _ := strings.Cut(last, ".")
	if unescaped, err := url.PathUnescape(pkg); err == nil {
		pkg = unescaped
	}
	return parent + pkg, name
}

// isRuntime is also true of a frame of C code, which has no name.
func (f frame) isRuntime() bool {
	importPath, _ := splitFunction(f.function)
	return importPath == "" || importPath == "runtime" || strings.HasPrefix(importPath, "internal/runtime/")
}

func (f frame) isApplication() bool { return f.origin != library }

// closureSuffix matches what the compiler adds to a function's name to name the code inside it.
var closureSuffix = regexp.MustCompile(`(\.func|-range)[0-9]+([.-].*)?$`)

// declaration returns the name of the top-level function that the frame's code is written in.
func (f frame) declaration() string { return closureSuffix.ReplaceAllString(f.function, "") }

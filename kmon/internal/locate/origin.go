package locate

import (
	"path"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

// An origin says whose code a frame is.
type origin int

const (
	// library is the standard library, franz-go, kmon, and what the compiler generates.
	library origin = iota
	// dependency is any other module that was downloaded or vendored.
	dependency
	// service is the main module, and the modules that were built from a folder beside it.
	service
)

const franzGo = "github.com/twmb/franz-go"

// A build says where the program's sources were. Frames are judged mainly by their files,
// because a closure is named after the function that its own function was inlined into.
type build struct {
	// standardRoot and kmonRoot begin the file names of each. Under -trimpath the first is empty.
	standardRoot, kmonRoot string
	// main and modules, which includes main, are empty if the program has no build information.
	main    debug.Module
	modules []string
}

var thisBuild = sync.OnceValue(func() build {
	var addresses [2]uintptr
	runtime.Callers(0, addresses[:])
	frames := runtime.CallersFrames(addresses[:])
	inRuntime, _ := frames.Next()
	here, _ := frames.Next()
	b := build{
		standardRoot: strings.TrimSuffix(path.Dir(inRuntime.File), "runtime"),
		kmonRoot:     strings.TrimSuffix(path.Dir(here.File), "kmon/internal/locate"),
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.main = info.Main
		b.modules = append(b.modules, info.Main.Path)
		for _, module := range info.Deps {
			b.modules = append(b.modules, module.Path)
		}
	}
	return b
})

func (b build) frame(function, file string, line int) frame {
	f := frame{function: function, file: file, line: line}
	importPath, _ := splitFunction(function)
	isGenerated := !strings.Contains(file, "/")
	isFranzGo := isWithin(importPath, franzGo) || franzGoFile.MatchString(file)
	switch {
	case strings.HasSuffix(file, "_test.go"):
		f.origin = service
	case isGenerated, isFranzGo, b.isStandard(file):
		f.origin = library
	case strings.HasPrefix(file, b.kmonRoot):
		f.origin = originInKmon(strings.TrimPrefix(file, b.kmonRoot))
		f.kmonInternal = f.origin == library && isWithin(file, b.kmonRoot+"internal")
	default:
		f.origin = service
		f.module = b.dependencyOf(importPath, file)
		if f.module != "" {
			f.origin = dependency
		}
	}
	return f
}

var franzGoFile = regexp.MustCompile(`(^|/)` + regexp.QuoteMeta(franzGo) + `[/@]`)

func (b build) isStandard(file string) bool {
	if b.standardRoot != "" {
		return strings.HasPrefix(file, b.standardRoot)
	}
	// Under -trimpath a file's name begins with its import path, and a module's may lack a dot too.
	first, _, _ := strings.Cut(file, "/")
	if first == "" || strings.Contains(first, ".") || strings.Contains(file, "@") {
		return false
	}
	return !slices.ContainsFunc(b.modules, func(module string) bool { return isWithin(file, module) })
}

// kmonLibrary has the folders of kmon that a service can link.
var kmonLibrary = []string{"assign", "hooks", "internal", "kmon", "lag"}

// originInKmon takes a file name that is relative to kmon's root.
func originInKmon(file string) origin {
	first, _, _ := strings.Cut(file, "/")
	if slices.Contains(kmonLibrary, first) && !isWithin(file, "internal/test") {
		return library
	}
	return service
}

// versionedFolder matches a file's name up to the folder of its module, in the module cache
// or under -trimpath.
var versionedFolder = regexp.MustCompile(`^.*@(v[0-9]+\.[^/]*)/`)

// dependencyOf returns something that identifies the file's module, or "" if that is the service's.
func (b build) dependencyOf(importPath, file string) string {
	if folder := versionedFolder.FindStringSubmatch(file); folder != nil {
		// The main module is in the cache too, if the program came from "go install".
		inMain := importPath == "main" || isWithin(importPath, b.main.Path)
		if inMain && folder[1] == b.main.Version {
			return ""
		}
		return folder[0]
	}
	// The service may have a folder of this name too, above its own code or inside it.
	_, vendored, found := strings.Cut(file, "/vendor/")
	if !found || strings.Contains(importPath, "/vendor/") || isWithin(vendored, b.main.Path) {
		return ""
	}
	for _, module := range b.modules {
		if isWithin(vendored, module) {
			return module
		}
	}
	if path.Dir(vendored) == importPath {
		return importPath
	}
	return ""
}

func isWithin(name, folder string) bool {
	return folder != "" && (name == folder || strings.HasPrefix(name, folder+"/"))
}

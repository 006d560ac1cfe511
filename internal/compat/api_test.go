package compat_test

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"iter"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "example.com/kmon"

// An api is the packages that users can import.
type api []*types.Package

func load(t *testing.T) (public api) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}",
		module+"/hooks/...", module+"/lag/...", module+"/assign/...", module+"/kmon/...").Output()
	require.NoError(t, err)
	exports := map[string]string{}
	for line := range strings.Lines(string(out)) {
		pkg, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[pkg] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(pkg string) (io.ReadCloser, error) { return os.Open(exports[pkg]) })
	for _, line := range inSource(t, "", `(?m)^package (\w+)`) {
		dir, _, _ := strings.Cut(line, " ")
		path := module + "/" + dir
		if exports[path] == "" || strings.Contains(path, "/internal/") {
			continue
		}
		pkg, err := compiled.Import(path)
		require.NoError(t, err)
		if !slices.Contains(public, pkg) {
			public = append(public, pkg)
		}
	}
	return public
}

// exported yields each exported object with its qualified name.
func (a api) exported() iter.Seq2[string, types.Object] {
	return func(yield func(string, types.Object) bool) {
		for _, pkg := range a {
			for _, name := range pkg.Scope().Names() {
				object := pkg.Scope().Lookup(name)
				if !object.Exported() {
					continue
				}
				if !yield(pkg.Name()+"."+name, object) {
					return
				}
			}
		}
	}
}

// typeString formats a type without the names of parameters, which may change.
func typeString(t types.Type) string {
	if s, ok := t.(*types.Signature); ok {
		unnamed := func(tuple *types.Tuple) *types.Tuple {
			var vars []*types.Var
			for v := range tuple.Variables() {
				vars = append(vars, types.NewParam(token.NoPos, nil, "", v.Type()))
			}
			return types.NewTuple(vars...)
		}
		t = types.NewSignatureType(nil, nil, nil, unnamed(s.Params()), unnamed(s.Results()), s.Variadic())
	}
	return types.TypeString(t, (*types.Package).Name)
}

func (a api) declarations() (lines []string) {
	for name, object := range a.exported() {
		switch object := object.(type) {
		case *types.Const:
			if name == "kmon.Version" {
				lines = append(lines, name+" const")
			} else {
				lines = append(lines, fmt.Sprintf("%s const %s = %s", name, typeString(object.Type()), object.Val().ExactString()))
			}
		case *types.TypeName:
			lines = append(lines, describeType(name, object.Type())...)
		default:
			lines = append(lines, name+" "+typeString(object.Type()))
		}
	}
	return lines
}

func describeType(name string, t types.Type) (lines []string) {
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		lines = append(lines, name+" struct")
		for field := range underlying.Fields() {
			if field.Exported() {
				lines = append(lines, fmt.Sprintf("%s.%s field %s", name, field.Name(), typeString(field.Type())))
			}
		}
	case *types.Interface:
		// All methods share one line, so that adding one counts as a change. It would
		// break users who implement the interface, unless it is sealed.
		var methods []string
		for method := range underlying.Methods() {
			if !method.Exported() {
				methods = []string{"sealed"}
				break
			}
			methods = append(methods, method.Name())
		}
		lines = append(lines, fmt.Sprint(name, " interface ", methods))
	default:
		lines = append(lines, name+" type "+typeString(underlying))
	}
	for receiver, t := range map[string]types.Type{"value": t, "pointer": types.NewPointer(t)} {
		for method := range types.NewMethodSet(t).Methods() {
			if method.Obj().Exported() {
				lines = append(lines, fmt.Sprintf("%s.%s on a %s %s", name, method.Obj().Name(), receiver, typeString(method.Type())))
			}
		}
	}
	return lines
}

// jsonFields lists the tagged and the embedded fields of each struct.
func (a api) jsonFields() (lines []string) {
	for name, object := range a.exported() {
		s, isStruct := object.Type().Underlying().(*types.Struct)
		_, isType := object.(*types.TypeName)
		if !isType || !isStruct {
			continue
		}
		for i := range s.NumFields() {
			field := s.Field(i)
			if tag, tagged := reflect.StructTag(s.Tag(i)).Lookup("json"); tagged && tag != "-" {
				lines = append(lines, fmt.Sprintf("%s %q %s", name, tag, typeString(field.Type())))
			} else if !tagged && field.Embedded() && field.Exported() {
				lines = append(lines, name+" includes "+typeString(field.Type()))
			}
		}
	}
	return lines
}

// Package clientconfig reads the client.properties that Kafka's own tools take with
// --command-config. docs/tools.md says which settings count.
//
// A setting is checked only when it is asked for, so one that is not used is no error. No
// error quotes a key or a value from the file, since a password can land anywhere in it.
package clientconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 16 << 20

// A File holds a client's settings. The zero File has none.
type File struct {
	values map[string]string // trimmed, as Kafka trims them
}

// Read reads a properties file. It is UTF-8, unless a byte order mark says UTF-16.
func Read(path string) (File, error) {
	content, err := readFile(path)
	if err != nil {
		return File{}, err
	}
	return parse(content)
}

func parse(content []byte) (File, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content)
	if err != nil || bytes.ContainsRune(text, 0) {
		return File{}, errors.New("it is not text; give a properties file, saved as UTF-8")
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	loaded, err := loader.LoadBytes([]byte(normalize(string(text))))
	if err != nil {
		return File{}, syntaxError(err)
	}
	file := File{values: map[string]string{}}
	for _, key := range loaded.Keys() {
		value, _ := loaded.Get(key)
		file.values[strings.TrimFunc(key, isBlank)] = strings.TrimFunc(value, isBlank)
	}
	return file, nil
}

// syntaxError keeps only the line number of the library's error, which may quote the line.
func syntaxError(err error) error {
	const problem = `is malformed; \u needs four hex digits, and a backslash is written as \\`
	var line int
	if _, err := fmt.Sscanf(err.Error(), "properties: Line %d:", &line); err != nil {
		return errors.New("a setting " + problem)
	}
	return fmt.Errorf("the setting on line %d %s", line, problem)
}

// readFile leaves the path out of its errors.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, withoutPath(err)
	}
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("the file is larger than %d MiB", maxFileBytes>>20)
	}
	return content, nil
}

func withoutPath(err error) error {
	if pathErr, hasPath := errors.AsType[*fs.PathError](err); hasPath {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read the file: %w", err)
}

// get returns a setting, which is empty if the file lacks it.
func (f File) get(key string) (string, error) {
	value := f.values[key]
	return value, f.checkLiteral(key, value)
}

// checkLiteral refuses a value, or a part of one, that is not what its writer meant to be used.
func (f File) checkLiteral(key, value string) error {
	// Kafka replaces a placeholder only if the file declares its provider.
	isUsed := func(provider string) bool { return strings.Contains(value, "${"+provider+":") }
	switch {
	case slices.ContainsFunc(splitList(f.values["config.providers"]), isUsed):
		return fmt.Errorf("%s has a placeholder for config.providers, which are not supported; write the value itself, or override it with a flag", key)
	case strings.ContainsRune(value, '\uFFFD'):
		return fmt.Errorf(`%s is not valid UTF-8; save the file as UTF-8, or write such characters as \uXXXX`, key)
	}
	return nil
}

// checkNoPlugin refuses a setting that names a Java class, other than Kafka's own default.
func (f File) checkNoPlugin(key, defaultClass, wayOut string) error {
	if class := f.values[key]; class != "" && !strings.HasSuffix(class, defaultClass) {
		return fmt.Errorf("%s names a Java class, which cannot run here; %s", key, wayOut)
	}
	return nil
}

func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || isBlank(r) })
}

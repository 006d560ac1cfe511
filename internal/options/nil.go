package options

import (
	"errors"
	"reflect"
)

// ErrNilContext is for a method that was given no context.
var ErrNilContext = errors.New("the context is nil")

// IsNil reports whether an interface is nil or holds a nil pointer, which compares
// unequal to nil and panics at its first use. Only reflection can see the latter.
func IsNil[T any](argument T) bool {
	v := reflect.ValueOf(argument)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}

package options

import (
	"errors"
	"fmt"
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

// NotNil checks the argument of an option. what names it in the error, as in "provider".
func NotNil[T any](option, what string, argument T) error {
	if IsNil(argument) {
		return fmt.Errorf("%s: the %s is nil", option, what)
	}
	return nil
}

// Apply applies each option to a configuration, and stops at the first that is nil or
// fails. apply is the option type's method, such as Option.apply.
func Apply[Option comparable, Config any](config *Config, opts []Option, apply func(Option, *Config) error) error {
	var none Option
	for _, opt := range opts {
		if opt == none {
			return errors.New("an option is nil")
		}
		if err := apply(opt, config); err != nil {
			return err
		}
	}
	return nil
}

package options

import (
	"errors"
	"fmt"
	"reflect"
	"time"
)

// This file checks what users pass to kmon's own options and functions. The parameter
// named option is the name of the function, such as "WithGrace", and begins the error.

var (
	// ErrNilContext is for a method that was given a nil context.
	ErrNilContext = errors.New("the context is nil")
	// ErrNilOption is for a list of options that holds a nil.
	ErrNilOption = errors.New("an option is nil")
)

// Apply applies each option to a configuration, and stops at the first that is nil or
// fails. apply is the option type's method, such as Option.apply.
func Apply[Option comparable, Config any](config *Config, opts []Option, apply func(Option, *Config) error) error {
	var none Option
	for _, opt := range opts {
		if opt == none {
			return ErrNilOption
		}
		if err := apply(opt, config); err != nil {
			return err
		}
	}
	return nil
}

// Threshold checks a duration that must be positive.
func Threshold(option string, d time.Duration) error {
	if d <= 0 {
		return fmt.Errorf("%s: %v is not positive", option, d)
	}
	return HasUnit(option, d)
}

// NotNegative checks a duration for which 0 is allowed.
func NotNegative(option string, d time.Duration) error {
	if d < 0 {
		return fmt.Errorf("%s: %v is negative", option, d)
	}
	return HasUnit(option, d)
}

// Between checks a duration that has a range, with both ends included.
func Between(option string, d, shortest, longest time.Duration) error {
	if err := HasUnit(option, d); err != nil {
		return err
	}
	if d < shortest || d > longest {
		return fmt.Errorf("%s: %v is not between %v and %v", option, d, shortest, longest)
	}
	return nil
}

// HasUnit refuses a positive duration under 1 ms. No setting of kmon's makes sense at
// that scale, so the user has left out the unit, perhaps in copying the milliseconds of
// a Java client's setting.
func HasUnit(option string, d time.Duration) error {
	if d > 0 && d < time.Millisecond {
		return fmt.Errorf("%s: %v is less than 1ms; a number without a unit counts nanoseconds, so write %d * time.Millisecond or %[3]d * time.Second",
			option, d, int64(d))
	}
	return nil
}

// NotNil checks the argument of an option. what names it in the error, as in "provider".
func NotNil[T any](option, what string, argument T) error {
	if IsNil(argument) {
		return fmt.Errorf("%s: the %s is nil", option, what)
	}
	return nil
}

// IsNil reports whether an argument is a nil interface, a nil pointer, or an interface
// that holds a nil pointer. The last is not equal to nil but panics at its first use,
// and only reflection can detect it. A nil function, map or slice does not count.
func IsNil[T any](argument T) bool {
	v := reflect.ValueOf(argument)
	if !v.IsValid() {
		return true
	}
	return v.Kind() == reflect.Pointer && v.IsNil()
}

// ClusterName checks the argument of the WithClusterName options.
func ClusterName(name string) error {
	if name == "" {
		return errors.New("WithClusterName: the name is empty")
	}
	return nil
}

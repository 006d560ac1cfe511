package options

import (
	"crypto/tls"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// optValues is a variable so that tests can simulate a later franz-go.
var optValues = (*kgo.Client).OptValues

// A reader takes a client's options one by one, and notes those that it cannot read.
// It never converts a value of another type, whose unit or meaning may have changed too.
type reader struct {
	cl         *kgo.Client
	unreadable []string // the options that could not be read, in the order of reading
}

// value returns the zero value for an option that is gone or has another type.
func value[T any](r *reader, option string) T {
	var zero T
	return valueOr(r, option, zero)
}

// valueOr returns fallback for an option that is gone or has another type.
func valueOr[T any](r *reader, option string, fallback T) T {
	if values := optValues(r.cl, option); len(values) > 0 {
		if v, ok := values[0].(T); ok {
			return v
		}
	}
	r.unreadable = append(r.unreadable, option)
	return fallback
}

// isNil reports whether an option's value is nil, whatever its type. It reports false for
// an option that is gone.
func (r *reader) isNil(option string) bool {
	values := optValues(r.cl, option)
	if len(values) == 0 {
		r.unreadable = append(r.unreadable, option)
		return false
	}
	return values[0] == nil
}

// dialer counts a nil dialer as unreadable, since franz-go always sets one.
func (r *reader) dialer() DialFunc {
	dial := value[DialFunc](r, "Dialer")
	if dial == nil && !slices.Contains(r.unreadable, "Dialer") {
		r.unreadable = append(r.unreadable, "Dialer")
	}
	return dial
}

// usesTLS reads both of the options that tell, so that it still works if one of them changes.
func (r *reader) usesTLS() bool {
	hasConfig := value[*tls.Config](r, "DialTLSConfig") != nil
	return value[bool](r, "DialTLS") || hasConfig
}

package options

import (
	"crypto/tls"

	"github.com/twmb/franz-go/pkg/kgo"
)

// optValues is a variable so that tests can play a later franz-go.
var optValues = (*kgo.Client).OptValues

// A reader takes a client's options one by one, and notes those that it cannot read.
// It never converts a value of another type, whose unit or meaning may have changed too.
type reader struct {
	cl         *kgo.Client
	unreadable []string
}

// value returns the zero value for an option that is gone or has another type.
func value[T any](r *reader, option string) T {
	var zero T
	return valueOr(r, option, zero)
}

func valueOr[T any](r *reader, option string, standIn T) T {
	if values := optValues(r.cl, option); len(values) > 0 {
		if v, ok := values[0].(T); ok {
			return v
		}
	}
	r.unreadable = append(r.unreadable, option)
	return standIn
}

// isNil is for an option of which it only matters whether it is set, whatever its type.
func (r *reader) isNil(option string) bool {
	values := optValues(r.cl, option)
	if len(values) == 0 {
		r.unreadable = append(r.unreadable, option)
		return false
	}
	return values[0] == nil
}

// dialer counts a nil one as unreadable, since franz-go always makes one.
func (r *reader) dialer() DialFunc {
	before := len(r.unreadable)
	dial := value[DialFunc](r, "Dialer")
	if dial == nil && len(r.unreadable) == before {
		r.unreadable = append(r.unreadable, "Dialer")
	}
	return dial
}

// usesTLS asks in both of the ways that franz-go offers, so that either may change.
func (r *reader) usesTLS() bool {
	hasConfig := value[*tls.Config](r, "DialTLSConfig") != nil
	return value[bool](r, "DialTLS") || hasConfig
}

package side

import (
	"errors"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/options"
)

// Cause names why a request gave no answer for something. A nil error means that the
// broker left it out of its response. That and a timeout are both causes.NoResponse.
func Cause(err error) string {
	if err == nil {
		return causes.NoResponse
	}
	if errors.Is(err, options.ErrUnreadable) {
		return causes.UnreadableOptions
	}
	cause := causes.Of(err)
	if cause == causes.Timeout {
		return causes.NoResponse
	}
	return cause
}

// causeOfCode returns the name of a Kafka error code, or "" for success.
func causeOfCode(code int16) string {
	if code == 0 {
		return ""
	}
	return causes.OfCode(code)
}

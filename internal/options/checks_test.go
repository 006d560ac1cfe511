package options_test

import (
	"errors"
	"io"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/internal/options"
)

const noUnit = "WithWait: 500ns is less than 1ms; a number without a unit counts nanoseconds, so write 500 * time.Millisecond or 500 * time.Second"

// assertDurations checks each duration. An empty message means that it is accepted.
func assertDurations(t *testing.T, check func(option string, d time.Duration) error, messages map[time.Duration]string) {
	t.Helper()
	for d, message := range messages {
		err := check("WithWait", d)
		if message == "" {
			assert.NoError(t, err, "%v", d)
		} else {
			assert.EqualError(t, err, message)
		}
	}
}

func TestThreshold(t *testing.T) {
	assertDurations(t, options.Threshold, map[time.Duration]string{
		-time.Second:     "WithWait: -1s is not positive",
		0:                "WithWait: 0s is not positive",
		500:              noUnit,
		time.Millisecond: "",
	})
}

func TestNotNegative(t *testing.T) {
	assertDurations(t, options.NotNegative, map[time.Duration]string{
		-1:               "WithWait: -1ns is negative",
		0:                "",
		500:              noUnit,
		time.Millisecond: "",
	})
}

func TestBetween(t *testing.T) {
	between := func(option string, d time.Duration) error {
		return options.Between(option, d, time.Second, time.Minute)
	}
	assertDurations(t, between, map[time.Duration]string{
		-time.Second:           "WithWait: -1s is not between 1s and 1m0s",
		0:                      "WithWait: 0s is not between 1s and 1m0s",
		500:                    noUnit,
		999 * time.Millisecond: "WithWait: 999ms is not between 1s and 1m0s",
		time.Second:            "",
		time.Minute:            "",
		61 * time.Second:       "WithWait: 1m1s is not between 1s and 1m0s",
	})
}

func TestNotNil(t *testing.T) {
	const message = "WithOutput: the writer is nil"
	var noFile *os.File
	require.EqualError(t, options.NotNil[io.Writer]("WithOutput", "writer", nil), message)
	require.EqualError(t, options.NotNil[io.Writer]("WithOutput", "writer", noFile), message)
	require.EqualError(t, options.NotNil("WithOutput", "writer", noFile), message)
	require.NoError(t, options.NotNil[io.Writer]("WithOutput", "writer", os.Stdout))
	require.NoError(t, options.NotNil("WithOutput", "writer", io.Discard))
}

// A testOption is shaped like the public options: an interface that holds a function,
// which cannot itself be compared.
type testOption interface{ apply(applied *[]string) error }

type optionFunc func(applied *[]string) error

func (f optionFunc) apply(applied *[]string) error { return f(applied) }

func TestApplyStopsAtTheFirstBadOption(t *testing.T) {
	errRefused := errors.New("refused")
	option := func(name string, err error) testOption {
		return optionFunc(func(applied *[]string) error {
			*applied = append(*applied, name)
			return err
		})
	}
	for name, c := range map[string]struct {
		opts    []testOption
		applied []string
		err     error
	}{
		"none":       {nil, nil, nil},
		"all good":   {[]testOption{option("a", nil), option("b", nil)}, []string{"a", "b"}, nil},
		"one fails":  {[]testOption{option("a", errRefused), nil, option("b", nil)}, []string{"a"}, errRefused},
		"one is nil": {[]testOption{option("a", nil), nil, option("b", errRefused)}, []string{"a"}, options.ErrNilOption},
	} {
		var applied []string
		assert.Equal(t, c.err, options.Apply(&applied, c.opts, testOption.apply), name)
		assert.Equal(t, c.applied, applied, name)
	}
}

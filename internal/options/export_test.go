package options

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Change simulates, until the test ends, a franz-go that gives these options in another
// type. The test must not be parallel.
func Change(t *testing.T, options ...string) {
	type otherType struct{}
	optValues = func(cl *kgo.Client, option any) []any {
		if slices.Contains(options, option.(string)) {
			return []any{otherType{}}
		}
		return cl.OptValues(option)
	}
	t.Cleanup(func() { optValues = (*kgo.Client).OptValues })
}

// Names returns every option that kmon reads in a type of its own.
func Names() []string {
	optValues = func(*kgo.Client, any) []any { return []any{struct{}{}} }
	defer func() { optValues = (*kgo.Client).OptValues }()
	return ReadNew(nil).Unreadable
}

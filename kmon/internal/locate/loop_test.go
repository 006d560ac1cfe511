package locate

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/kmon/internal/bridge/callers"
)

func TestWhichLoopsAreCurrent(t *testing.T) {
	const goexit, inClose, first, second = 1, 2, 3, 4
	p := Process{Profile: Profile{symbols: symbols{
		goexit:  {function: "runtime.goexit"},
		inClose: {function: closeClient},
		first:   {function: "main.first", origin: service},
		second:  {function: "main.second", origin: service},
	}}}
	poll := func(firstLook, lastLook int64, stack ...uintptr) callers.Poll {
		return callers.Poll{Stack: stack, FirstLook: firstLook, LastLook: lastLook}
	}
	earlier := poll(1, 5, first, goexit)
	for name, c := range map[string]struct {
		later callers.Poll
		want  []string
	}{
		"one replaces the other":   {poll(6, 6, second, goexit), []string{"main.second"}},
		"they take turns":          {poll(2, 6, second, goexit), []string{"main.first", "main.second"}},
		"they took turns long ago": {poll(2, 1000, second, goexit), []string{"main.second"}},
		"Close polls":              {poll(6, 6, inClose, second, goexit), []string{"main.first"}},
		"the new one is too deep":  {poll(6, 6, second), nil},
	} {
		var got []string
		for _, l := range p.loopsOf(callers.Client{Polls: []callers.Poll{earlier, c.later}}) {
			got = append(got, l.frames[0].function)
		}
		assert.Equal(t, c.want, got, name)
	}
}

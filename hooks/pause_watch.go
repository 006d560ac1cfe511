package hooks

import (
	"reflect"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A pauseWatch tells whether anything has been paused or resumed. franz-go's calls that list the pauses
// allocate, which is too much for each poll. But it keeps them in a map that it replaces on each change, so
// the map's address shows when to ask. That field is not exported, and nothing but the address is read.
// The client's lock guards the watch.
type pauseWatch struct {
	current *atomic.Value // nil if franz-go has no such field
	last    reflect.Value // holding the map keeps its address from being used again
}

func newPauseWatch(cl *kgo.Client) *pauseWatch {
	consumer := reflect.ValueOf(cl).Elem().FieldByName("consumer")
	if consumer.Kind() != reflect.Struct {
		return &pauseWatch{}
	}
	paused := consumer.FieldByName("paused")
	if !paused.IsValid() || paused.Type() != reflect.TypeFor[atomic.Value]() {
		return &pauseWatch{}
	}
	return &pauseWatch{current: (*atomic.Value)(paused.Addr().UnsafePointer())}
}

// changed reports whether the pauses may differ from those at the last call. If it cannot tell, they may.
func (w *pauseWatch) changed() bool {
	if w.current == nil {
		return true
	}
	pauses := reflect.ValueOf(w.current.Load())
	if pauses.Kind() != reflect.Map {
		return true
	}
	if w.last.IsValid() && w.last.UnsafePointer() == pauses.UnsafePointer() {
		return false
	}
	w.last = pauses
	return true
}

package hooks

import (
	"reflect"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/hooks/internal/fetcher"
)

// A bufferView shows the fetcher what becomes of a client's fetched records. Two things that it needs have no hook, so it
// loads them from atomic fields that franz-go does not export. It writes to none, and follows no pointer that they hold.
// The client's lock guards the view.
type bufferView struct {
	*kgo.Client
	// The calls that list the pauses allocate, which is too much for each poll. Each change replaces their map.
	pauses replacementWatch
	// The session is replaced before each discard, except that of a share member, which comes after leaving is set.
	session replacementWatch
	leaving *atomic.Bool
	closing *atomic.Bool
	run     int
}

func newBufferView(cl *kgo.Client) *bufferView {
	return &bufferView{
		Client:  cl,
		pauses:  replacementWatch{field: consumerField[atomic.Value](cl, "paused")},
		session: replacementWatch{field: consumerField[atomic.Value](cl, "session")},
		leaving: consumerField[atomic.Bool](cl, "leaving"),
		closing: consumerField[atomic.Bool](cl, "kill"),
		run:     fetcher.NoRun + 1,
	}
}

// consumerField returns nil if franz-go has no such field.
func consumerField[T atomic.Value | atomic.Bool](cl *kgo.Client, name string) *T {
	consumer := reflect.ValueOf(cl).Elem().FieldByName("consumer")
	if consumer.Kind() != reflect.Struct {
		return nil
	}
	field := consumer.FieldByName(name)
	if !field.IsValid() || field.Type() != reflect.TypeFor[T]() {
		return nil
	}
	return (*T)(field.Addr().UnsafePointer())
}

func (v *bufferView) PausesChanged() bool { return v.pauses.field == nil || v.pauses.wasReplaced() }

func (v *bufferView) Run() int {
	if v.session.field == nil || v.leaving == nil || v.closing == nil {
		return fetcher.NoRun
	}
	if v.leaving.Load() || v.closing.Load() {
		return fetcher.NoRun
	}
	if v.session.wasReplaced() {
		v.run++
	}
	return v.run
}

// A replacementWatch tells by its address whether a map or a pointer has been replaced.
type replacementWatch struct {
	field *atomic.Value
	last  reflect.Value // holding the value keeps its address from being used again
}

// wasReplaced reports whether the value may differ from that at the last call. If it has no address, it may.
func (w *replacementWatch) wasReplaced() bool {
	value := reflect.ValueOf(w.field.Load())
	if !value.IsValid() {
		return false // nothing has been stored yet
	}
	if value.Kind() != reflect.Map && value.Kind() != reflect.Pointer {
		return true
	}
	if w.last.IsValid() && w.last.UnsafePointer() == value.UnsafePointer() {
		return false
	}
	w.last = value
	return true
}

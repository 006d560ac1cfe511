package options

import (
	"context"
	"reflect"
	"runtime"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The types of a group's callbacks.
type (
	partitionsFunc = func(context.Context, *kgo.Client, map[string][]int32)
	fetchedFunc    = func(context.Context, *kgo.Client, *kmsg.OffsetFetchResponse) error
	adjustFunc     = func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error)
	commitFunc     = func(*kgo.Client, *kmsg.OffsetCommitRequest, *kmsg.OffsetCommitResponse, error)
)

// readCallbacks sets the fields that describe a group's callbacks.
func (s *Settings) readCallbacks(r *reader) {
	revoked := functionName(value[partitionsFunc](r, "OnPartitionsRevoked"))
	lost := functionName(value[partitionsFunc](r, "OnPartitionsLost"))
	assigned := functionName(value[partitionsFunc](r, "OnPartitionsAssigned"))
	fetched := functionName(value[fetchedFunc](r, "OnOffsetsFetched"))
	adjust := functionName(value[adjustFunc](r, "AdjustFetchOffsetsFn"))
	committed := functionName(value[commitFunc](r, "AutoCommitCallback"))

	s.RevokeCallback = revoked != ""
	s.AdjustsOffsets = adjust != ""
	s.OffsetCallbacks = fetched != "" || adjust != ""
	for _, name := range []string{revoked, lost, assigned, fetched, adjust, committed} {
		if name != "" {
			s.Callbacks = append(s.Callbacks, name)
		}
	}
}

// functionName returns "" for nil. Only reflection gives the address of a function's code.
func functionName[F partitionsFunc | fetchedFunc | adjustFunc | commitFunc](f F) string {
	if f == nil {
		return ""
	}
	if code := runtime.FuncForPC(reflect.ValueOf(f).Pointer()); code != nil {
		return code.Name()
	}
	return "unknown"
}

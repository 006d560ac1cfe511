package locate

import (
	"bufio"
	"context"
	"io"
	"runtime/pprof"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/internal/stacktag"
)

func saveOrder(ctx context.Context)   { <-ctx.Done() }
func sendInvoice(ctx context.Context) { <-ctx.Done() }

func descend(depth int, bottom func()) {
	if depth == 0 {
		bottom()
		return
	}
	descend(depth-1, bottom)
}

func takeTag(t *testing.T) stacktag.Tag {
	tag := stacktag.Take()
	t.Cleanup(tag.Release)
	return tag
}

func goUnder(tag stacktag.Tag, work func()) {
	go func() {
		_ = tag.Call(func() error {
			work()
			return nil
		})
	}()
}

func find(target Target) Result {
	synctest.Wait()
	return (&Process{Profile: TakeProfile()}).Find(target)
}

func TestATaggedCallIsFoundAmongOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tag, other := takeTag(t), takeTag(t)
		goUnder(other, func() { sendInvoice(t.Context()) })
		goUnder(tag, func() {
			pprof.Do(t.Context(), pprof.Labels("customer", "secret\n1 @ 0x1"), saveOrder)
		})
		got := find(Tagged{Tag: tag})
		assert.Equal(t, "locate.saveOrder (tagged_test.go:19)", got.Location)
		assert.Equal(t, got.Location, got.Stack[0])
		assert.Contains(t, got.Stack[1], "pprof.Do (")
		assert.NotContains(t, strings.Join(got.Stack, ""), "secret")

		assert.Zero(t, find(Tagged{Tag: takeTag(t)}))
		assert.Zero(t, find(Tagged{Tag: stacktag.None, Calls: 1}))
	})
}

func TestCallsUnderOneTagAreCandidates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tag := takeTag(t)
		ctx := t.Context()
		goUnder(tag, func() { saveOrder(ctx) })
		goUnder(tag, func() { saveOrder(ctx) })
		const saving = "locate.saveOrder (tagged_test.go:19)"
		assert.Equal(t, Result{Location: saving, Stack: []string{saving}}, find(Tagged{Tag: tag}), "their callers differ")

		goUnder(tag, func() { sendInvoice(ctx) })
		assert.Equal(t, Result{Location: saving + " or locate.sendInvoice (tagged_test.go:20)"}, find(Tagged{Tag: tag}))

		goUnder(tag, func() { <-ctx.Done() })
		goUnder(tag, func() { <-ctx.Done() })
		require.Len(t, strings.Split(find(Tagged{Tag: tag}).Location, " or "), maxCandidates)
		goUnder(tag, func() { <-ctx.Done() })
		assert.Zero(t, find(Tagged{Tag: tag}))
	})
}

func TestTheCallerIsNamedIfNothingOfTheApplicationIsInsideTheTag(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tag := takeTag(t)
		reader, writer := io.Pipe()
		defer reader.Close()
		unread := bufio.NewWriter(writer)
		require.NoError(t, unread.WriteByte(0))
		go func() { _ = tag.Call(unread.Flush) }()
		assert.Contains(t, find(Tagged{Tag: tag}).Location, "TestTheCallerIsNamed")
	})
}

func TestABusyGoroutineIsFound(t *testing.T) {
	tag := takeTag(t)
	var stop atomic.Bool
	started, ended := make(chan struct{}), make(chan struct{})
	goUnder(tag, func() {
		defer close(ended)
		close(started)
		for !stop.Load() {
			continue
		}
	})
	<-started
	got := (&Process{Profile: TakeProfile()}).Find(Tagged{Tag: tag})
	stop.Store(true)
	<-ended
	assert.Contains(t, got.Location, "TestABusyGoroutineIsFound.func1")
}

func TestDeepStacks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tag, deepTag := takeTag(t), takeTag(t)
		goUnder(tag, func() { descend(100, func() { saveOrder(t.Context()) }) })
		require.Contains(t, find(Tagged{Tag: tag}).Location, "saveOrder")

		goUnder(deepTag, func() { descend(300, func() { sendInvoice(t.Context()) }) })
		assert.Zero(t, find(Tagged{Tag: deepTag}), "the call may have returned")
		assert.Equal(t, "locate.sendInvoice (tagged_test.go:20)", find(Tagged{Tag: deepTag, Calls: 1}).Location)
		assert.Equal(t, "locate.saveOrder (tagged_test.go:19)", find(Tagged{Tag: tag, Calls: 1}).Location)
		assert.Regexp(t, "saveOrder .* or .*sendInvoice", find(Tagged{Tag: tag}).Location)
	})
}

//go:build synctests

package kmon_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
)

func (s *site) pollOnce(cl *kgo.Client) kgo.Fetches { return cl.PollFetches(s.ctx) }

func (s *site) consumeThroughHelper(cl *kgo.Client, handle func()) {
	for s.ctx.Err() == nil {
		for range s.pollOnce(cl).RecordsAll() {
			handle()
		}
	}
}

// consumeEach runs one loop function for all handlers, each with a client that is named a, b and so on.
func (s *site) consumeEach(loop func(*kgo.Client, func()), handlers ...func()) {
	for i, handle := range handlers {
		go loop(s.consumer(string(rune('a'+i))), handle)
	}
}

func TestLocationOfAPollLoop(t *testing.T) {
	withTraffic := func(name string, script func(*site)) {
		atSite(t, name, func(s *site) {
			s.traffic()
			script(s)
		})
	}
	withTraffic("behind a helper, beside an unrelated deep goroutine", func(s *site) {
		go tooDeep(s.sendInvoice)
		s.consumeEach(s.consumeThroughHelper, s.saveOrder)
		s.requireAt("a", health.PollStalled, "saveOrder")
	})
	withTraffic("of two clients with their own loops", func(s *site) {
		go s.consume(s.consumer("a"), s.saveOrder)
		go s.consumeThroughHelper(s.consumer("b"), s.sendInvoice)
		s.requireAt("a", health.PollStalled, "saveOrder")
		s.requireAt("b", health.PollStalled, "sendInvoice")
	})
	withTraffic("that a client in its poll shares", func(s *site) {
		s.consumeEach(s.consumeThroughHelper, s.saveOrder, func() {})
		s.requireAt("a", health.PollStalled, "saveOrder")
	})
	withTraffic("that a client at work shares", func(s *site) {
		s.consumeEach(s.consume, s.saveOrder, s.work)
		s.requireAt("a", health.PollStalled, "saveOrder", "work")
	})
	withTraffic("that is too deep, and shared", func(s *site) {
		s.consumeEach(s.consume, func() { tooDeep(s.saveOrder) }, s.work)
		s.requireAt("a", health.PollStalled)
		assert.EqualValues(s.t, 1, s.hung.Load())
	})
	withTraffic("that has ended, and that another Monitor's client shares", func(s *site) {
		other, err := kmon.New()
		require.NoError(s.t, err)
		defer other.Close()
		cl, err := other.NewClient(append(s.ClientOptions(), kgo.ClientID("a"), kgo.ConsumeTopics(orders))...)
		require.NoError(s.t, err)
		s.t.Cleanup(cl.Close)
		go s.consume(cl, s.work)
		go s.consume(s.consumer("a"), runtime.Goexit)
		s.requireAt("a", health.PollStalled)
	})
	withTraffic("that has ended, in a runner that runs other work", func(s *site) {
		loop := workload.Poll(s.t, s.consumer("a"))
		time.Sleep(5 * time.Second)
		loop.Stop()
		require.Positive(s.t, loop.Done.Load())
		s.requireAt("a", health.PollStalled)
	})
	withTraffic("that has just replaced another", func(s *site) {
		cl := s.consumer("a")
		go func() {
			for range 20 {
				cl.PollFetches(s.ctx)
			}
			go s.consume(cl, s.saveOrder)
			s.sendInvoice()
		}()
		s.requireAt("a", health.PollStalled, "saveOrder")
		assert.EqualValues(s.t, 2, s.hung.Load())
	})
	withTraffic("on several goroutines", func(s *site) {
		cl := s.consumer("a")
		go s.consume(cl, s.saveOrder)
		go s.consume(cl, s.sendInvoice)
		s.requireAt("a", health.PollStalled, "saveOrder", "sendInvoice")
	})
	withTraffic("that never began", func(s *site) {
		s.consumer("a")
		go s.consume(s.consumer("b"), s.work)
		s.requireAt("a", health.PollStalled)
	})
}

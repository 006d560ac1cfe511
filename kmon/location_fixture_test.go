//go:build synctests

package kmon_test

import (
	"context"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

// A site is a fixture for code that hangs in places that can be told apart by name.
type site struct {
	*fixture
	ctx context.Context
	// hung counts the calls that have begun to hang.
	hung atomic.Int64
}

// atSite does not run in parallel, since another test's goroutines would be in its profiles.
func atSite(t *testing.T, name string, script func(*site), opts ...kmon.Option) {
	t.Run(name, func(t *testing.T) {
		kmontest.Virtual(t, func(t *testing.T) {
			s := &site{fixture: &fixture{t: t, protocol: kgo.WithHooks()}, ctx: t.Context()}
			opts = append(opts, kmon.WithMaxPollInterval(40*time.Second))
			s.Kit = kmontest.New(t, kmontest.WithTopic(orders, 6), kmontest.WithMonitorOptions(opts...))
			script(s)
		})
	})
}

func (s *site) saveOrder() {
	s.hung.Add(1)
	<-s.ctx.Done()
}

func (s *site) sendInvoice() {
	s.hung.Add(1)
	<-s.ctx.Done()
}

// work is healthy, but takes long enough to be in nearly every profile.
func (s *site) work() {
	select {
	case <-time.After(700 * time.Millisecond):
	case <-s.ctx.Done():
	}
}

// tooDeep calls bottom with more frames below it than a profile keeps.
func tooDeep(bottom func()) { descend(200, bottom) }

func descend(depth int, bottom func()) {
	if depth == 0 {
		bottom()
		return
	}
	descend(depth-1, bottom)
}

func (s *site) consumer(name string) *kgo.Client {
	return s.NewClient(kgo.ClientID(name), kgo.ConsumeTopics(orders))
}

func (s *site) consume(cl *kgo.Client, handle func()) {
	for s.ctx.Err() == nil {
		if cl.PollFetches(s.ctx).NumRecords() > 0 {
			handle()
		}
		cl.AllowRebalance()
	}
}

var locationFormat = regexp.MustCompile(`^\S+\.([^. ]+) \(\w+\.go:\d+\)$`)

// requireAt waits for a finding, and requires that it names these functions when it first shows.
func (s *site) requireAt(client string, code health.Code, functions ...string) health.Finding {
	s.t.Helper()
	f := s.requireFindingWithin(client, code, 0, 2*time.Minute)
	var named []string
	for place := range strings.SplitSeq(f.Location, " or ") {
		if place != "" {
			require.Regexp(s.t, locationFormat, place)
			named = append(named, locationFormat.FindStringSubmatch(place)[1])
		}
	}
	assert.ElementsMatch(s.t, functions, named, f.Location)
	return f
}

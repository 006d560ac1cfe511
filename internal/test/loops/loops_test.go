//go:build synctests

package loops_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/task"
	"example.com/kmon/internal/test/loops"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/kmontest"
)

func everyStyle() []loops.Style {
	styles := []loops.Style{
		{Shape: loops.Transactional, Commits: loops.InTransaction},
		{Shape: loops.Inline, Commits: loops.AtRotation, CommitEvery: time.Minute},
	}
	for _, shape := range loops.Shapes {
		for _, commits := range []loops.Commits{loops.Autocommit, loops.Marks, loops.Manual, loops.Elsewhere} {
			if shape != loops.Transactional {
				styles = append(styles, loops.Style{Shape: shape, Commits: commits})
			}
		}
	}
	return styles
}

func TestEveryRecordIsHandledAcrossRebalances(t *testing.T) {
	protocols := map[string]kgo.Opt{
		"cooperative": kgo.Balancers(kgo.CooperativeStickyBalancer()),
		"eager":       kgo.Balancers(kgo.RangeBalancer()),
		"KIP-848":     kgo.ServerSideBalancer(),
	}
	for _, style := range everyStyle() {
		style.QueueLength = 1
		style.RetryAfter = time.Second
		for name, protocol := range protocols {
			t.Run(fmt.Sprint(style.Shape, "/", style.Commits, "/", name), func(t *testing.T) {
				workload.OneIn(t, 8)
				t.Parallel()
				kmontest.Virtual(t, func(t *testing.T) { scaleAndRestart(t, style, protocol) })
			})
		}
	}
}

func scaleAndRestart(t *testing.T, style loops.Style, protocol kgo.Opt) {
	kit := kmontest.New(t, kmontest.WithTopic("in", 4), kmontest.WithTopic("out", 1))
	flaky := &loops.Flaky{Every: 7 * time.Second, Times: 2}
	var mu sync.Mutex
	done := map[[2]int64]bool{}
	cfg := loops.Config{Style: style, Store: new(loops.Store), Output: "out"}
	cfg.Handle = func(ctx context.Context, r *kgo.Record) error {
		task.Sleep(ctx, 50*time.Millisecond)
		return flaky.Handle(r)
	}
	cfg.Done = func(records []*kgo.Record) {
		mu.Lock()
		defer mu.Unlock()
		for _, r := range records {
			done[[2]int64{int64(r.Partition), r.Offset}] = true
		}
	}
	start := func(id int) *loops.Consumer {
		cfg.TransactionalID = fmt.Sprint("member", id)
		return loops.Start(t, cfg, func(opts ...kgo.Opt) []kgo.Opt {
			return slices.Concat(kit.ClientOptions(), opts, []kgo.Opt{kgo.ConsumerGroup("group"), kgo.ConsumeTopics("in"), protocol})
		})
	}

	traffic := workload.Produce(t, kit.NewClient(workload.Manual()), "in", 4, 700*time.Millisecond)
	old := start(0)
	for id := 1; id <= 4; id++ {
		time.Sleep(11 * time.Second)
		replacement := start(id)
		time.Sleep(12 * time.Second)
		old.Stop()
		old.Client.CloseAllowingRebalance()
		old = replacement
	}
	traffic.Stop()
	time.Sleep(time.Minute)

	mu.Lock()
	defer mu.Unlock()
	require.Positive(t, flaky.Failures())
	require.Positive(t, traffic.Done.Load())
	assert.Equal(t, traffic.Done.Load(), int64(len(done)))
}

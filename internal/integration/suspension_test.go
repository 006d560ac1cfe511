//go:build unix

package integration

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon"
)

const (
	suspendedChild = "KMON_TEST_SUSPENDED_CHILD"
	readyToSuspend = "ready to be suspended"
)

// The test runs itself in a child process, which it stops for longer than the
// child's session timeout and its limit on polls.
func TestASuspendedProcessIsQuiet(t *testing.T) {
	const suspendedFor = 10 * time.Second
	c := newCluster(t)
	if os.Getenv(suspendedChild) != "" {
		consumeThroughASuspension(c)
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), suspendedChild+"=1")
	output, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	var suspended bool
	for lines := bufio.NewScanner(output); lines.Scan(); {
		t.Log(strings.TrimLeft(lines.Text(), " -="))
		if lines.Text() == readyToSuspend {
			require.NoError(t, child.Process.Signal(syscall.SIGSTOP))
			time.Sleep(suspendedFor)
			require.NoError(t, child.Process.Signal(syscall.SIGCONT))
			suspended = true
		}
	}
	require.NoError(t, child.Wait())
	require.True(t, suspended)
}

func consumeThroughASuspension(c *cluster) {
	topic := c.newTopic(3)
	w := c.newFindingRecorder(kmon.WithGrace(5*time.Second), kmon.WithMaxPollInterval(8*time.Second))
	g := c.newConsumerGroup(topic)
	reader := w.newClient(g.memberOpts("reader", kgo.SessionTimeout(6*time.Second))...)
	c.startLoad(g.records, topic)
	var polls atomic.Int64
	background(c.t, func(ctx context.Context) {
		for ctx.Err() == nil {
			reader.PollFetches(ctx)
			polls.Add(1)
			for range 20 { // in steps, so that some of the work is left after a suspension
				time.Sleep(100 * time.Millisecond)
			}
		}
	})
	eventually(c.t, "records wait while the application works", func(t *assert.CollectT) {
		require.Greater(t, polls.Load(), int64(1))
		require.NotZero(t, w.facts(t, "reader").Consumer.OverdueSince)
	})
	before := polls.Load()
	fmt.Println(readyToSuspend)
	eventually(c.t, "the member is back, and has polled for longer than grace", func(t *assert.CollectT) {
		facts := w.facts(t, "reader")
		require.NotZero(t, facts.ResumedAt)
		require.Greater(t, polls.Load(), before+4)
		require.NotEmpty(t, facts.Member.Owned[topic])
	})
	w.assertOnly()
	w.assertNothingLocal()
}

package integration

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestInterruptedDemoLeavesNothingBehind(t *testing.T) {
	c := newCluster(t)
	bystander := c.newTopic(1)
	binary := filepath.Join(t.TempDir(), "demo")
	output, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, "../../examples/demo").CombinedOutput()
	require.NoError(t, err, "%s", output)
	earlier := c.demoNames(t)

	ctx, cancel := context.WithTimeout(t.Context(), 2*waitTimeout)
	defer cancel()
	var stdout, stderr strings.Builder
	demo := exec.CommandContext(ctx, binary, "-duration", "0", "-brokers", strings.Join(c.seeds, ", "))
	demo.Stdout = &stdout
	demo.Stderr = &stderr
	require.NoError(t, demo.Start())

	eventually(t, "the demo's group has scaled out", func(t *assert.CollectT) {
		made := slices.DeleteFunc(c.demoNames(t), func(name string) bool { return slices.Contains(earlier, name) })
		require.Len(t, made, 3, "a group, and two topics named after it")
		group := c.describeClassicGroup(t, made[0])
		require.Equal(t, "Stable", group.State)
		require.GreaterOrEqual(t, len(group.Members), 2)
	})
	require.NoError(t, demo.Process.Signal(os.Interrupt))
	require.NoError(t, demo.Wait(), stderr.String())

	_, last, _ := strings.Cut(stdout.String(), "(finished)")
	assert.Regexp(t, `producer +alive`, last)
	assert.Regexp(t, `consumer-2 +alive`, last)
	assert.Regexp(t, `[1-9]\d* sent, [1-9]\d* consumed`, last)
	eventually(t, "the demo's topics and group are gone", func(t *assert.CollectT) {
		require.Equal(t, earlier, c.demoNames(t))
	})
	c.awaitServing(bystander)
}

// demoNames returns the names of all demos' topics and groups, sorted.
func (c *cluster) demoNames(t require.TestingT) []string {
	ctx, cancel := attemptContext()
	defer cancel()
	groups, err := c.admin.ListGroups(ctx)
	require.NoError(t, err)
	all := groups.Groups()
	for _, view := range c.metadataViews(t) {
		for _, topic := range view.Topics {
			all = append(all, *topic.Topic)
		}
	}
	var names []string
	for _, name := range all {
		if strings.HasPrefix(name, "kmon-demo-") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

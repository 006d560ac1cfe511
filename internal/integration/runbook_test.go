package integration

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

// skipArguments returns those of the runbook's command that skips a finding's record, after the broker.
func skipArguments(t *testing.T, f health.Finding) []string {
	runbook, err := os.ReadFile("../../docs/findings.md")
	require.NoError(t, err)
	command := regexp.MustCompile(`kafka-consumer-groups.sh --bootstrap-server B (.*--reset-offsets.*--execute)`).FindSubmatch(runbook)
	require.NotNil(t, command)
	filledIn := strings.NewReplacer(
		" G ", " "+f.Group+" ",
		" T:P ", fmt.Sprintf(" %s:%d ", f.Topic, f.Partitions[0]),
		" $((O + 1)) ", fmt.Sprintf(" %d ", *f.Offset+1),
	).Replace(string(command[1]))
	return strings.Fields(filledIn)
}

func TestTheRunbooksCommandSkipsAnOverdueRecord(t *testing.T) {
	c := newCluster(t)
	l := c.newTopicLog(2)
	group := c.newGroup()
	for partition := range int32(2) {
		l.writeLike(l.producer, kgo.Record{Partition: partition}, 5)
	}
	l.commit(group, map[int32]int64{0: 5, 1: 3})

	m := c.newFindingRecorder().monitor
	watcher := c.watchGroups(nil, lag.WithGroups(group), lag.WithInterval(time.Second), lag.WithMaxTimeLag(2*time.Second))
	m.AttachWatcher(watcher)
	var overdue health.Finding
	eventually(t, "the record is overdue", func(t *assert.CollectT) {
		findings := m.Report().Findings
		require.Len(t, findings, 1)
		overdue = findings[0]
	})
	require.Equal(t, health.TimeLagExceeded, overdue.Code)

	c.runTool(t, groupTool, skipArguments(t, overdue)...)
	partitions := sampleGroups(t, watcher)[group].Partitions
	require.Len(t, partitions, 2)
	assert.Equal(t, new(int64(5)), partitions[0].Committed)
	assert.Equal(t, new(int64(4)), partitions[1].Committed)
}

package integration

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const verifiableConsumer = "org.apache.kafka.tools.VerifiableConsumer"

// joinJava starts Kafka's Java consumer as a classic, cooperative-sticky member
// of a group with one topic. Stopping it leaves the group.
func (g *consumerGroup) joinJava(clientID string) (stop func()) {
	g.t.Helper()
	require.Len(g.t, g.subscribed, 1, "VerifiableConsumer reads one topic")
	config := filepath.Join(g.t.TempDir(), "consumer.properties")
	require.NoError(g.t, os.WriteFile(config, []byte("client.id="+clientID+"\nheartbeat.interval.ms=250\n"), 0o600))
	args := g.toolArgs(verifiableConsumer,
		"--topic", g.subscribed[0],
		"--group-id", g.name,
		"--group-protocol", "classic",
		"--assignment-strategy", "org.apache.kafka.clients.consumer.CooperativeStickyAssignor",
		"--command-config", config,
		"--verbose",
	)

	return background(g.t, func(ctx context.Context) {
		cmd := exec.CommandContext(ctx, kafkaScript, args...)
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
		cmd.WaitDelay = waitTimeout
		cmd.Stderr = g.t.Output()
		events, err := cmd.StdoutPipe()
		if !assert.NoError(g.t, err) || !assert.NoError(g.t, cmd.Start()) {
			return
		}
		g.noteJavaRecords(clientID, events)
		err = cmd.Wait()
		assert.Error(g.t, ctx.Err(), "the Java consumer ended by itself: %v", err)
	})
}

// noteJavaRecords reads VerifiableConsumer's events, a JSON object a line, to their end.
func (g *consumerGroup) noteJavaRecords(clientID string, events io.Reader) {
	lines := bufio.NewScanner(events)
	for lines.Scan() {
		var event struct {
			Name, Topic string
			Partition   int32
			Offset      int64
		}
		if assert.NoError(g.t, json.Unmarshal(lines.Bytes(), &event), lines.Text()) && event.Name == "record_data" {
			g.records.noteReceived(clientID, recordID{topicPartition{event.Topic, event.Partition}, event.Offset})
		}
	}
	assert.NoError(g.t, lines.Err())
}

package integration

import (
	"context"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	kafkaScript   = "../../.ci/kafka"
	scriptTimeout = 5 * time.Minute

	groupTool  = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"
	topicsTool = "org.apache.kafka.tools.TopicCommand"
)

// runScript runs .ci/kafka and returns its standard output.
func runScript(t require.TestingT, args ...string) string {
	ctx, cancel := context.WithTimeout(context.Background(), scriptTimeout)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, kafkaScript, args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, stdout, &stderr)
	return string(stdout)
}

// toolArgs are the script's arguments for a tool pointed at the running brokers.
func (c *cluster) toolArgs(class string, args ...string) []string {
	var running []string
	for i, seed := range c.seeds {
		if !c.down[int32(i+1)] {
			running = append(running, seed)
		}
	}
	return append([]string{"tool", class, "--bootstrap-server", strings.Join(running, ",")}, args...)
}

// runTool runs one of Kafka's own tools and returns its standard output.
func (c *cluster) runTool(t require.TestingT, class string, args ...string) string {
	return runScript(t, c.toolArgs(class, args...)...)
}

type topicPartition struct {
	topic     string
	partition int32
}

// groupRow is a line of the consumer-groups tool. A nil number or an empty
// clientID is the tool's dash.
type groupRow struct {
	committed, logEnd, lag *int64
	clientID               string
}

// groupToolRows returns what Kafka's consumer-groups tool says of each
// partition that a group owns or has committed.
func (c *cluster) groupToolRows(t require.TestingT, group string) map[topicPartition]groupRow {
	return c.groupToolTables(t, group)[group]
}

// groupToolTables is groupToolRows for several groups, in one run of the tool.
func (c *cluster) groupToolTables(t require.TestingT, groups ...string) map[string]map[topicPartition]groupRow {
	args := []string{"--describe", "--timeout", strconv.FormatInt(attemptTimeout.Milliseconds(), 10)}
	tables := map[string]map[topicPartition]groupRow{}
	for _, group := range groups {
		args = append(args, "--group", group)
		tables[group] = map[topicPartition]groupRow{}
	}
	output := c.runTool(t, groupTool, args...)

	for _, cells := range parseTable(t, output, "GROUP") {
		partition := parseNumber(t, cells["PARTITION"])
		if partition == nil {
			continue // a member that owns nothing
		}
		row := groupRow{
			committed: parseNumber(t, cells["CURRENT-OFFSET"]),
			logEnd:    parseNumber(t, cells["LOG-END-OFFSET"]),
			lag:       parseNumber(t, cells["LAG"]),
		}
		if cells["CLIENT-ID"] != "-" {
			row.clientID = cells["CLIENT-ID"]
		}
		require.Contains(t, tables, cells["GROUP"])
		rows := tables[cells["GROUP"]]
		key := topicPartition{cells["TOPIC"], int32(*partition)}
		require.NotContains(t, rows, key, "a partition is listed twice:\n%s", output)
		rows[key] = row
	}
	return tables
}

// parseTable returns the rows below the header that begins with firstColumn,
// each as its cells by column name. No cell may hold a space.
func parseTable(t require.TestingT, output, firstColumn string) []map[string]string {
	var columns []string
	var rows []map[string]string
	for line := range strings.Lines(output) {
		switch cells := strings.Fields(line); {
		case len(cells) == 0:
		case cells[0] == firstColumn:
			columns = cells
		case columns != nil:
			require.Len(t, cells, len(columns), "in:\n%s", output)
			row := map[string]string{}
			for i, column := range columns {
				row[column] = cells[i]
			}
			rows = append(rows, row)
		}
	}
	// The tools print some errors and still exit with 0.
	require.NotEmpty(t, columns, "no table in:\n%s", output)
	return rows
}

func parseNumber(t require.TestingT, cell string) *int64 {
	if cell == "-" {
		return nil
	}
	number, err := strconv.ParseInt(cell, 10, 64)
	require.NoError(t, err)
	return &number
}

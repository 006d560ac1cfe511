package kmontest_test

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

const manual = "../../docs/testing.md"

func TestServiceNoticesAStuckPartitionInRealTime(t *testing.T) {
	kit := kmontest.New(t, kmontest.WithTopic("orders", 6),
		kmontest.WithMonitorOptions(kmon.WithGrace(500*time.Millisecond)))
	cl := kit.NewClient(kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(100*time.Millisecond)) // or a retry can take 5 s

	fault := kit.FailPartition("orders", 3, kerr.NotEnoughReplicas)
	cl.Produce(t.Context(), &kgo.Record{Topic: "orders", Partition: 3}, nil)

	finding := kit.WaitFinding(health.ProduceStalled)
	require.Equal(t, "NOT_ENOUGH_REPLICAS", finding.Cause)
	require.Equal(t, []int32{3}, finding.Partitions)

	fault.Undo()
	kit.WaitCleared(health.ProduceStalled)
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func TestManualQuotesRealTests(t *testing.T) {
	for _, file := range []string{"manual_virtual_test.go", "manual_test.go"} {
		_, test, found := strings.Cut(readFile(t, file), "\nfunc TestServiceNotices")
		require.True(t, found, file)
		test, _, _ = strings.Cut(test, "\n}\n")
		// The block in the manual is its imports, followed by the test and nothing else.
		assert.Contains(t, readFile(t, manual), "\"\n)\n\nfunc TestServiceNotices"+test+"\n}\n```")
	}
}

func TestManualNamesEveryMethod(t *testing.T) {
	text := readFile(t, manual)
	for method := range reflect.TypeFor[*kmontest.Kit]().Methods() {
		assert.Contains(t, text, "`"+method.Name+"(")
	}
}
